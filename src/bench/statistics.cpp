#include "bench/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace gpuevent {
namespace {

constexpr double kNormal95 = 1.96;

// Work starts at any moment between two ticks, so on average its readings are right. This takes
// that average within a step of the median, and counts samples further out as the median does.
Estimate estimate_between_steps(std::span<const double> sorted, double median, double step) {
    const auto score_at = [&](double time) {
        ClippedSum score;
        for (const double sample : sorted) score.add((sample - time) / step);
        return score;
    };
    // Samples that all agree still leave room for a rare reading of the next step.
    const auto chance = [](ClippedSum score) { return kNormal95 * std::sqrt(score.squares + 2); };
    const Interval ranks = median_interval_95(sorted);
    const Interval range{std::min(ranks.low, median) - step, std::max(ranks.high, median) + step};
    const double value = turning_point(range, [&](double time) { return score_at(time).sum > 0; });
    return {.value = std::clamp(value, sorted.front(), sorted.back()),
            .low = turning_point({range.low, value},
                                 [&](double time) {
                                     const ClippedSum score = score_at(time);
                                     return score.sum > chance(score);
                                 }),
            .high = turning_point({value, range.high}, [&](double time) {
                const ClippedSum score = score_at(time);
                return score.sum > -chance(score);
            })};
}

bool are_multiples(std::span<const double> sorted, double step, double unit) {
    for (size_t index = 1; index < sorted.size(); ++index) {
        const double steps = (sorted[index] - sorted[index - 1]) / step;
        // The step is itself a rounded reading, so its error grows with the gap.
        const double allowed = (1 + steps) * unit / step;
        const double part = steps - static_cast<double>(static_cast<int64_t>(steps));
        if (std::min(part, 1 - part) > allowed) return false;
    }
    return true;
}

} // namespace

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
    const double rank = (count + 1 - kNormal95 * std::sqrt(count)) / 2;
    const size_t skipped = rank >= 1 ? static_cast<size_t>(rank) - 1 : 0;
    return {sorted[skipped], sorted[sorted.size() - 1 - skipped]};
}

Estimate estimate_median(std::span<const double> sorted, double step) {
    const double median = quantile(sorted, 0.5);
    const bool spans_few_steps = quantile(sorted, 0.75) - quantile(sorted, 0.25) <= 3 * step;
    if (spans_few_steps && step > median / 400) return estimate_between_steps(sorted, median, step);
    const Interval interval = median_interval_95(sorted);
    return {median, interval.low, interval.high};
}

double common_step(std::span<const double> sorted, double unit) {
    double smallest_gap = sorted.back();
    for (size_t index = 1; index < sorted.size(); ++index) {
        const double gap = sorted[index] - sorted[index - 1];
        if (gap > 1.5 * unit) smallest_gap = std::min(smallest_gap, gap);
    }
    // A finer step than this cannot be told from rounding.
    const double finest = 8 * unit;
    for (int parts = 1; parts <= 1000 && smallest_gap / parts >= finest; ++parts) {
        if (are_multiples(sorted, smallest_gap / parts, unit)) return smallest_gap / parts;
    }
    return unit;
}

Interval early_and_late_medians(std::span<double> samples, size_t head, double step) {
    const std::span<double> first = samples.first(head);
    const std::span<double> last = samples.last(samples.size() / 3);
    std::ranges::sort(first);
    std::ranges::sort(last);
    const Estimate early = estimate_median(first, step);
    const Estimate late = estimate_median(last, step);
    if (late.low <= early.high && early.low <= late.high) return {late.value, late.value};
    return {std::min(early.value, late.value), std::max(early.value, late.value)};
}

bool has_drifted(std::span<double> samples, double tolerance, double step) {
    const size_t third = samples.size() / 3;
    if (third < 3) return false;
    // A card may throttle within the first hundredth of a long run.
    for (size_t head = 12;; head *= 4) {
        const Interval medians = early_and_late_medians(samples, std::min(head, third), step);
        if (medians.high - medians.low > tolerance) return true;
        if (head >= third) return false;
    }
}

} // namespace gpuevent
