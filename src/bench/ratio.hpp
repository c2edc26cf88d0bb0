#pragma once

#include <cstdint>
#include <span>

#include "bench/statistics.hpp"

namespace gpuevent {

// One side's samples in the order of their rounds, and what to take off each.
struct RatioSide {
    [[nodiscard]] double at(size_t round) const { return raw[round] - offset; }

    std::span<const double> raw;
    double offset;
};

// The candidate's time over the baseline's, from the first `scratch.size()` rounds. Each sample is
// set against the other of its round, so drift drops out. The chance that the interval ever misses
// is 1%, however often it is worked out as the rounds come in. `step` is the clock's.
Estimate estimate_ratio(RatioSide baseline, RatioSide candidate, double step,
                        std::span<double> scratch);

// An EVT_VERDICT_ value.
int32_t verdict_on(const Estimate& ratio, double margin);

} // namespace gpuevent
