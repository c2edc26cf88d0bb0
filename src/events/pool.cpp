#include "events/pool.hpp"

#include "core/thread_state.hpp"
#include "events/marker.hpp"

namespace gpuevent {
namespace {

void push(MarkerStack& stack, Marker& marker) {
    marker.next_free = stack.count > 0 ? stack.top->index : 0;
    stack.top = &marker;
    ++stack.count;
}

Marker& pop(MarkerStack& stack) {
    --stack.count;
    return *std::exchange(stack.top, &marker_slots.at(stack.top->next_free));
}

void move(MarkerStack& from, MarkerStack& to, uint32_t count) {
    for (; count > 0 && from.count > 0; --count) push(to, pop(from));
}

// Moves `count` markers to the pool, and destroys those that do not fit.
[[gnu::noinline]] void spill(ThreadState* thread, MarkerStack& stack, uint32_t count) {
    if (count == 0) return;
    const uint32_t keep = stack.count - count;
    {
        MarkerPool& pool = stack.top->owner().pool();
        const Lock lock(pool.mutex);
        MarkerStack& pooled = pool.by_flags[stack.top->flags];
        move(stack, pooled, std::min(count, MarkerPool::kLimit - pooled.count));
    }
    if (stack.count == keep) return;
    wait_for_readers();
    while (stack.count > keep) discard_marker(thread, pop(stack), false);
}

[[gnu::noinline]] void refill(MarkerStack& stack, MarkerPool& pool, uint32_t flags) {
    const Lock lock(pool.mutex);
    move(pool.by_flags[flags], stack, MarkerCache::kBatch);
}

void empty(ThreadState& thread, MarkerCache::Shelf& shelf) {
    for (MarkerStack& stack : shelf.by_flags) spill(&thread, stack, stack.count);
}

[[gnu::noinline]] MarkerCache::Shelf& free_a_shelf(ThreadState& thread, Context& context) {
    MarkerCache& cache = thread.markers;
    MarkerCache::Shelf& shelf = cache.shelves[cache.next_victim++ % MarkerCache::kContexts];
    empty(thread, shelf);
    shelf.context = &context;
    return shelf;
}

MarkerCache::Shelf& shelf_for(ThreadState& thread, Context& context) {
    for (MarkerCache::Shelf& shelf : thread.markers.shelves) {
        if (shelf.context == &context) [[likely]]
            return shelf;
    }
    return free_a_shelf(thread, context);
}

} // namespace

Marker* take_pooled_marker(ThreadState& thread, Context& context, uint32_t flags) {
    MarkerStack& stack = shelf_for(thread, context).by_flags[flags];
    if (stack.count == 0) [[unlikely]]
        refill(stack, context.pool(), flags);
    return stack.count > 0 ? &pop(stack) : nullptr;
}

void pool_marker(ThreadState* thread, Marker& marker) {
    if (thread == nullptr) [[unlikely]] {
        MarkerStack alone{&marker, 1};
        marker.next_free = 0;
        return spill(nullptr, alone, 1);
    }
    MarkerStack& stack = shelf_for(*thread, marker.owner()).by_flags[marker.flags];
    if (stack.count == 2 * MarkerCache::kBatch) [[unlikely]] {
        spill(thread, stack, MarkerCache::kBatch);
    }
    push(stack, marker);
}

void flush_marker_cache(ThreadState& thread) {
    for (MarkerCache::Shelf& shelf : thread.markers.shelves) empty(thread, shelf);
}

} // namespace gpuevent
