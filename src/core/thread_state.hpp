#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/per_thread.hpp"
#include "base/status.hpp"
#include "core/pace_history.hpp"

namespace gpuevent {

// What the core knows of one thread. No other thread ever reads it.
class ThreadState {
public:
    // Never 0, and never the same for two threads.
    [[nodiscard]] uint64_t serial() {
        static constinit std::atomic<uint64_t> last_serial{0};
        if (serial_ == 0) [[unlikely]]
            serial_ = last_serial.fetch_add(1) + 1;
        return serial_;
    }
    void at_thread_exit() {}

    uint64_t record_count = 0;
    PaceHistory default_stream_pace{0};
    std::array<uint64_t, EVT_BACKEND_HOST + 1> pushed_contexts{}; // by backend

private:
    uint64_t serial_ = 0;
};

inline ThreadState& this_thread() { return PerThread<ThreadState>::get(); }

} // namespace gpuevent
