#pragma once

#include <algorithm>
#include <span>

namespace gpuevent {

struct Interval {
    double low;
    double high;
};

struct Estimate {
    [[nodiscard]] double half_width() const { return std::max(high - value, value - low); }

    double value;
    double low;
    double high;
};

// These take samples in rising order, and at least one.
double quantile(std::span<const double> sorted, double share);
// From order statistics, so it assumes no distribution. With under six samples it is their range.
Interval median_interval_95(std::span<const double> sorted);
// The median and its 95% interval, for samples from a clock that moves by `step`. If work of 1.25
// steps reads 1 three times in four and else 2, this gives 1.25.
Estimate estimate_median(std::span<const double> sorted, double step);
// The largest step of which all the readings are multiples, given that they are rounded to `unit`.
double common_step(std::span<const double> sorted, double unit);

// The medians of the first `head` samples and of the last third, if they differ by more than
// chance; otherwise the latter twice. It reorders the samples within those two parts.
Interval early_and_late_medians(std::span<double> samples, size_t head, double step);
// Whether the last third of a run differs from the first, or from a shorter start, by more than
// `tolerance` and by more than chance. It reorders the samples.
bool has_drifted(std::span<double> samples, double tolerance, double step);

// Sums residuals, each cut off at one scale so that an outlier counts no more than a near miss.
struct ClippedSum {
    void add(double residual_in_scales) {
        const double clipped = std::clamp(residual_in_scales, -1.0, 1.0);
        sum += clipped;
        squares += clipped * clipped;
    }

    double sum = 0;
    double squares = 0;
};

// Where in the range `holds` turns from true to false.
template <class Condition>
double turning_point(Interval range, Condition holds) {
    for (int halving = 0; halving < 32; ++halving) {
        const double middle = (range.low + range.high) / 2;
        (holds(middle) ? range.low : range.high) = middle;
    }
    return (range.low + range.high) / 2;
}

} // namespace gpuevent
