#pragma once

#include "base/status.hpp"
#include "core/stream.hpp"

namespace gpuevent {

struct StuckOutcome {
    Status while_stuck = EVT_OK;
    int records_while_stuck = 0;
    Status afterwards = EVT_OK;
};

// Renews a clock many times on a device that runs nothing, and once more after it has woken up.
StuckOutcome renew_clock_on_stuck_device(int attempts);

// Whether a clock takes a second anchor, from sightings far wider than the first's. Between the
// two, the device's clock gains `jump_ns`.
bool takes_wide_anchor(int64_t jump_ns);

// The state that a trace gives a queued zone whose end meets a fault while another device is being
// asked. The stream must be held.
int32_t state_after_two_faults(const StreamUse& stream);

} // namespace gpuevent
