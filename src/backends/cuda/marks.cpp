// The mark kernel and its memory. mark_nodes.cpp puts it into graphs.

#include "backends/cuda/marks.hpp"

#include <sys/mman.h>

#include "backends/cuda/context.hpp"

namespace gpuevent::cuda {
namespace {

// The kernel below has these numbers written out.
static_assert(EVT_MAX_TRACE_MARKS == 131072 && MarkMemory::kLogEntries == 0x40000);
static_assert(sizeof(MarkEntry) == 16 && offsetof(MarkMemory, latest) == 0x400000);
static_assert(MarkEntry::kCheckBits == 8 && MarkEntry::kLaunchBits == 19 &&
              MarkEntry::kCountBits == 20);

// The counts are in device memory, where an atomic add is quick. %gridid differs between two
// executables of one graph, which run the same marks.
constexpr const char* kMarkPtx = R"ptx(
.version 6.0
.target sm_50
.address_size 64

.global .align 4 .u32 evt_mark_counts[131072];
.global .align 4 .u32 evt_mark_head;

.visible .entry evt_mark(.param .u64 memory, .param .u32 mark, .param .u32 logged)
{
    .reg .u32 id, wanted, count, slot, small;
    .reg .u64 base, at, time, detail, part, first, second;
    .reg .pred log;
    mov.u64 time, %globaltimer;
    ld.param.u64 base, [memory];
    ld.param.u32 id, [mark];
    ld.param.u32 wanted, [logged];
    setp.ne.u32 log, wanted, 0;
    mov.u64 at, evt_mark_counts;
    mad.wide.u32 at, id, 4, at;
    atom.global.add.u32 count, [at], 1;
    mov.u32 slot, 0;
    @log atom.global.add.u32 slot, [evt_mark_head], 1;
    add.u32 count, count, 1;

    shl.b64 time, time, 8;
    cvt.u64.u32 detail, id;
    shl.b64 detail, detail, 20;
    and.b32 small, count, 0xFFFFF;
    cvt.u64.u32 part, small;
    or.b64 detail, detail, part;
    shl.b64 detail, detail, 19;
    mov.u64 part, %gridid;
    and.b64 part, part, 0x7FFFF;
    or.b64 detail, detail, part;
    shl.b64 detail, detail, 8;

    and.b32 small, count, 0xFF;
    cvt.u64.u32 part, small;
    or.b64 first, time, part;
    or.b64 second, detail, part;
    mad.wide.u32 at, id, 16, base;
    st.global.v2.u64 [at+0x400000], {first, second};

    shr.u32 small, slot, 18;
    add.u32 small, small, 1;
    and.b32 small, small, 0xFF;
    cvt.u64.u32 part, small;
    or.b64 first, time, part;
    or.b64 second, detail, part;
    and.b32 slot, slot, 0x3FFFF;
    mad.wide.u32 at, slot, 16, base;
    @log st.global.v2.u64 [at], {first, second};
    ret;
}
)ptx";

} // namespace

Status CudaMarks::load_kernel() {
    CUdevice device = 0;
    EVT_TRY(EVT_CUDA(cuDeviceGet, &device, context_.device()));
    EVT_TRY(EVT_CUDA(cuDeviceGetAttribute, &multiprocessors_,
                     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    if (module_ == nullptr) {
        CUmodule loaded = nullptr;
        EVT_TRY(EVT_CUDA(cuModuleLoadData, &loaded, kMarkPtx));
        module_ = loaded;
    }
    return EVT_CUDA(cuModuleGetFunction, &kernel_, module_, "evt_mark");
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

Status CudaMarks::load(const MarkMemory*& memory) {
    if (!loaded_.load()) {
        const Lock lock(load_mutex_);
        if (!loaded_.load()) {
            const SetUpScope scope(context_);
            EVT_TRY(scope.status());
            EVT_TRY(load_kernel());
            EVT_TRY(map_memory());
            loaded_.store(true);
        }
    }
    memory = memory_;
    return EVT_OK;
}

Status CudaMarks::launch(Native stream, uint32_t mark, bool logged) {
    CurrentContext current;
    EVT_TRY(context_.enter(current));
    uint32_t to_log = logged ? 1 : 0;
    void* arguments[] = {&memory_on_device_, &mark, &to_log};
    return EVT_CUDA(cuLaunchKernel, kernel_, 1, 1, 1, 1, 1, 1, 0, static_cast<CUstream>(stream),
                    arguments, nullptr);
}

} // namespace gpuevent::cuda
