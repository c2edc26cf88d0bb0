#include "core/thread_state.hpp"

#include <pthread.h>

#include "core/stream.hpp"
#include "events/event_slot.hpp"
#include "events/marker.hpp"

namespace gpuevent {

constinit detail::ThreadShortcut detail::thread_shortcuts[1 << kShortcutBits];

namespace {

constinit thread_local ThreadState* own_state = nullptr;

struct Threads {
    Mutex mutex;
    std::atomic<ThreadState*> all{nullptr};
    ThreadState* idle = nullptr;
    uint16_t last_number = 0;
    uint64_t last_serial = 0;
    pthread_key_t exit_key{};
    bool has_exit_key = false;
};

constinit PerProcess<Threads> threads;

void forget(detail::ThreadShortcut& shortcut) {
    shortcut.thread_pointer.store(nullptr);
    shortcut.state = nullptr;
}

void detach_thread(void* attached) {
    ThreadState* state = own_state;
    if (state != attached) return; // it was the parent process's
    flush_marker_cache(*state);
    event_slots.flush(state->event_slots);
    marker_slots.flush(state->marker_slots);
    stream_table.flush(state->stream_slots);
    own_state = nullptr;
    const Lock lock(threads->mutex);
    if (detail::own_shortcut().state == state) forget(detail::own_shortcut());
    state->next_idle = std::exchange(threads->idle, state);
}

[[gnu::noinline]] ThreadState* attach_thread() {
    Threads& registry = threads.get();
    const Lock lock(registry.mutex);
    if (!registry.has_exit_key) {
        if (pthread_key_create(&registry.exit_key, detach_thread) != 0) return nullptr;
        registry.has_exit_key = true;
    }
    if (registry.idle == nullptr) {
        void* memory = std::aligned_alloc(alignof(ThreadState), sizeof(ThreadState));
        if (memory == nullptr) return nullptr;
        registry.idle = ::new (memory) ThreadState;
        if (registry.last_number < ThreadState::kUnnumbered)
            registry.idle->number = ++registry.last_number;
        registry.idle->next = registry.all.load();
        registry.all.store(registry.idle);
    }
    if (pthread_setspecific(registry.exit_key, registry.idle) != 0) return nullptr;
    ThreadState* state = std::exchange(registry.idle, registry.idle->next_idle);
    state->serial = ++registry.last_serial;
    state->pushed_contexts = {};
    own_state = state;
    if (detail::ThreadShortcut& shortcut = detail::own_shortcut(); shortcut.state == nullptr) {
        shortcut.state = state;
        shortcut.thread_pointer.store(__builtin_thread_pointer());
    }
    return state;
}

// Stops at the first for which `visit` is true.
template <class Visitor>
bool any_other_thread(Visitor visit) {
    const ThreadState* self = own_state;
    for (const ThreadState* state = first_thread(); state != nullptr; state = state->next) {
        if (state == self) continue;
        state->fencing.catch_up();
        if (visit(*state)) return true;
    }
    return false;
}

} // namespace

[[gnu::noinline]] ThreadState* detail::find_or_attach_thread() {
    return own_state != nullptr ? own_state : attach_thread();
}

void forget_inherited_thread_state() {
    own_state = nullptr;
    for (detail::ThreadShortcut& shortcut : detail::thread_shortcuts) forget(shortcut);
}

ThreadState* first_thread() { return threads->all.load(); }

[[gnu::noinline]] void wait_for_readers() {
    any_other_thread([](const ThreadState& state) {
        const uint64_t count = state.read_count.load();
        if (count % 2 == 1) spin_until([&] { return state.read_count.load() != count; });
        return false;
    });
}

[[gnu::noinline]] bool is_announced(Handle handle) {
    return any_other_thread(
        [handle](const ThreadState& state) { return state.announced.load() == handle.bits(); });
}

} // namespace gpuevent
