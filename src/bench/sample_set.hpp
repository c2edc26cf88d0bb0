#pragma once

#include <span>

#include "base/vector.hpp"
#include "bench/calibration.hpp"
#include "bench/inspector.hpp"
#include "bench/statistics.hpp"

namespace gpuevent {

// The samples of one piece of work, and what can be said of them.
class SampleSet {
public:
    void clear() { raw_.clear(); }
    void set_calibration(const Calibration& calibration) { calibration_ = calibration; }
    void set_findings(const Findings& findings) { findings_ = findings; }
    [[nodiscard]] Status add(double raw_ms);

    [[nodiscard]] size_t size() const { return raw_.size(); }

    // The rest need at least one sample.

    // Whether the samples fix the median to this share of it.
    bool is_precise(double share);
    // Fills in the count and the times, and adds to the warnings.
    void summarise(double tolerable_noise, evt_bench_stats& stats);
    void copy_calibrated(std::span<double> ms);
    // Fills in the rounds, the times, the ratio and the verdict, and adds to the warnings.
    static void compare(SampleSet& baseline, SampleSet& candidate, double margin,
                        evt_comparison& comparison);

private:
    struct Centre {
        [[nodiscard]] double calibrated(double raw_ms) const {
            return std::max(raw_ms - offset, 0.0);
        }
        [[nodiscard]] double median() const { return calibrated(raw.value); }

        Estimate raw;
        double offset;
        uint32_t warnings;
    };

    [[nodiscard]] std::span<const double> raw() const { return {raw_.begin(), size()}; }
    std::span<double> copy_to_scratch();
    // Leaves the samples in scratch_, sorted.
    Centre find_centre();
    Interval full_interval(const Centre& centre);

    Calibration calibration_;
    Findings findings_;
    Vector<double> raw_;
    Vector<double> scratch_; // as long as raw_, so that a summary cannot fail
};

} // namespace gpuevent
