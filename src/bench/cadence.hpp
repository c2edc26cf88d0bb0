#pragma once

#include <algorithm>
#include <cstdint>

#include "base/hash_table.hpp"
#include "base/time.hpp"
#include "bench/bench_plan.hpp"

namespace gpuevent {

// How a bench gets from one sample to the next, between two evils. A GPU that has idled runs heavy
// work about 3% slower for 200 us. But anything that is queued behind a sample may add 0.4 us to
// it. So long work overlaps with the next sample, and short work gets a run-up instead.
struct Cadence {
    static constexpr int64_t kShortestToRunUp = 8 * kMicrosecond;
    static constexpr int64_t kShortestToOverlap = 100 * kMicrosecond;
    static constexpr int64_t kRunUpTime = 250 * kMicrosecond;

    // A sustained load must not pause, so it is mostly run-ups.
    static constexpr int64_t kShortestToOverlapUnderLoad = 40 * kMicrosecond;
    static constexpr int64_t kRunUpTimeUnderLoad = 4 * kMillisecond;

    // `sample_ns` is this work's latest time. In a comparison `shortest_ns` is the quicker side's,
    // which picks the way for both: two ways would differ by more than the margin.
    static Cadence after(int64_t sample_ns, int64_t shortest_ns, const BenchPlan& plan, bool gated,
                         uint64_t turn) {
        // A caller that resets its inputs needs the last run to be over.
        if (plan.manual_start || (!gated && !plan.sustained)) return {};
        // No period, which work that takes its inputs in turn could fall in step with.
        const auto extra = static_cast<int64_t>((turn * kHashMultiplier) >> 63);
        Cadence cadence;
        if (plan.sustained) {
            cadence = {.overlaps = shortest_ns >= kShortestToOverlapUnderLoad,
                       .run_up = kRunUpTimeUnderLoad / std::max(sample_ns, kMicrosecond),
                       .run_up_time = 2 * kRunUpTimeUnderLoad};
            if (cadence.run_up > 0) cadence.run_up += extra;
        } else if (shortest_ns >= kShortestToOverlap) {
            cadence.overlaps = true;
        } else if (shortest_ns >= kShortestToRunUp) {
            cadence.run_up = (plan.flush != Flush::kNone ? 1 : kRunUpTime / sample_ns) + extra;
        } else if (plan.compare && plan.flush == Flush::kNone) {
            cadence.run_up = 1 + extra; // the other side has had the caches
        }
        if (plan.fixed_calls) cadence.run_up = 0;
        return cadence;
    }

    bool overlaps = false; // the next sample is queued before this one is read
    int64_t run_up = 0;    // untimed runs straight before the next sample
    // A host that is slower than the work gains nothing by going on for longer than this.
    int64_t run_up_time = 2 * kRunUpTime;
};

} // namespace gpuevent
