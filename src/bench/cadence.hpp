#pragma once

#include <cstdint>

#include "base/hash_table.hpp"
#include "base/time.hpp"

namespace gpuevent {

// How a gated bench gets from one sample to the next, between two evils. A GPU that has idled runs
// heavy work about 3% slower for 200 us. But anything that is queued behind a sample may add 0.4 us
// to it. So long work overlaps with the next sample, and short work gets a run-up instead.
struct Cadence {
    static constexpr int64_t kShortestToRunUp = 8 * kMicrosecond;
    static constexpr int64_t kShortestToOverlap = 100 * kMicrosecond;
    static constexpr int64_t kRunUpTime = 250 * kMicrosecond;

    static Cadence after(int64_t sample_ns, bool flushes, uint64_t sample_count) {
        if (sample_ns >= kShortestToOverlap) return {.overlaps = true};
        if (sample_ns < kShortestToRunUp) return {};
        // No period, which work that takes its inputs in turn could fall in step with.
        const auto extra = static_cast<int64_t>((sample_count * kHashMultiplier) >> 63);
        return {.run_up = (flushes ? 1 : kRunUpTime / sample_ns) + extra};
    }

    bool overlaps = false; // the next sample is queued before this one is read
    int64_t run_up = 0;    // untimed runs straight before the next sample
};

} // namespace gpuevent
