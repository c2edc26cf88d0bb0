#pragma once

#include <span>

#include "base/vector.hpp"

namespace gpuevent {

// A bench's samples, and what can be said of them.
class SampleSet {
public:
    explicit SampleSet(double target_noise) : target_noise_(target_noise) {}

    // Drops the samples so far, which were taken another way.
    void restart(double offset_ms, double empty_interval_ms);
    [[nodiscard]] Status add(double raw_ms);

    [[nodiscard]] size_t size() const { return raw_.size(); }
    [[nodiscard]] double calibrated(size_t index) const;

    // These need at least one sample.
    bool is_precise();
    // Fills in the count and the times, and adds to the warnings.
    void summarise(evt_bench_stats& stats);

private:
    std::span<double> calibrated_copy();
    std::span<double> sorted_copy();
    [[nodiscard]] bool is_precise(std::span<const double> sorted) const;

    const double target_noise_;
    double offset_ms_ = 0;
    double empty_interval_ms_ = 0;
    Vector<double> raw_;
    Vector<double> scratch_; // as long as raw_, so that a summary cannot fail
};

} // namespace gpuevent
