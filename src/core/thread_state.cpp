#include "core/thread_state.hpp"

#include <pthread.h>

#include "core/event_slot.hpp"
#include "core/marker.hpp"
#include "core/stream.hpp"

namespace gpuevent {

constinit thread_local ThreadState* detail::thread_state = nullptr;

namespace {

struct Threads {
    Mutex mutex;
    std::atomic<ThreadState*> all{nullptr};
    ThreadState* idle = nullptr;
    uint64_t last_serial = 0;
    pthread_key_t exit_key{};
    bool has_exit_key = false;
};

constinit PerProcess<Threads> threads;

void detach_thread(void* attached) {
    ThreadState* state = detail::thread_state;
    if (state != attached) return; // it was the parent process's
    flush_marker_cache(*state);
    event_slots.flush(state->event_slots);
    marker_slots.flush(state->marker_slots);
    stream_table.flush(state->stream_slots);
    detail::thread_state = nullptr;
    const Lock lock(threads->mutex);
    state->next_idle = std::exchange(threads->idle, state);
}

} // namespace

[[gnu::noinline]] ThreadState* detail::attach_thread() {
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
        registry.idle->next = registry.all.load();
        registry.all.store(registry.idle);
    }
    if (pthread_setspecific(registry.exit_key, registry.idle) != 0) return nullptr;
    ThreadState* state = std::exchange(registry.idle, registry.idle->next_idle);
    state->serial = ++registry.last_serial;
    state->pushed_contexts = {};
    thread_state = state;
    return state;
}

void forget_inherited_thread_state() { detail::thread_state = nullptr; }

[[gnu::noinline]] void wait_for_readers() {
    for (const ThreadState* state = threads->all.load(); state != nullptr; state = state->next) {
        const uint64_t count = state->read_count.load();
        if (count % 2 == 1) spin_until([&] { return state->read_count.load() != count; });
    }
}

bool is_announced(Handle handle) {
    for (const ThreadState* state = threads->all.load(); state != nullptr; state = state->next) {
        if (state->announced.load() == handle.bits()) return true;
    }
    return false;
}

} // namespace gpuevent
