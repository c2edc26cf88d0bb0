#pragma once

#include <atomic>

#include "backends/cuda/declarations.hpp"
#include "base/memory.hpp"
#include "base/process.hpp"
#include "base/status.hpp"

namespace gpuevent::cuda {

// Valid once load_driver has succeeded.
extern constinit Functions driver;
int32_t driver_version();
int32_t driver_device_count();

namespace detail {
extern constinit std::atomic<uint32_t> ready_epoch;
Status load_driver_slowly();
} // namespace detail

[[nodiscard]] inline bool is_driver_loaded() {
    return detail::ready_epoch.load(std::memory_order_acquire) == fork_epoch();
}

// A failure is not remembered, so a passing one does not last.
[[nodiscard]] inline Status load_driver() {
    return is_driver_loaded() ? EVT_OK : detail::load_driver_slowly();
}

void describe_driver(evt_backend_info& info);

// The one place where a CUresult becomes a status.
EVT_FAILS Status fail_call(CUresult result, const char* call);

[[nodiscard]] inline Status check(CUresult result, const char* call) {
    return result == CUDA_SUCCESS ? EVT_OK : fail_call(result, call);
}

#define EVT_CUDA(function, ...) \
    ::gpuevent::cuda::check(::gpuevent::cuda::driver.function(__VA_ARGS__), #function)

// In the default mode, many calls break a graph capture that another thread has under way.
class RelaxedCaptureMode : Immovable {
public:
    RelaxedCaptureMode() : result_(driver.cuThreadExchangeStreamCaptureMode(&mode_)) {}
    ~RelaxedCaptureMode() {
        if (result_ == CUDA_SUCCESS) driver.cuThreadExchangeStreamCaptureMode(&mode_);
    }
    [[nodiscard]] Status status() const {
        return check(result_, "cuThreadExchangeStreamCaptureMode");
    }

private:
    int mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult result_;
};

// Makes a live context current for one scope, if it is not already.
class CurrentContext : Immovable {
public:
    ~CurrentContext() {
        CUcontext popped = nullptr;
        if (pushed_) driver.cuCtxPopCurrent(&popped);
    }

    [[nodiscard]] Status enter(CUcontext context) {
        CUcontext current = nullptr;
        EVT_TRY(EVT_CUDA(cuCtxGetCurrent, &current));
        if (current == context) return EVT_OK;
        EVT_TRY(EVT_CUDA(cuCtxPushCurrent, context));
        pushed_ = true;
        return EVT_OK;
    }

private:
    bool pushed_ = false;
};

} // namespace gpuevent::cuda
