#pragma once

// Finding a faulting kernel by polling. Once it has faulted, events no longer say how far the GPU
// got, but it looks as if it were running for at least 2.2 ms before any call fails.

#include <cstdint>

#include "base/scheduling.hpp"
#include "base/status.hpp"
#include "base/time.hpp"

namespace gpuevent {

// Two polls must fall in that time.
inline constexpr int64_t kPeriodToLocateFaults = 750 * kMicrosecond;

// How long the polling thread may have been held up before a failing call looked at the GPU, given
// its usage from before and after. The call's length does not say: having seen a fault, it either
// works on it for 20 ms or more, or sleeps once while another thread does. An assert takes no work.
inline int64_t held_up_ns(const ThreadUsage& before, const ThreadUsage& after,
                          int32_t driver_error) {
    constexpr int32_t kAssertError = 710; // CUDA_ERROR_ASSERT
    const int64_t cpu_ns = after.cpu_ns - before.cpu_ns;
    const bool waited_for_another =
        driver_error != kAssertError && after.sleeps - before.sleeps == 1 &&
        after.preemptions == before.preemptions && cpu_ns < kMillisecond;
    return waited_for_another ? 0 : after.wall_ns - before.wall_ns - cpu_ns;
}

// The latest that a call can have looked at the GPU, for the thread on which it has just failed.
inline int64_t latest_look_ns(int64_t call_began_ns, const ThreadUsage& before) {
    return call_began_ns + held_up_ns(before, ThreadUsage::now(), noted_driver_error());
}

// What the polls of one stream have shown.
class FaultWatch {
public:
    // For a poll that may change what is known of the stream, and then fail.
    void begin_poll() { stood_still_ = false; }
    // For a poll that did not fail. `began_ns` was read before it.
    void end_poll(int64_t began_ns, bool has_moved) {
        stood_still_ = polled_at_ns_ != 0 && !has_moved;
        polled_at_ns_ = began_ns;
    }

    [[nodiscard]] bool stood_still() const { return stood_still_; }

    // Whether the last poll saw the stream where it was at the fault. `met_at_ns` is the latest
    // that the failing call can have looked. A faulting kernel also holds its stream still over two
    // polls.
    [[nodiscard]] bool saw_fault(int64_t met_at_ns) const {
        return stood_still_ && met_at_ns - polled_at_ns_ <= kFaultLooksRunning;
    }

private:
    static constexpr int64_t kFaultLooksRunning = 2 * kMillisecond;

    int64_t polled_at_ns_ = 0;
    bool stood_still_ = false; // the last poll found nothing new
};

} // namespace gpuevent
