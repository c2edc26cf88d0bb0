// The GPU work whose time is taken.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/gpu.hpp"

namespace bench {

struct Workload {
    std::string name;
    // Loads what it needs at its first call.
    std::function<void(const Stream& stream)> launch;
};

// Spins, vector sums and cuBLAS products, from 1 us to 1 ms.
std::vector<Workload> typical_workloads();

// Spins of one length, which differ from the first in one respect each.
std::vector<Workload> synthetic_workloads();

// Reads twice the L2 cache's size.
void flush_l2(const Stream& stream);

} // namespace bench
