#include "core/fencing.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/thread_state.hpp"

namespace gpuevent {
namespace {

constinit std::atomic<bool> has_remote_fences{false};
constinit PerProcess<Mutex> stopping_mutex;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

void fence_every_thread() {
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
    // A sandbox has closed since. No processor keeps a store to itself for this long.
    has_remote_fences.store(false);
    for (const int64_t end = now_ns() + 10 * kMillisecond; now_ns() < end;) nap(kMillisecond);
}

} // namespace

[[gnu::cold, gnu::noinline]] void Fencing::start_skipping() {
    Mode expected = Mode::kFencing;
    if (has_remote_fences.load()) mode_.compare_exchange_strong(expected, Mode::kSkipping);
}

[[gnu::cold, gnu::noinline]] void Fencing::stop_all_skipping() {
    const Lock lock(stopping_mutex.get());
    const auto move_all = [](Mode from, Mode to) {
        bool moved = false;
        for (ThreadState* state = first_thread(); state != nullptr; state = state->next) {
            Mode expected = from;
            moved |= state->fencing.mode_.compare_exchange_strong(expected, to);
        }
        return moved;
    };
    if (!move_all(Mode::kSkipping, Mode::kStopping)) return;
    fence_every_thread();
    move_all(Mode::kStopping, Mode::kFencing);
}

void enable_remote_fences() {
    has_remote_fences.store(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
}

} // namespace gpuevent
