// Loading the mark kernels and their memory. mark_nodes.cpp puts marks into graphs.

#include "backends/cuda/marks.hpp"

#include <sys/mman.h>

#include "backends/cuda/context.hpp"
#include "backends/cuda/mark_kernels.hpp"

namespace gpuevent::cuda {

Status CudaMarks::load_kernels() {
    CUdevice device = 0;
    int capability = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, context_.device()));
    EVT_TRY(EVT_CUDA(cuDeviceGetAttribute, &capability,
                     CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    can_wait_ = capability >= kFirstThatCanWait;
    if (module_ == nullptr) {
        CUmodule loaded = nullptr;
        EVT_TRY(EVT_CUDA(cuModuleLoadData, &loaded,
                         can_wait_ ? kWaitingMarkPtx.data() : kMarkPtx.data()));
        module_ = loaded;
    }
    EVT_TRY(EVT_CUDA(cuModuleGetFunction, &stream_kernel_, module_, "evt_mark"));
    return EVT_CUDA(cuModuleGetFunction, &graph_kernel_, module_, kGraphKernelName);
}

Status CudaMarks::map_memory() {
    if (memory_ == nullptr) {
        // Ours and never unmapped, so that it can be read whatever became of the context.
        void* pages = mmap(nullptr, sizeof(MarkMemory), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) return fail_out_of_memory();
        // After a fork we must still read the pages that the GPU writes, not copies of them.
        madvise(pages, sizeof(MarkMemory), MADV_DONTFORK);
        memory_ = static_cast<MarkMemory*>(pages);
    }
    if (!memory_registered_) {
        EVT_TRY(
            EVT_CUDA(cuMemHostRegister, memory_, sizeof(MarkMemory), CU_MEMHOSTREGISTER_DEVICEMAP));
        memory_registered_ = true;
    }
    return EVT_CUDA(cuMemHostGetDevicePointer, &memory_on_device_, memory_, 0);
}

void CudaMarks::load_early() {
    const Lock lock(load_mutex_);
    if (loaded_.load()) return;
    const SetUpScope scope(context_);
    if (scope.status() == EVT_OK) (void)load_kernels();
}

Status CudaMarks::load(const MarkMemory*& memory) {
    if (!loaded_.load()) {
        const Lock lock(load_mutex_);
        if (!loaded_.load()) {
            const SetUpScope scope(context_);
            EVT_TRY(scope.status());
            EVT_TRY(load_kernels());
            EVT_TRY(map_memory());
            loaded_.store(true);
        }
    }
    memory = memory_;
    return EVT_OK;
}

Status CudaMarks::launch(Native stream, uint32_t slot, uint8_t ticket) {
    CurrentContext current;
    EVT_TRY(context_.enter(current));
    CUdeviceptr address =
        memory_on_device_ + offsetof(MarkMemory, slots) + (slot * sizeof(MarkWord));
    uint64_t check = ticket;
    void* arguments[] = {&address, &check};
    return EVT_CUDA(cuLaunchKernel, stream_kernel_, 1, 1, 1, 1, 1, 1, 0,
                    static_cast<CUstream>(stream), arguments, nullptr);
}

} // namespace gpuevent::cuda
