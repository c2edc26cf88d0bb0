#include "base/mutex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace gpuevent {

[[gnu::cold, gnu::noinline]] void Mutex::lock_contended() {
    while (state_.exchange(kWanted) != kFree)
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kWanted, nullptr);
}

[[gnu::cold, gnu::noinline]] void Mutex::wake_one() {
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

} // namespace gpuevent
