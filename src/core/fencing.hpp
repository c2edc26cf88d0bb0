#pragma once

// A thread says what it is using and then checks that it is still there; another takes it away and
// then checks who is using it. Each needs a fence in between. The user's is on the hot paths, so a
// busy thread skips it, and the taker has the kernel fence that thread instead.

#include <atomic>
#include <cstdint>

#include "base/memory.hpp"

namespace gpuevent {

// One thread's side.
class Fencing : Immovable {
public:
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    // So few that a test of races meets every change of mode.
    static constexpr uint32_t kFencesBeforeSkipping = 16;
#else
    // So many that the takers' system calls cost little beside them.
    static constexpr uint32_t kFencesBeforeSkipping = 8192;
#endif

    // A store that this thread's later loads do not overtake.
    void publish(std::atomic<uint64_t>& variable, uint64_t value) {
        if (try_publish_unfenced(variable, value)) [[likely]]
            return;
        variable.exchange(value);
        count_fence();
    }
    // If this fails, the value is stored but a fence is still needed.
    [[nodiscard]] bool try_publish_unfenced(std::atomic<uint64_t>& variable, uint64_t value) const {
        variable.store(value, std::memory_order_release);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return mode_.load() == Mode::kSkipping;
    }
    void count_fence() {
        if (++fences_ % kFencesBeforeSkipping == 0) [[unlikely]]
            start_skipping();
    }

    // For any other thread. Afterwards it sees all that has been published, and this one fences
    // again for a while.
    void catch_up() const {
        if (mode_.load() != Mode::kFencing) stop_all_skipping();
    }
    [[nodiscard]] bool is_skipping() const { return mode_.load() == Mode::kSkipping; }

private:
    enum class Mode : uint8_t { kFencing, kSkipping, kStopping };

    void start_skipping();
    static void stop_all_skipping();

    std::atomic<Mode> mode_{Mode::kFencing};
    uint32_t fences_ = 0;
};

// Lets threads skip their fences, if the kernel can fence them. It may take milliseconds.
void enable_remote_fences();

} // namespace gpuevent
