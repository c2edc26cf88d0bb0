// How often a comparison is right, and how soon: the `verdicts` group.
#include <algorithm>
#include <array>

#include "harness/group.hpp"
#include "timing/methods.hpp"

namespace bench {
namespace {

constexpr int trials = 100;

// Many comparisons of one pair, at the default options.
struct Tally {
    Tally(const Workload& baseline, const Workload& candidate, const Stream& stream)
        : name(baseline.name) {
        compare_with_bench(baseline, candidate, stream); // loads the kernels, and calibrates
        for (int trial = 0; trial < trials; ++trial) {
            const auto [found, wall_ns] = compare_with_bench(baseline, candidate, stream);
            ++verdicts.at(found.verdict);
            if ((found.warnings & EVT_WARNING_THROTTLED) != 0) ++throttled;
            warnings |= found.warnings;
            ratios.push_back(found.ratio);
            baseline_us.push_back(found.baseline_ms * 1000);
            rounds.push_back(static_cast<double>(found.rounds));
            wall_ms.push_back(per(wall_ns, millisecond));
        }
    }

    std::string name;
    std::array<double, 4> verdicts{}; // by EVT_VERDICT_ value
    double throttled = 0;
    uint32_t warnings = 0;
    std::vector<double> ratios;
    std::vector<double> baseline_us;
    std::vector<double> rounds;
    std::vector<double> wall_ms;
};

void difference_rows(Report& report, const std::string& name, const Tally& tally, int32_t truth,
                     double limit_ms) {
    const double found = tally.verdicts.at(truth);
    report.row(name + ": found, of 100", {found}, "", "", "≥ 95", found >= 95);
    report.at_most(name + ": the longest trial", {std::ranges::max(tally.wall_ms)}, "ms", limit_ms);
}

void print_details(const std::vector<Tally>& tallies) {
    print_table_head({"Details", "µs", "Faster", "Slower", "Same", "Unsure",
                      "Difference: 5%, 50%, 95%", "Rounds", "ms", "Throttled", "Warnings"});
    for (const Tally& tally : tallies) {
        const auto difference = [&](double share) {
            return signed_quantity(100 * (quantile(tally.ratios, share) - 1), "%");
        };
        print_table_row({tally.name, quantity(median(tally.baseline_us)),
                         quantity(tally.verdicts[EVT_VERDICT_FASTER]),
                         quantity(tally.verdicts[EVT_VERDICT_SLOWER]),
                         quantity(tally.verdicts[EVT_VERDICT_SAME]),
                         quantity(tally.verdicts[EVT_VERDICT_UNSURE]),
                         difference(0.05) + ", " + difference(0.5) + ", " + difference(0.95),
                         quantity(median(tally.rounds)), quantity(median(tally.wall_ms)),
                         quantity(tally.throttled), warning_names(tally.warnings)});
    }
}

void run_verdicts(Report& report, const Options& /*options*/) {
    const Stream stream;
    std::vector<Tally> tallies;
    for (const Workload& workload : ranging_workloads()) {
        const auto& verdicts = tallies.emplace_back(workload, workload, stream).verdicts;
        report.at_most(workload.name + " against itself: faster or slower, of 100",
                       {verdicts[EVT_VERDICT_FASTER] + verdicts[EVT_VERDICT_SLOWER]}, "", 2);
    }

    // The card is hot by now. 64 terms are 1.56% of 4,096.
    difference_rows(report, "a product with 1.56% less work",
                    tallies.emplace_back(product(4096), product(4096, 64), stream),
                    EVT_VERDICT_FASTER, 100);
    // Readings move in steps of about 0.2 us, so how large 0.3 us looks depends on where it starts.
    for (const int64_t ns : {4150, 4500, 4600}) {
        difference_rows(report, "0.3 µs more on a " + spin(ns).name,
                        tallies.emplace_back(spin(ns), spin(ns + 300), stream), EVT_VERDICT_SLOWER,
                        50);
    }
    print_details(tallies);
}

const Registration verdicts_registration({.name = "verdicts",
                                          .summary = "comparisons of equal and nearly equal work",
                                          .run = run_verdicts,
                                          .time_limit_s = 90});

} // namespace
} // namespace bench
