// What this run tests, as the environment chose it, and the clock that tests use.
#pragma once

#include <gpuevent/gpuevent.h>

#include <cstdint>

namespace test {

// The backend that GPUEVENT_BACKEND names; CUDA if it is unset.
evt_backend backend();
inline bool on_cuda() { return backend() == EVT_BACKEND_CUDA; }
inline bool on_opencl() { return backend() == EVT_BACKEND_OPENCL; }
inline bool on_host() { return backend() == EVT_BACKEND_HOST; }
bool on_test_driver();

// Each skips the case on any other target.
void needs_cuda();
void needs_test_driver();
void needs_real_gpu();
void needs_opencl();

// Whether evt_record_context works, which on CUDA takes version 12.5.
bool has_context_records();
void needs_context_records();

#ifdef __x86_64__
constexpr bool on_x86_64 = true;
#else
constexpr bool on_x86_64 = false;
#endif
#ifdef __SANITIZE_THREAD__
constexpr bool under_tsan = true;
#else
constexpr bool under_tsan = false;
#endif
#ifdef __SANITIZE_ADDRESS__
constexpr bool under_asan = true;
#else
constexpr bool under_asan = false;
#endif

// Durations are nanoseconds, as in the ABI: 5 * ms.
constexpr int64_t us = 1000;
constexpr int64_t ms = 1000 * us;
constexpr int64_t second = 1000 * ms;

// The limit on a wait that is expected to succeed.
constexpr int64_t patience = 20 * second;

// CLOCK_MONOTONIC
int64_t now_ns();
void sleep_ns(int64_t ns);

template <class Condition>
bool eventually(Condition condition) {
    const int64_t deadline = now_ns() + patience;
    while (!condition()) {
        if (now_ns() > deadline) return condition();
        sleep_ns(200 * us);
    }
    return true;
}

} // namespace test
