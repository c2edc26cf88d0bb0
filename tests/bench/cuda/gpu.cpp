#include "cuda/gpu.hpp"

#include <sys/mman.h>

#include <chrono>

#include "cuda/spin_ptx.hpp"

namespace bench {
namespace {

struct SpinKernels {
    CUmodule module = load_module(spin_module_ptx());
    CUfunction spin = find_kernel(module, "spin");
    CUfunction store_after = find_kernel(module, "store_after");
};

const SpinKernels& spin_kernels() {
    static const SpinKernels kernels;
    return kernels;
}

Gpu open_gpu() {
    load_driver();
    Gpu opened{};
    check(raw.cuDeviceGet(&opened.device, 0));
    check(raw.cuDevicePrimaryCtxRetain(&opened.native, opened.device));
    check(raw.cuCtxSetCurrent(opened.native));
    check(evt_context_open(EVT_BACKEND_CUDA, 0, &opened.context));
    return opened;
}

} // namespace

const Gpu& gpu() {
    static const Gpu opened = open_gpu();
    return opened;
}

int device_attribute(CUdevice_attribute attribute) {
    CUdevice const device = gpu().device;
    int value = 0;
    check(raw.cuDeviceGetAttribute(&value, attribute, device));
    return value;
}

CUmodule load_module(const std::string& ptx) {
    gpu();
    CUmodule module = nullptr;
    check(raw.cuModuleLoadData(&module, ptx.c_str()));
    return module;
}

CUfunction find_kernel(CUmodule module, const char* name) {
    CUfunction kernel = nullptr;
    check(raw.cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

MappedWord::MappedWord() {
    constexpr size_t bytes = 65536; // whole pages on every platform
    gpu();
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, "cannot map a page");
    host = static_cast<uint32_t*>(pages);
    store(0);
    check(raw.cuMemHostRegister(pages, bytes, CU_MEMHOSTREGISTER_DEVICEMAP));
    check(raw.cuMemHostGetDevicePointer(&device, pages, 0));
}

Stream::Stream() {
    spin_kernels();
    check(evt_stream_create(gpu().context, EVT_STREAM_NON_BLOCKING, 0, &handle));
    void* lent = nullptr;
    check(evt_stream_native(handle, &lent));
    native = static_cast<CUstream>(lent);
}

void Stream::spin(int64_t ns) const { launch(spin_kernels().spin, {}, ns); }

void Stream::store_after(int64_t ns, const MappedWord& word, uint32_t value) const {
    launch(spin_kernels().store_after, {}, ns, word.device, value);
}

Gate::Gate()
    : time_limit_(std::async(std::launch::async, [this, opened = opened_.get_future()] {
          opened.wait_for(std::chrono::seconds(10));
          word_.store(1);
      })) {}

Gate::~Gate() { opened_.set_value(); }

void Gate::hold(const Stream& stream) const {
    check(raw.cuStreamWaitValue32(stream.native, word_.device, 1, CU_STREAM_WAIT_VALUE_GEQ));
}

void Gate::open() {
    require(word_.load() == 0, "the gate's time limit opened it: a call blocked behind it");
    word_.store(1);
}

} // namespace bench
