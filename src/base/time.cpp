#include "base/time.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace gpuevent {

void nap(int64_t ns) {
    const timespec length = to_timespec(ns);
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, nullptr);
}

void PreciseTimers::restore() {
    if (std::exchange(enabled_, false) && saved_slack_ > 1) prctl(PR_SET_TIMERSLACK, saved_slack_);
}

void PreciseTimers::enable() {
    if (enabled_) return;
    enabled_ = true;
    saved_slack_ = syscall(SYS_prctl, PR_GET_TIMERSLACK, 0, 0, 0, 0); // prctl() cuts it to an int
    if (saved_slack_ > 1) prctl(PR_SET_TIMERSLACK, 1UL);
}

} // namespace gpuevent
