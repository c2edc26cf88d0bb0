#include "backends/cuda/instruments.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "backends/cuda/context.hpp"
#include "backends/cuda/kernels.hpp"

namespace gpuevent::cuda {
namespace {

constexpr unsigned kFlushThreads = 256;
constexpr unsigned kFlushBlocksPerMultiprocessor = 8;
constexpr uint64_t kFlushBytesPerThread = 16;

} // namespace

Status CudaInstruments::load_kernels() {
    if (kernels_loaded_.load()) return EVT_OK;
    const Lock lock(kernels_mutex_);
    if (kernels_loaded_.load()) return EVT_OK;
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    if (module_ == nullptr) {
        CUmodule loaded = nullptr;
        EVT_TRY(EVT_CUDA(cuModuleLoadData, &loaded, kKernelsPtx));
        module_ = loaded;
    }
    CUfunction* kernel = kernels_;
    for (const char* name : {"evt_empty", "evt_delay", "evt_flush_read", "evt_flush_write"}) {
        EVT_TRY(EVT_CUDA(cuModuleGetFunction, kernel++, module_, name));
    }
    kernels_loaded_.store(true);
    return EVT_OK;
}

Status CudaInstruments::launch(Kernel kernel, Native stream, unsigned blocks, unsigned threads,
                               void** arguments) {
    CurrentContext current;
    EVT_TRY(context_.enter(current));
    return EVT_CUDA(cuLaunchKernel, kernels_[kernel], blocks, 1, 1, threads, 1, 1, 0,
                    static_cast<CUstream>(stream), arguments, nullptr);
}

Status CudaInstruments::delay(Native stream, int64_t ns) {
    EVT_TRY(load_kernels());
    do {
        int64_t part = std::min(ns, kLongestDelayKernel);
        void* arguments[] = {&part};
        EVT_TRY(launch(kDelay, stream, 1, 1, arguments));
        ns -= part;
    } while (ns > 0);
    return EVT_OK;
}

Status CudaInstruments::make_gate_page() {
    const Lock lock(page_mutex_);
    if (gate_page_on_device_ != 0) return EVT_OK;
    constexpr size_t kBytes = kGates * sizeof(GateWord);
    if (gate_page_ == nullptr) {
        // Ours and never unmapped, so that opening a gate is safe whatever became of the driver.
        void* page =
            mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return fail_out_of_memory();
        // After a fork, a store must still reach the page that the GPU reads, not a copy of it.
        madvise(page, kBytes, MADV_DONTFORK);
        gate_page_ = static_cast<GateWord*>(page);
    }
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    if (!gate_page_registered_) {
        EVT_TRY(EVT_CUDA(cuMemHostRegister, gate_page_, kBytes, CU_MEMHOSTREGISTER_DEVICEMAP));
        gate_page_registered_ = true;
    }
    CUdeviceptr address = 0;
    EVT_TRY(EVT_CUDA(cuMemHostGetDevicePointer, &address, gate_page_, 0));
    gate_page_on_device_ = address;
    return EVT_OK;
}

Status CudaInstruments::take_gate(GateWord*& gate) {
    EVT_TRY(make_gate_page());
    const Lock lock(gates_mutex_);
    for (size_t index = 0; index < kGates; ++index) {
        if (gate_taken_[index]) continue;
        gate_taken_[index] = true;
        gate = gate_page_ + index;
        return EVT_OK;
    }
    return fail(EVT_ERROR_LIMIT, "%zu gated benches are running in this context; finish some",
                kGates);
}

void CudaInstruments::return_gate(GateWord& gate) {
    const Lock lock(gates_mutex_);
    gate_taken_[static_cast<size_t>(&gate - gate_page_)] = false;
}

Status CudaInstruments::wait_at_gate(Native stream, GateWord& gate, uint32_t ticket) {
    CurrentContext current;
    EVT_TRY(context_.enter(current));
    const CUdeviceptr address =
        gate_page_on_device_ + static_cast<size_t>(&gate - gate_page_) * sizeof gate;
    return EVT_CUDA(cuStreamWaitValue32, static_cast<CUstream>(stream), address, ticket,
                    CU_STREAM_WAIT_VALUE_GEQ);
}

Status CudaInstruments::make_flush_buffer() {
    const Lock lock(flush_mutex_);
    if (flush_buffer_ != 0) return EVT_OK;
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    CUdevice device = 0;
    int multiprocessors = 0;
    int cache_bytes = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, context_.device()));
    EVT_TRY(EVT_CUDA(cuDeviceGetAttribute, &multiprocessors,
                     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    EVT_TRY(
        EVT_CUDA(cuDeviceGetAttribute, &cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device));
    flush_blocks_ = static_cast<unsigned>(multiprocessors) * kFlushBlocksPerMultiprocessor;
    // Twice the cache, and at least the one pass of the grid that a reading flush always makes.
    flush_bytes_ = std::max(2 * static_cast<uint64_t>(cache_bytes) / kFlushBytesPerThread,
                            uint64_t{flush_blocks_} * kFlushThreads) *
                   kFlushBytesPerThread;
    CUdeviceptr buffer = 0;
    EVT_TRY(EVT_CUDA(cuMemAlloc, &buffer, flush_bytes_));
    flush_buffer_ = buffer;
    return EVT_OK;
}

Status CudaInstruments::flush_cache(Native stream, bool by_writing) {
    EVT_TRY(load_kernels());
    EVT_TRY(make_flush_buffer());
    void* arguments[] = {&flush_buffer_, &flush_bytes_};
    if (!by_writing) return launch(kFlushRead, stream, flush_blocks_, kFlushThreads, arguments);
    const uint64_t threads = flush_bytes_ / kFlushBytesPerThread;
    const auto blocks = static_cast<unsigned>((threads + kFlushThreads - 1) / kFlushThreads);
    return launch(kFlushWrite, stream, blocks, kFlushThreads, arguments);
}

// Built node by node: a capture would make other threads' context synchronizations fail meanwhile.
Status CudaInstruments::instantiate_empty_graph(CUgraph graph) {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    kernel.func = kernels_[kEmpty];
    kernel.gridDimX = kernel.gridDimY = kernel.gridDimZ = 1;
    kernel.blockDimX = kernel.blockDimY = kernel.blockDimZ = 1;
    CUgraphNode last = nullptr;
    for (int count = 0; count < kKernelsInGraph; ++count) {
        CUgraphNode previous = last;
        EVT_TRY(EVT_CUDA(cuGraphAddKernelNode, &last, graph, count > 0 ? &previous : nullptr,
                         count > 0 ? 1 : 0, &kernel));
    }
    CUgraphExec runnable = nullptr;
    EVT_TRY(EVT_CUDA(cuGraphInstantiateWithFlags, &runnable, graph, 0));
    empty_graph_ = runnable;
    return EVT_OK;
}

Status CudaInstruments::prepare_empty_kernels() {
    EVT_TRY(load_kernels());
    const Lock lock(graph_mutex_);
    if (empty_graph_ != nullptr) return EVT_OK;
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    CUgraph graph = nullptr;
    EVT_TRY(EVT_CUDA(cuGraphCreate, &graph, 0));
    const Status status = instantiate_empty_graph(graph);
    driver.cuGraphDestroy(graph);
    return status;
}

Status CudaInstruments::launch_empty_kernel(Native stream) {
    return launch(kEmpty, stream, 1, 1, nullptr);
}

Status CudaInstruments::launch_empty_kernel_graph(Native stream) {
    const Lock lock(graph_mutex_); // graph objects are not thread-safe
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    return EVT_CUDA(cuGraphLaunch, empty_graph_, static_cast<CUstream>(stream));
}

} // namespace gpuevent::cuda
