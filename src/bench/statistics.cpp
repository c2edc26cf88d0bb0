#include "bench/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace gpuevent {

double quantile(std::span<const double> sorted, double share) {
    const double position = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<size_t>(position);
    const size_t above = std::min(below + 1, sorted.size() - 1);
    return sorted[below] +
           (sorted[above] - sorted[below]) * (position - static_cast<double>(below));
}

Interval median_interval_95(std::span<const double> sorted) {
    // The number of samples below the true median is binomial; this is its normal approximation.
    const auto count = static_cast<double>(sorted.size());
    const double rank = (count + 1 - 1.96 * std::sqrt(count)) / 2;
    const size_t skipped = rank >= 1 ? static_cast<size_t>(rank) - 1 : 0;
    return {sorted[skipped], sorted[sorted.size() - 1 - skipped]};
}

bool has_drifted(std::span<double> samples, double tolerance) {
    const size_t third = samples.size() / 3;
    if (third < 3) return false;
    const std::span<double> first = samples.first(third);
    const std::span<double> last = samples.last(third);
    std::ranges::sort(first);
    std::ranges::sort(last);
    const Interval before = median_interval_95(first);
    const Interval after = median_interval_95(last);
    return std::abs(quantile(last, 0.5) - quantile(first, 0.5)) > tolerance &&
           (after.low > before.high || after.high < before.low);
}

} // namespace gpuevent
