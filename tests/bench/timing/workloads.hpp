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

Workload spin(int64_t ns);
// Of two vectors of float32, each of this size.
Workload add(uint64_t mebibytes);
// A square bfloat16 product by cuBLAS, which leaves out the last `skipped` terms of each sum.
Workload product(int size, int skipped = 0);
// Reads 1 MiB with one block, so that each miss in L2 shows. With `pinning`, each load asks L2 to
// evict its line last.
Workload read_through(bool pinning);

// Six, from 2 us to 2 ms. The last two are heavy enough to make a card throttle.
std::vector<Workload> ranging_workloads();

// Copies and memsets.
std::vector<Workload> transfer_workloads();

// Spins, vector sums and cuBLAS products, from 1 us to 1 ms.
std::vector<Workload> typical_workloads();

// Spins of one length, which differ from the first in one respect each.
std::vector<Workload> synthetic_workloads();

// Reads twice the L2 cache's size.
void flush_l2(const Stream& stream);
// Sets as many bytes as the L2 cache holds.
void overwrite_l2(const Stream& stream);

} // namespace bench
