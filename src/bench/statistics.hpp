#pragma once

#include <span>

namespace gpuevent {

struct Interval {
    double low;
    double high;
};

// These take samples in rising order, and at least one.
double quantile(std::span<const double> sorted, double share);
// From order statistics, so it assumes no distribution. With under six samples it is their range.
Interval median_interval_95(std::span<const double> sorted);

// Whether the last third of a run differs from the first by more than `tolerance`, and by more than
// chance. It reorders the samples.
bool has_drifted(std::span<double> samples, double tolerance);

} // namespace gpuevent
