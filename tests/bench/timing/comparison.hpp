// Takes workloads' times in two processes by turns: one with the library, one with CUPTI.
#pragma once

#include <string>
#include <vector>

#include "harness/process.hpp"
#include "timing/workloads.hpp"

namespace bench {

// Medians over the rounds.
struct Times {
    std::string name;
    bool cold;
    double ours_us;
    double raw_us;
    double offset_us;
    double plain_us;
    double gated_us;
    double samples;
    double wall_ms;
    double profiler_us;
    double fenced_profiler_us;
    double ours_range_us; // from the lowest round to the highest
    double profiler_range_us;
    uint32_t warnings; // of any round
    std::string launches;
};

class Comparison {
public:
    // The group's `serve` must pass its requests to serve_comparison with the same workloads.
    Comparison(const std::string& group, std::vector<Workload> workloads);

    // Each workload that could be timed; the others become FAILED rows.
    std::vector<Times> measure(Report& report, bool cold, int rounds) const;

private:
    [[nodiscard]] Times measure_one(size_t index, bool cold, int rounds) const;

    std::vector<Workload> workloads_;
    Worker ours_;
    Worker profiled_;
};

std::string serve_comparison(const std::vector<Workload>& workloads, const std::string& request);

} // namespace bench
