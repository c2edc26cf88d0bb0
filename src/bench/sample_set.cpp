#include "bench/sample_set.hpp"

#include <algorithm>
#include <numeric>

#include "bench/statistics.hpp"

namespace gpuevent {
namespace {

// A little over the 32 ns by which a GPU's timestamps step: no interval can be narrower.
constexpr double kClockStepMs = 33e-6;
constexpr double kDriftShare = 0.02;
constexpr double kSmallestDriftMs = 200e-6;
// Even an empty kernel adds more than this to an empty interval.
constexpr double kLeastWorkMs = 750e-6;

} // namespace

void SampleSet::restart(double offset_ms, double empty_interval_ms) {
    offset_ms_ = offset_ms;
    empty_interval_ms_ = empty_interval_ms;
    raw_.clear();
}

Status SampleSet::add(double raw_ms) {
    if (scratch_.size() == raw_.size()) EVT_TRY(scratch_.push_back(0));
    return raw_.push_back(std::max(raw_ms, 0.0));
}

double SampleSet::calibrated(size_t index) const { return std::max(raw_[index] - offset_ms_, 0.0); }

std::span<double> SampleSet::calibrated_copy() {
    for (size_t index = 0; index < size(); ++index) scratch_[index] = calibrated(index);
    return {scratch_.begin(), size()};
}

std::span<double> SampleSet::sorted_copy() {
    const std::span<double> copy = calibrated_copy();
    std::ranges::sort(copy);
    return copy;
}

bool SampleSet::is_precise(std::span<const double> sorted) const {
    const double median = quantile(sorted, 0.5);
    const Interval interval = median_interval_95(sorted);
    return std::max(interval.high - median, median - interval.low) <=
           std::max(target_noise_ * median, kClockStepMs);
}

bool SampleSet::is_precise() { return is_precise(sorted_copy()); }

void SampleSet::summarise(evt_bench_stats& stats) {
    const std::span<double> sorted = sorted_copy();
    const Interval interval = median_interval_95(sorted);
    stats.count = size();
    stats.median_ms = quantile(sorted, 0.5);
    stats.median_low_ms = interval.low;
    stats.median_high_ms = interval.high;
    stats.min_ms = sorted.front();
    stats.max_ms = sorted.back();
    const double mean =
        std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(size());
    stats.mean_ms = std::clamp(mean, stats.min_ms, stats.max_ms); // despite rounding
    stats.q1_ms = quantile(sorted, 0.25);
    stats.q3_ms = quantile(sorted, 0.75);
    stats.p99_ms = quantile(sorted, 0.99);
    stats.offset_ms = offset_ms_;
    if (!is_precise(sorted)) stats.warnings |= EVT_WARNING_NOISE;

    std::ranges::copy(raw_, sorted.begin());
    std::ranges::sort(sorted);
    stats.raw_median_ms = quantile(sorted, 0.5);
    if (stats.raw_median_ms < empty_interval_ms_ + std::max(kLeastWorkMs, empty_interval_ms_ / 2)) {
        stats.warnings |= EVT_WARNING_NO_WORK;
    }
    if (has_drifted(calibrated_copy(), std::max(kDriftShare * stats.median_ms, kSmallestDriftMs))) {
        stats.warnings |= EVT_WARNING_DRIFT;
    }
}

} // namespace gpuevent
