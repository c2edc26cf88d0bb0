#pragma once

#include <cstdint>
#include <ctime>

#include "base/memory.hpp"

namespace gpuevent {

inline constexpr int64_t kMicrosecond = 1000;
inline constexpr int64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr int64_t kSecond = 1000 * kMillisecond;
inline constexpr int64_t kNever = INT64_MAX;

inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

inline timespec to_timespec(int64_t ns) { return {ns / kSecond, ns % kSecond}; }
inline double to_ms(int64_t ns) { return static_cast<double>(ns) / kMillisecond; }
inline int64_t to_ns(double ms) {
    return static_cast<int64_t>(ms * kMillisecond + (ms < 0 ? -0.5 : 0.5));
}

// A negative timeout means no limit.
inline int64_t deadline_after(int64_t start, int64_t timeout_ns) {
    return timeout_ns < 0 || timeout_ns > kNever - start ? kNever : start + timeout_ns;
}

// A signal may end it early. Unlike nanosleep it is no cancellation point: a thread that is
// cancelled must not unwind through us.
void nap(int64_t ns);

// Waits for another thread that is in the middle of something short.
template <class Condition>
void spin_until(Condition holds) {
    for (uint64_t tries = 0; !holds(); ++tries) {
        if (tries > 200) nap(20 * kMicrosecond);
    }
}

// Linux lengthens each nap by the thread's timer slack, 50 us by default.
class PreciseTimers : Immovable {
public:
    ~PreciseTimers() { restore(); }
    void enable();
    void restore();

private:
    long saved_slack_ = 0;
    bool enabled_ = false;
};

} // namespace gpuevent
