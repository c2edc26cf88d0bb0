#include "base/process.hpp"

#include <pthread.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash_table.hpp"

namespace gpuevent {

constinit std::atomic<uint32_t> detail::fork_epoch{2};
constinit uint32_t detail::first_generation = 0;

namespace {

constinit pthread_once_t once = PTHREAD_ONCE_INIT;

void enter_child() { detail::fork_epoch.fetch_add(2); }

void set_up() {
    uint32_t& seed = detail::first_generation;
    if (syscall(SYS_getrandom, &seed, sizeof seed, GRND_NONBLOCK) < 0) {
        const uint64_t noise = reinterpret_cast<uintptr_t>(&once) ^ static_cast<uint64_t>(now_ns());
        seed = static_cast<uint32_t>((noise * kHashMultiplier) >> 32);
    }
    pthread_atfork(nullptr, nullptr, enter_child);
}

} // namespace

void watch_for_forks() { pthread_once(&once, set_up); }

} // namespace gpuevent
