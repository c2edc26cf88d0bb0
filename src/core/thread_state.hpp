#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/base/memory.hpp"
#include "core/handle.hpp"
#include "core/pace_history.hpp"
#include "core/pool.hpp"
#include "core/slab.hpp"

namespace gpuevent {

// What lets a thread work without locks or shared counters. It is never freed: when the thread
// ends, its caches are emptied and the next new thread takes it over.
struct alignas(kCacheLine) ThreadState : Immovable {
    // Read by other threads before they free something.
    std::atomic<uint64_t> read_count{0}; // odd inside a ReadSection
    std::atomic<uint64_t> announced{0};  // the handle whose object is in use without a pin
    ThreadState* next = nullptr;
    ThreadState* next_idle = nullptr;

    uint64_t serial = 0; // never the same for two threads
    uint64_t record_count = 0;
    std::array<uint64_t, EVT_BACKEND_HOST + 1> pushed_contexts{}; // by backend
    PaceHistory default_stream_pace{0};
    SlotCache event_slots;
    SlotCache marker_slots;
    SlotCache stream_slots;
    MarkerCache markers;
};

namespace detail {
extern constinit thread_local ThreadState* thread_state;
ThreadState* attach_thread();
} // namespace detail

// Null if there is no memory for it.
inline ThreadState* this_thread() {
    ThreadState* state = detail::thread_state;
    return state != nullptr ? state : detail::attach_thread();
}

// For the child of a fork, whose one thread must not use what it had cached.
void forget_inherited_thread_state();

// Inside one, no native event that was reachable at its start is destroyed. It costs half of what
// a hold does, and suits driver calls that never block.
class ReadSection : Immovable {
public:
    explicit ReadSection(ThreadState& thread)
        : count_(thread.read_count), entered_(count_.fetch_add(1) + 1) {}
    ~ReadSection() { count_.store(entered_ + 1, std::memory_order_release); }

private:
    std::atomic<uint64_t>& count_;
    uint64_t entered_;
};

// Returns once every ReadSection that is open now has closed.
void wait_for_readers();

bool is_announced(Handle handle);

} // namespace gpuevent
