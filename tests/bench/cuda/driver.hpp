// The raw driver, through function pointers: the baseline of most rows.
#pragma once

#include <cuda.h>

// cuda.h renames some of these with macros; the members follow suit, the looked-up names do not.
#define BENCH_DRIVER_FUNCTIONS(X)        \
    X(cuInit)                            \
    X(cuGetErrorName)                    \
    X(cuDeviceGet)                       \
    X(cuDeviceGetAttribute)              \
    X(cuDevicePrimaryCtxRetain)          \
    X(cuCtxSetCurrent)                   \
    X(cuCtxGetCurrent)                   \
    X(cuCtxPushCurrent)                  \
    X(cuCtxPopCurrent)                   \
    X(cuCtxSynchronize)                  \
    X(cuCtxGetId)                        \
    X(cuStreamGetCtx)                    \
    X(cuStreamGetId)                     \
    X(cuStreamIsCapturing)               \
    X(cuStreamSynchronize)               \
    X(cuStreamWaitValue32)               \
    X(cuThreadExchangeStreamCaptureMode) \
    X(cuEventCreate)                     \
    X(cuEventDestroy)                    \
    X(cuEventRecord)                     \
    X(cuEventQuery)                      \
    X(cuEventSynchronize)                \
    X(cuDriverGetVersion)                \
    X(cuEventElapsedTime)                \
    X(cuModuleLoadData)                  \
    X(cuModuleGetFunction)               \
    X(cuFuncSetAttribute)                \
    X(cuLaunchKernel)                    \
    X(cuLaunchKernelEx)                  \
    X(cuLaunchHostFunc)                  \
    X(cuMemAlloc)                        \
    X(cuMemAllocHost)                    \
    X(cuMemcpyAsync)                     \
    X(cuMemsetD8Async)                   \
    X(cuMemFree)                         \
    X(cuMemHostRegister)                 \
    X(cuMemHostGetDevicePointer)

namespace bench {

struct Driver {
#define BENCH_MEMBER(name) decltype(&::name) name; // NOLINT(bugprone-macro-parentheses)
    BENCH_DRIVER_FUNCTIONS(BENCH_MEMBER)
#undef BENCH_MEMBER
};

// Valid after load_driver. A function that the driver lacks answers CUDA_ERROR_NOT_FOUND.
extern Driver raw;

// Opens $GPUEVENT_CUDA_LIBRARY or libcuda.so.1, as the library does, and initialises it.
void load_driver();

[[noreturn]] void fail_with_result(CUresult result, const char* file, int line);
inline void check(CUresult result, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE()) {
    if (result != CUDA_SUCCESS) fail_with_result(result, file, line);
}

// These throw with the loader's message.
void* open_library(const char* file);
void* find_symbol(void* library, const char* name);

} // namespace bench
