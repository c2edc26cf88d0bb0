#pragma once

// Nothing newer is called, so that any vendor's loader will do.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <atomic>
#include <span>

#include "base/status.hpp"
#include "base/worker.hpp"

#define EVT_OPENCL_FUNCTIONS(X)     \
    X(clGetPlatformIDs)             \
    X(clGetPlatformInfo)            \
    X(clGetDeviceIDs)               \
    X(clGetDeviceInfo)              \
    X(clCreateContext)              \
    X(clRetainContext)              \
    X(clReleaseContext)             \
    X(clGetContextInfo)             \
    X(clCreateCommandQueue)         \
    X(clRetainCommandQueue)         \
    X(clReleaseCommandQueue)        \
    X(clGetCommandQueueInfo)        \
    X(clFlush)                      \
    X(clEnqueueMarkerWithWaitList)  \
    X(clEnqueueBarrierWithWaitList) \
    X(clEnqueueNativeKernel)        \
    X(clEnqueueNDRangeKernel)       \
    X(clWaitForEvents)              \
    X(clRetainEvent)                \
    X(clReleaseEvent)               \
    X(clGetEventInfo)               \
    X(clGetEventProfilingInfo)      \
    X(clCreateProgramWithSource)    \
    X(clBuildProgram)               \
    X(clReleaseProgram)             \
    X(clCreateKernel)               \
    X(clSetKernelArg)               \
    X(clReleaseKernel)

namespace gpuevent::opencl {

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define EVT_DECLARE_FUNCTION(name) decltype(&::name) name;
    EVT_OPENCL_FUNCTIONS(EVT_DECLARE_FUNCTION)
#undef EVT_DECLARE_FUNCTION
};

// Valid once load_platforms has succeeded.
extern constinit Functions driver;

// A failure is not remembered, so a passing one does not last. load_devices does both.
[[nodiscard]] Status load_platforms();
[[nodiscard]] Status load_devices();

// GPUs first. Valid once load_devices has succeeded.
std::span<const cl_device_id> devices();
void describe_loader(evt_backend_info& info);

namespace detail {
extern constinit std::atomic<bool> shut_down;
} // namespace detail

// Whether exit has got as far as the drivers' own handlers, after which they are not called.
inline bool has_shut_down() { return detail::shut_down.load(std::memory_order_relaxed); }
[[nodiscard]] inline Status check_running() { return has_shut_down() ? fail_shut_down() : EVT_OK; }

// The one place where an OpenCL error becomes a status.
EVT_FAILS Status fail_call(cl_int error, const char* call);
// For the negative execution status of an event.
EVT_FAILS Status fail_command(cl_int execution_status);
// Whether a failure just now was for want of memory. That may pass, so nothing that lasts may be
// concluded from it.
bool is_shortage(Status status);

[[nodiscard]] inline Status check(cl_int error, const char* call) {
    return error == CL_SUCCESS ? EVT_OK : fail_call(error, call);
}

#define EVT_OPENCL(function, ...) \
    ::gpuevent::opencl::check(::gpuevent::opencl::driver.function(__VA_ARGS__), #function)

// Reads a property of fixed size through one of the clGet...Info functions.
#define EVT_OPENCL_GET(function, object, property, value)                                \
    EVT_OPENCL(function, object, property, ::gpuevent::opencl::kSizeOf<decltype(value)>, \
               static_cast<void*>(&(value)), nullptr)

template <class T>
inline constexpr size_t kSizeOf = sizeof(T); // NOLINT(bugprone-sizeof-expression): handles too

} // namespace gpuevent::opencl
