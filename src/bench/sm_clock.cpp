#include "bench/sm_clock.hpp"

#include <algorithm>

#include "bench/statistics.hpp"

namespace gpuevent {
namespace {

// Readings of a steady clock differ by up to 1%.
constexpr double kLowestUnthrottled = 0.97;

} // namespace

void SmClockLog::restart(double rated_mhz) {
    rated_mhz_ = rated_mhz;
    readings_.clear();
}

Status SmClockLog::add(double mhz) { return mhz > 0 ? readings_.push_back(mhz) : EVT_OK; }

SmClockLog::Summary SmClockLog::summarise() {
    if (readings_.empty()) return {};
    const std::span<double> sorted(readings_.begin(), readings_.size());
    std::ranges::sort(sorted);
    // Some cards run above their rating until they heat up.
    const double best = std::max(rated_mhz_, quantile(sorted, 0.95));
    return {quantile(sorted, 0.5), quantile(sorted, 0.25) < kLowestUnthrottled * best};
}

} // namespace gpuevent
