#include "support/cuda.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>

namespace test::cuda {
namespace {

constexpr const char* kernels_ptx = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry spin(.param .u64 ns)
{
    .reg .pred %early;
    .reg .u64 %now, %end;
    ld.param.u64 %end, [ns];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
AGAIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra AGAIN;
    ret;
}

// void demo::fill<float>(float*, int)
.visible .entry _ZN4demo4fillIfEEvPT_i()
{
    ret;
}

.visible .entry store_after(.param .u64 ns, .param .u64 ptr, .param .u32 value)
{
    .reg .pred %early;
    .reg .u64 %now, %end, %word;
    .reg .u32 %stored;
    ld.param.u64 %end, [ns];
    ld.param.u64 %word, [ptr];
    ld.param.u32 %stored, [value];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
AGAIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra AGAIN;
    st.volatile.global.u32 [%word], %stored;
    membar.sys;
    ret;
}

.visible .entry fault()
{
    .reg .u64 %nowhere;
    mov.u64 %nowhere, 8;
    st.volatile.global.u64 [%nowhere], %nowhere;
    ret;
}
)";

const char* driver_path() {
    const char* path = std::getenv("GPUEVENT_CUDA_LIBRARY");
    return path != nullptr && *path != '\0' ? path : "libcuda.so.1";
}

} // namespace

void* exported(const char* name) {
    static void* const library = dlopen(driver_path(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(std::string("cannot load ") + driver_path());
    return dlsym(library, name);
}

void* function(const char* name, int version) {
    using GetProcAddress = int (*)(const char*, void**, int, uint64_t, int*);
    const auto get = reinterpret_cast<GetProcAddress>(exported("cuGetProcAddress_v2"));
    void* address = nullptr;
    int found = 0;
    return get != nullptr && get(name, &address, version, 0, &found) == success ? address : nullptr;
}

const Api& api() {
    static const Api table = {
#define TEST_CUDA_LOAD(name, version, ...) \
    reinterpret_cast<decltype(Api::name)>(function(#name, version)),
        TEST_CUDA_FUNCTIONS(TEST_CUDA_LOAD)
#undef TEST_CUDA_LOAD
    };
    return table;
}

bool is_loaded() {
    void* library = dlopen(driver_path(), RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) return false;
    dlclose(library);
    return function("cuCtxGetCurrent", 12000) != nullptr &&
           function("cuThreadExchangeStreamCaptureMode", 12000) != nullptr;
}

bool check(int result, const Where& where, bool fatal) {
    if (result == success) return report(true, "", where, fatal);
    return report(false, "gave CUresult " + std::to_string(result), where, fatal);
}

CUcontext native(evt_context context) {
    void* pointer = nullptr;
    REQUIRE_OK(evt_context_native(context, &pointer));
    return static_cast<CUcontext>(pointer);
}

CUstream native(evt_stream stream) {
    void* pointer = nullptr;
    REQUIRE_OK(evt_stream_native(stream, &pointer));
    return static_cast<CUstream>(pointer);
}

CUevent native(evt_event event) {
    void* pointer = nullptr;
    REQUIRE_OK(evt_native(event, &pointer));
    return static_cast<CUevent>(pointer);
}

Current::Current(CUcontext context) { REQUIRE_CU(api().cuCtxPushCurrent(context)); }

Current::~Current() {
    CUcontext popped = nullptr;
    CHECK_CU(api().cuCtxPopCurrent(&popped));
}

Word::Word(CUcontext context) {
    constexpr size_t block_bytes = 65536;
    constexpr size_t cache_line = 64;
    constexpr unsigned map_to_device = 2;
    struct Block {
        char* host = nullptr;
        CUdeviceptr device = 0;
        size_t used = block_bytes;
    };
    static std::mutex mutex;
    static std::map<unsigned long long, Block> blocks;

    unsigned long long id = 0;
    REQUIRE_CU(api().cuCtxGetId(context, &id));
    const std::scoped_lock lock(mutex);
    Block& block = blocks[id];
    if (block.used == block_bytes) {
        void* memory =
            mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc();
        const Current current(context);
        REQUIRE_CU(api().cuMemHostRegister(memory, block_bytes, map_to_device));
        REQUIRE_CU(api().cuMemHostGetDevicePointer(&block.device, memory, 0));
        block.host = static_cast<char*>(memory);
        block.used = 0;
    }
    host_ = reinterpret_cast<uint32_t*>(block.host + block.used);
    device_ = block.device + block.used;
    block.used += cache_line;
}

Kernels::Kernels(CUcontext context) : context_(context) {
    const Current current(context);
    CUmodule loaded = nullptr;
    REQUIRE_CU(api().cuModuleLoadData(&loaded, kernels_ptx));
    REQUIRE_CU(api().cuModuleGetFunction(&spin_, loaded, "spin"));
    REQUIRE_CU(api().cuModuleGetFunction(&store_after_, loaded, "store_after"));
    REQUIRE_CU(api().cuModuleGetFunction(&fault_, loaded, "fault"));
    REQUIRE_CU(api().cuModuleGetFunction(&fill_, loaded, "_ZN4demo4fillIfEEvPT_i"));
}

void Kernels::spin(CUstream stream, uint64_t ns) const {
    std::array<void*, 1> arguments{&ns};
    launch(spin_, stream, arguments.data());
}

void Kernels::store_after(CUstream stream, uint64_t ns, const Word& word, uint32_t value) const {
    CUdeviceptr address = word.address();
    std::array<void*, 3> arguments{&ns, &address, &value};
    launch(store_after_, stream, arguments.data());
}

void Kernels::fault(CUstream stream) const { launch(fault_, stream, nullptr); }

void Kernels::fill_device(CUstream stream) const {
    const Current current(context_);
    REQUIRE_CU(api().cuLaunchKernel(fill_, 4096, 1, 1, 1024, 1, 1, 0, stream, nullptr, nullptr));
}

void Kernels::launch(CUfunction kernel, CUstream stream, void** arguments) const {
    const Current current(context_);
    REQUIRE_CU(api().cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

} // namespace test::cuda
