#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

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
        const bool extra = (turn * kHashMultiplier) >> 63 != 0;
        Cadence cadence;
        if (plan.sustained) {
            cadence = {.overlaps = shortest_ns >= kShortestToOverlapUnderLoad,
                       .run_up = kRunUpTimeUnderLoad / std::max(sample_ns, kMicrosecond),
                       .run_up_time = 2 * kRunUpTimeUnderLoad};
            cadence.adds_run = extra && cadence.run_up > 0;
        } else if (shortest_ns >= kShortestToOverlap) {
            cadence.overlaps = true;
        } else if (shortest_ns >= kShortestToRunUp) {
            cadence.adds_run = extra;
            cadence.run_up = plan.flush != Flush::kNone ? 1 : kRunUpTime / sample_ns;
        } else if (plan.compare && plan.flush == Flush::kNone) {
            cadence.adds_run = extra;
            cadence.run_up = 1; // the other side has had the caches
        }
        if (plan.fixed_calls) cadence.drop_run_up();
        return cadence;
    }

    // Whether another untimed run is due.
    bool take_run(bool in_time) {
        if (run_up == 0 || !in_time) return std::exchange(adds_run, false);
        --run_up;
        return true;
    }

    void drop_run_up() {
        run_up = 0;
        adds_run = false;
    }

    bool overlaps = false; // the next sample is queued before this one is read
    int64_t run_up = 0;    // untimed runs straight before the next sample
    bool adds_run = false; // one more, even when the time is up, or a slow host would have a period
    // A host that is slower than the work gains nothing by going on for longer than this.
    int64_t run_up_time = 2 * kRunUpTime;
};

} // namespace gpuevent
