// Tells a bench whose gate was opened by a stalled machine from one whose gate failed.
#pragma once

#include <gpuevent/gpuevent.h>

#include <algorithm>

#include "support/check.hpp"
#include "support/target.hpp"

namespace test {

class StallMeter {
public:
    // Call it at each run of the work.
    void note_progress() const {
        const int64_t now = now_ns();
        if (last_progress_ != 0) longest_gap_ = std::max(longest_gap_, now - last_progress_);
        last_progress_ = now;
    }

    // Fails the case if the gate was opened, or skips it if the thread stood still that long.
    void check_gate_held(const evt_bench_stats& stats) const {
        constexpr int64_t least_patience = 100 * ms;
        note_progress();
        const bool opened = (stats.warnings & EVT_WARNING_GATE_OPENED) != 0;
        if (opened && longest_gap_ >= least_patience) skip("the machine stalled during the bench");
        report(!opened, "with no stall to explain it", TEST_HERE("the gate stays closed"), true);
    }

private:
    mutable int64_t last_progress_ = 0;
    mutable int64_t longest_gap_ = 0;
};

} // namespace test
