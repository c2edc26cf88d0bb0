#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/hash_table.hpp"
#include "base/memory.hpp"
#include "core/fencing.hpp"
#include "core/pace_history.hpp"
#include "events/pool.hpp"
#include "handles/handle.hpp"
#include "handles/slab.hpp"

namespace gpuevent {

// The record that a thread last found pending, since it is likely to ask again.
struct PolledRecord {
    Handle event;
    const SlotHeader* slot = nullptr; // null if there is none
    uint64_t slot_word = 0;
    Marker* marker = nullptr;
    uint64_t marker_word = 0;
};

// What lets a thread work without locks or shared counters. It is never freed: when the thread
// ends, its caches are emptied and the next new thread takes it over.
struct alignas(kCacheLine) ThreadState : Immovable {
    static constexpr uint16_t kUnnumbered = UINT16_MAX - 1;

    // Read by other threads before they free something.
    std::atomic<uint64_t> read_count{0}; // odd inside a ReadSection
    std::atomic<uint64_t> announced{0};  // the handle whose object is in use without a pin
    Fencing fencing;
    ThreadState* next = nullptr;
    ThreadState* next_idle = nullptr;

    uint16_t number = kUnnumbered; // of the state, from 1
    PolledRecord polled;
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
// Thread-local storage costs a shared library a call, so most threads are found here instead.
struct ThreadShortcut {
    std::atomic<const void*> thread_pointer{nullptr};
    ThreadState* state = nullptr;
};
inline constexpr unsigned kShortcutBits = 8;
extern constinit ThreadShortcut thread_shortcuts[1 << kShortcutBits];

inline ThreadShortcut& own_shortcut() {
    const auto address = reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
    return thread_shortcuts[(address * kHashMultiplier) >> (64 - kShortcutBits)];
}

ThreadState* find_or_attach_thread();
} // namespace detail

// Null if there is no memory for it.
inline ThreadState* this_thread() {
    const detail::ThreadShortcut& shortcut = detail::own_shortcut();
    if (shortcut.thread_pointer.load(std::memory_order_relaxed) != __builtin_thread_pointer())
        [[unlikely]] {
        return detail::find_or_attach_thread();
    }
    return non_null(shortcut.state);
}

// Every state of this process, in use or not, is linked from here through `next`.
ThreadState* first_thread();

// For the child of a fork, whose one thread must not use what it had cached.
void forget_inherited_thread_state();

// Inside one, no native event that was reachable at its start is destroyed. It costs at most half
// of what a hold does, and suits driver calls that never block. They do not nest.
class ReadSection : Immovable {
public:
    explicit ReadSection(ThreadState& thread) : count_(thread.read_count) {
        thread.fencing.publish(count_, next_count());
    }
    ~ReadSection() { count_.store(next_count(), std::memory_order_release); }

private:
    [[nodiscard]] uint64_t next_count() const { return count_.load(std::memory_order_relaxed) + 1; }

    std::atomic<uint64_t>& count_;
};

// A ReadSection around `work`, but only for a thread that is skipping its fences.
template <class Work>
[[nodiscard]] bool try_unfenced(ThreadState& thread, Work work) {
    const uint64_t count = thread.read_count.load(std::memory_order_relaxed);
    bool done = false;
    if (thread.fencing.try_publish_unfenced(thread.read_count, count + 1)) [[likely]]
        done = work();
    thread.read_count.store(count + 2, std::memory_order_release);
    return done;
}

// Returns once every ReadSection that is open now has closed.
void wait_for_readers();

// By another thread.
bool is_announced(Handle handle);

} // namespace gpuevent
