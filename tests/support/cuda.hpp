// The CUDA driver that the library uses, called directly. It needs no toolkit.
#pragma once

#include <gpuevent/gpuevent.h>

#include <cstddef>
#include <cstdint>

#include "support/check.hpp"

using CUcontext = struct CUctx_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
using CUgraph = struct CUgraph_st*;
using CUgraphExec = struct CUgraphExec_st*;
using CUdeviceptr = unsigned long long;

#define CHECK_CU(call) ::test::cuda::check(call, TEST_HERE(#call), false)
#define REQUIRE_CU(call) ::test::cuda::check(call, TEST_HERE(#call), true)

// Name, the CUDA version whose signature this is, parameters.
#define TEST_CUDA_FUNCTIONS(X)                                                             \
    X(cuInit, 12000, unsigned)                                                             \
    X(cuDeviceGetCount, 12000, int*)                                                       \
    X(cuDevicePrimaryCtxRetain, 12000, CUcontext*, int)                                    \
    X(cuDevicePrimaryCtxRelease, 12000, int)                                               \
    X(cuDevicePrimaryCtxReset, 12000, int)                                                 \
    X(cuDevicePrimaryCtxGetState, 12000, int, unsigned*, int*)                             \
    X(cuCtxCreate, 3020, CUcontext*, unsigned, int)                                        \
    X(cuCtxDestroy, 12000, CUcontext)                                                      \
    X(cuCtxGetCurrent, 12000, CUcontext*)                                                  \
    X(cuCtxSetCurrent, 12000, CUcontext)                                                   \
    X(cuCtxPushCurrent, 12000, CUcontext)                                                  \
    X(cuCtxPopCurrent, 12000, CUcontext*)                                                  \
    X(cuCtxGetId, 12000, CUcontext, unsigned long long*)                                   \
    X(cuCtxSynchronize, 12000, void)                                                       \
    X(cuStreamCreate, 12000, CUstream*, unsigned)                                          \
    X(cuStreamDestroy, 12000, CUstream)                                                    \
    X(cuStreamQuery, 12000, CUstream)                                                      \
    X(cuStreamSynchronize, 12000, CUstream)                                                \
    X(cuStreamWaitEvent, 12000, CUstream, CUevent, unsigned)                               \
    X(cuStreamWaitValue32, 12000, CUstream, CUdeviceptr, uint32_t, unsigned)               \
    X(cuStreamBeginCapture, 12000, CUstream, int)                                          \
    X(cuStreamEndCapture, 12000, CUstream, CUgraph*)                                       \
    X(cuStreamIsCapturing, 12000, CUstream, int*)                                          \
    X(cuThreadExchangeStreamCaptureMode, 12000, int*)                                      \
    X(cuEventCreate, 12000, CUevent*, unsigned)                                            \
    X(cuEventDestroy, 12000, CUevent)                                                      \
    X(cuEventRecord, 12000, CUevent, CUstream)                                             \
    X(cuEventQuery, 12000, CUevent)                                                        \
    X(cuEventSynchronize, 12000, CUevent)                                                  \
    X(cuEventElapsedTime, 12000, float*, CUevent, CUevent)                                 \
    X(cuModuleLoadData, 12000, CUmodule*, const void*)                                     \
    X(cuModuleGetFunction, 12000, CUfunction*, CUmodule, const char*)                      \
    X(cuLaunchKernel, 12000, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, CUstream, void**, void**)                                        \
    X(cuMemAlloc, 12000, CUdeviceptr*, size_t)                                             \
    X(cuMemFree, 12000, CUdeviceptr)                                                       \
    X(cuMemsetD8Async, 12000, CUdeviceptr, unsigned char, size_t, CUstream)                \
    X(cuMemcpyDtoHAsync, 12000, void*, CUdeviceptr, size_t, CUstream)                      \
    X(cuMemHostRegister, 12000, void*, size_t, unsigned)                                   \
    X(cuMemHostGetDevicePointer, 12000, CUdeviceptr*, void*, unsigned)                     \
    X(cuGraphInstantiateWithFlags, 12000, CUgraphExec*, CUgraph, unsigned long long)       \
    X(cuGraphLaunch, 12000, CUgraphExec, CUstream)                                         \
    X(cuGraphExecDestroy, 12000, CUgraphExec)                                              \
    X(cuGraphDestroy, 12000, CUgraph)

namespace test::cuda {

constexpr int success = 0;
constexpr int not_ready = 600;
constexpr int capture_global = 0;
constexpr int capture_thread_local = 1;
constexpr int capture_relaxed = 2;

// Each returns a CUresult. One that the driver lacks is null.
struct Api {
#define TEST_CUDA_MEMBER(name, version, ...) int (*name)(__VA_ARGS__);
    TEST_CUDA_FUNCTIONS(TEST_CUDA_MEMBER)
#undef TEST_CUDA_MEMBER
};

// Loads $GPUEVENT_CUDA_LIBRARY or libcuda.so.1, but does not call cuInit.
const Api& api();
bool is_loaded();

// Any other function, from cuGetProcAddress or from dlsym; null if there is none.
void* function(const char* name, int version);
void* exported(const char* name);

bool check(int result, const Where& where, bool fatal);

CUcontext native(evt_context context);
CUstream native(evt_stream stream);
CUevent native(evt_event event);

// Makes a context current for a scope.
class Current {
public:
    explicit Current(CUcontext context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
};

// A zeroed word that both the host and the context's device can reach. It is never freed, because
// unregistering memory waits for the device.
class Word {
public:
    explicit Word(CUcontext context);
    [[nodiscard]] uint32_t load() const { return __atomic_load_n(host_, __ATOMIC_ACQUIRE); }
    void store(uint32_t value) const { __atomic_store_n(host_, value, __ATOMIC_RELEASE); }
    [[nodiscard]] void* on_host() const { return host_; }
    [[nodiscard]] CUdeviceptr address() const { return device_; }

private:
    uint32_t* host_ = nullptr;
    CUdeviceptr device_ = 0;
};

// Test kernels. Loading waits for running work, so make this before closing a gate.
class Kernels {
public:
    explicit Kernels(CUcontext context);
    void spin(CUstream stream, uint64_t ns) const;
    void store_after(CUstream stream, uint64_t ns, const Word& word, uint32_t value) const;
    void fault(CUstream stream) const;
    // More blocks than any device holds at once, under a C++ name: demo::fill<float>.
    void fill_device(CUstream stream) const;

private:
    void launch(CUfunction kernel, CUstream stream, void** arguments) const;

    CUcontext context_;
    CUfunction spin_ = nullptr;
    CUfunction store_after_ = nullptr;
    CUfunction fault_ = nullptr;
    CUfunction fill_ = nullptr;
};

} // namespace test::cuda
