#pragma once

// Idle markers keep their native events, in a bounded cache per thread over a bounded pool per
// context. Both are keyed by the flags that the native event was made with.

#include <cstdint>

#include "base/mutex.hpp"
#include "base/status.hpp"

namespace gpuevent {

class Context;
struct Marker;
struct ThreadState;

inline constexpr uint32_t kPooledFlags = EVT_BLOCKING_SYNC | EVT_DISABLE_TIMING;

// Linked through the markers' next_free.
struct MarkerStack {
    Marker* top = nullptr;
    uint32_t count = 0;
};

struct MarkerPool {
    static constexpr uint32_t kLimit = 4096;
    Mutex mutex;
    MarkerStack by_flags[kPooledFlags + 1];
};

struct MarkerCache {
    static constexpr uint32_t kBatch = 32;
    static constexpr uint32_t kContexts = 8;
    struct Shelf {
        Context* context = nullptr;
        MarkerStack by_flags[kPooledFlags + 1];
    };
    Shelf shelves[kContexts];
    uint32_t next_victim = 0;
};

// Null if neither the cache nor the pool has one.
Marker* take_pooled_marker(ThreadState& thread, Context& context, uint32_t flags);
void pool_marker(ThreadState* thread, Marker& marker);
void flush_marker_cache(ThreadState& thread);

} // namespace gpuevent
