#pragma once

#include "base/status.hpp"

namespace gpuevent {

struct StuckOutcome {
    Status while_stuck = EVT_OK;
    int records_while_stuck = 0;
    Status afterwards = EVT_OK;
};

// Renews a clock many times on a device that runs nothing, and once more after it has woken up.
StuckOutcome renew_clock_on_stuck_device(int attempts);

} // namespace gpuevent
