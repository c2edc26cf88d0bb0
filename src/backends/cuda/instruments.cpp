#include "backends/cuda/instruments.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>

#include "backends/cuda/context.hpp"
#include "backends/cuda/kernels.hpp"
#include "base/make_once.hpp"

namespace gpuevent::cuda {
namespace {

constexpr unsigned kFlushThreads = 256;
constexpr unsigned kFlushBlocksPerMultiprocessor = 8;
constexpr uint64_t kFlushBytesPerThread = 16;
constexpr unsigned kFillerThreads = 512; // which divides every SM's limit

// Sandboxes and virtual GPUs refuse to share host memory, with all sorts of errors.
Status as_refusal(Status status) {
    const bool is_refusal = status == EVT_ERROR_DRIVER || status == EVT_ERROR_OUT_OF_MEMORY;
    return is_refusal ? EVT_ERROR_UNSUPPORTED : status;
}

} // namespace

Status CudaInstruments::attribute(int which, unsigned& value) {
    CUdevice device = 0;
    int answer = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, context_.device()));
    EVT_TRY(EVT_CUDA(cuDeviceGetAttribute, &answer, which, device));
    value = static_cast<unsigned>(answer);
    return EVT_OK;
}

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
        context_.marks()->load_early();
    }
    CUfunction* kernel = kernels_;
    for (const char* name : {"evt_empty", "evt_delay", "evt_occupy", "evt_read_clock",
                             "evt_flush_read", "evt_flush_write"}) {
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

Status CudaInstruments::share_words() {
    const Lock lock(words_mutex_);
    if (words_on_device_ != 0) return EVT_OK;
    constexpr size_t kBytes = (kClockWord + 1) * sizeof(GateWord);
    if (words_ == nullptr) {
        // Ours and never unmapped, so that opening a gate is safe whatever became of the driver.
        void* page =
            mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return fail_out_of_memory();
        // After a fork, a store must still reach the page that the GPU reads, not a copy of it.
        madvise(page, kBytes, MADV_DONTFORK);
        words_ = static_cast<GateWord*>(page);
    }
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    if (!words_registered_) {
        EVT_TRY(
            as_refusal(EVT_CUDA(cuMemHostRegister, words_, kBytes, CU_MEMHOSTREGISTER_DEVICEMAP)));
        words_registered_ = true;
    }
    CUdeviceptr address = 0;
    EVT_TRY(as_refusal(EVT_CUDA(cuMemHostGetDevicePointer, &address, words_, 0)));
    words_on_device_ = address;
    return EVT_OK;
}

CUdeviceptr CudaInstruments::address_on_device(const GateWord& word) const {
    return words_on_device_ + static_cast<size_t>(&word - words_) * sizeof word;
}

Status CudaInstruments::take_gate(GateWord*& gate) {
    EVT_TRY(share_words());
    const Lock lock(gates_mutex_);
    for (size_t index = 0; index < kGates; ++index) {
        if (gate_taken_[index]) continue;
        gate_taken_[index] = true;
        gate = words_ + index;
        return EVT_OK;
    }
    return fail(EVT_ERROR_LIMIT, "%zu gated benches are running in this context; finish some",
                kGates);
}

void CudaInstruments::return_gate(GateWord& gate) {
    const Lock lock(gates_mutex_);
    gate_taken_[static_cast<size_t>(&gate - words_)] = false;
}

Status CudaInstruments::wait_at_gate(Native stream, GateWord& gate, uint32_t ticket) {
    CurrentContext current;
    EVT_TRY(context_.enter(current));
    return EVT_CUDA(cuStreamWaitValue32, static_cast<CUstream>(stream), address_on_device(gate),
                    ticket, CU_STREAM_WAIT_VALUE_GEQ);
}

Status CudaInstruments::follower(Native& stream) {
    return make_once(
        follower_, stream,
        [&](Native& made) { return context_.create_stream(EVT_STREAM_NON_BLOCKING, 0, made); },
        [&](Native spare) { context_.destroy_stream(spare, false); });
}

Status CudaInstruments::prepare_flush(Native stream, DeviceMemory buffer) {
    EVT_TRY(load_kernels());
    unsigned multiprocessors = 0;
    unsigned cache_bytes = 0;
    EVT_TRY(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, multiprocessors));
    EVT_TRY(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, cache_bytes));
    const unsigned blocks = multiprocessors * kFlushBlocksPerMultiprocessor;
    // Twice the cache, and at least the one pass of the grid that a reading flush always makes.
    const uint64_t bytes = std::max(2 * static_cast<uint64_t>(cache_bytes) / kFlushBytesPerThread,
                                    uint64_t{blocks} * kFlushThreads) *
                           kFlushBytesPerThread;
    flush_blocks_.store(blocks);
    flush_bytes_.store(bytes);
    if (buffer.address != 0 && buffer.bytes < bytes) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "flush_bytes is %" PRIu64 ", and a flush on this device needs %" PRIu64,
                    buffer.bytes, bytes);
    }
    // A first flush makes the driver's pool grow, or shows that the device has no pool.
    return flush_cache(stream, buffer, false);
}

// Memory from the driver's pool comes and goes in the stream's order, so the bench keeps none. A
// buffer of its own would have to go by cuMemFree, which waits for all the context's work.
Status CudaInstruments::flush_cache(Native stream, DeviceMemory buffer, bool by_writing) {
    if (buffer.address != 0) return launch_flush(stream, buffer.address, by_writing);
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    auto* const queue = static_cast<CUstream>(stream);
    CUdeviceptr borrowed = 0;
    EVT_TRY(EVT_CUDA(cuMemAllocAsync, &borrowed, flush_bytes_.load(), queue));
    const Status status = launch_flush(stream, borrowed, by_writing);
    const Status freed = EVT_CUDA(cuMemFreeAsync, borrowed, queue);
    return status != EVT_OK ? status : freed;
}

Status CudaInstruments::launch_flush(Native stream, CUdeviceptr address, bool by_writing) {
    uint64_t bytes = flush_bytes_.load();
    void* arguments[] = {&address, &bytes};
    if (!by_writing)
        return launch(kFlushRead, stream, flush_blocks_.load(), kFlushThreads, arguments);
    const uint64_t threads = bytes / kFlushBytesPerThread;
    const auto blocks = static_cast<unsigned>((threads + kFlushThreads - 1) / kFlushThreads);
    return launch(kFlushWrite, stream, blocks, kFlushThreads, arguments);
}

Status CudaInstruments::unpin_cache() {
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    const Status status =
        check(driver.cuCtxResetPersistingL2Cache(), "cuCtxResetPersistingL2Cache");
    // A device that cannot pin lines refuses this, in more than one way.
    return as_refusal(status) == EVT_ERROR_UNSUPPORTED ? EVT_OK : status;
}

Status CudaInstruments::prepare_kernels() {
    EVT_TRY(load_kernels());
    if (filler_blocks_.load() != 0) return EVT_OK;
    unsigned multiprocessors = 0;
    unsigned threads_each = 0;
    EVT_TRY(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, multiprocessors));
    EVT_TRY(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, threads_each));
    filler_blocks_.store(multiprocessors * (threads_each / kFillerThreads));
    return EVT_OK;
}

Status CudaInstruments::launch_empty_kernel(Native stream) {
    return launch(kEmpty, stream, 1, 1, nullptr);
}

Status CudaInstruments::launch_device_filler(Native stream, int64_t ns) {
    CurrentContext current;
    EVT_TRY(context_.enter(current));
    if (green_context_of(static_cast<CUstream>(stream)) != nullptr) return EVT_OK;
    void* arguments[] = {&ns};
    return launch(kOccupy, stream, filler_blocks_.load(), kFillerThreads, arguments);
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

Status CudaInstruments::prepare_empty_kernel_graph() {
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

Status CudaInstruments::launch_empty_kernel_graph(Native stream) {
    const Lock lock(graph_mutex_); // graph objects are not thread-safe
    const SetUpScope scope(context_);
    EVT_TRY(scope.status());
    return EVT_CUDA(cuGraphLaunch, empty_graph_, static_cast<CUstream>(stream));
}

Status CudaInstruments::prepare_clock_reader(double& rated_mhz) {
    EVT_TRY(load_kernels());
    EVT_TRY(share_words());
    unsigned khz = rated_khz_.load();
    if (khz == 0) EVT_TRY(as_refusal(attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, khz)));
    rated_khz_.store(khz);
    rated_mhz = khz / 1000.0;
    return EVT_OK;
}

Status CudaInstruments::launch_clock_reader(Native stream) {
    CUdeviceptr result = address_on_device(words_[kClockWord]);
    void* arguments[] = {&result};
    return launch(kReadClock, stream, 1, 1, arguments);
}

double CudaInstruments::last_clock_mhz() { return words_[kClockWord].load() / 1000.0; }

} // namespace gpuevent::cuda
