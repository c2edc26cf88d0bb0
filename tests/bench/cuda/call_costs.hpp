// The hot calls beside the raw driver's. Each round runs on a thread that has just started, so that
// nothing which a thread builds up over time can flatter a side.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/report.hpp"

namespace bench {

struct CallCost {
    std::string name;
    std::function<Pair(int rounds)> measure_ns;
    double largest_ratio; // of ours to the driver's; 0 if there is no target
};

std::vector<CallCost> call_costs();

} // namespace bench
