// Clocks, medians and interleaved rounds.
#pragma once

#include <gpuevent/gpuevent.h>

#include <cstdint>
#include <ctime>
#include <functional>
#include <vector>

#include "harness/report.hpp"

namespace bench {

constexpr int64_t microsecond = 1000;
constexpr int64_t millisecond = 1000 * microsecond;
constexpr int64_t second = 1000 * millisecond;

inline int64_t clock_ns(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return (time.tv_sec * second) + time.tv_nsec;
}
inline int64_t now_ns() { return clock_ns(CLOCK_MONOTONIC); }
inline int64_t thread_cpu_ns() { return clock_ns(CLOCK_THREAD_CPUTIME_ID); }
inline int64_t process_cpu_ns() { return clock_ns(CLOCK_PROCESS_CPUTIME_ID); }

inline double to_us(int64_t ns) { return static_cast<double>(ns) / microsecond; }
inline double per(int64_t amount, int64_t count) {
    return static_cast<double>(amount) / static_cast<double>(count);
}

void sleep_ns(int64_t ns);
int64_t resident_bytes();
double median(std::vector<double> values);
// The value that has this share of the others below it.
double quantile(std::vector<double> values, double share);

// These throw. They are inline so that both sides of a timed loop pay one branch a call.
[[noreturn]] void fail(const char* reason);
[[noreturn]] void fail_with_status(evt_status status);
inline void require(bool condition, const char* otherwise) {
    if (!condition) fail(otherwise);
}
inline void check(evt_status status) {
    if (status != EVT_OK) fail_with_status(status);
}

template <typename Call>
double ns_per_call(int calls, const Call& call) {
    const int64_t start = now_ns();
    for (int index = 0; index < calls; ++index) call();
    return per(now_ns() - start, calls);
}

// The median of each side over `rounds`, after one round of warm-up. They take turns to go first.
using Round = std::function<double()>;
Pair interleave(int rounds, const Round& ours, const Round& baseline);

} // namespace bench
