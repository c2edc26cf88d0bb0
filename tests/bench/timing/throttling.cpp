// Benches on a card whose clock falls under load: the `throttling` group.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "harness/group.hpp"
#include "harness/process.hpp"
#include "timing/methods.hpp"
#include "timing/profiler.hpp"

namespace bench {
namespace {

evt_bench_stats bench_after_rest(const Trial& trial, const evt_bench_options& options = {}) {
    trial.workload.launch(trial.stream);
    trial.stream.drain();
    sleep_ns(second);
    return time_with_bench(trial, options).stats;
}

void repeated_bench_rows(Report& report, const Stream& stream) {
    const Workload workload = product(4096);
    const Trial trial{workload, stream, false};
    const evt_bench_stats rested = bench_after_rest(trial);
    double slow = 0;
    double slow_and_warned = 0;
    double near = 0;
    double near_and_warned = 0;
    evt_bench_stats slowest = rested;
    for (int count = 0; count < 120; ++count) {
        const evt_bench_stats stats = time_with_bench(trial).stats;
        const double warned = stats.warnings != 0 ? 1 : 0;
        if (stats.median_ms > 1.05 * rested.median_ms) {
            ++slow;
            slow_and_warned += warned;
        } else if (stats.median_ms < 1.02 * rested.median_ms) {
            ++near;
            near_and_warned += warned;
        }
        if (stats.median_ms > slowest.median_ms) slowest = stats;
    }
    report.note(workload.name + ": the slowest of 120 in a row, against rested",
                {slowest.median_ms * 1000, rested.median_ms * 1000}, "µs",
                quantity(slowest.clock_mhz) + " against " + quantity(rested.clock_mhz, "MHz"));
    report.row("warned, of those over 5% above rested", {slow_and_warned, slow}, "", "", "all",
               slow_and_warned == slow);
    report.note("warned, of those under 2% above rested", {near_and_warned, near}, "");
}

void long_bench_row(Report& report, const Stream& stream) {
    const Workload workload = product(8192);
    const evt_bench_stats stats = bench_after_rest({workload, stream, false}, exactly(1500));
    const bool slowed = stats.median_ms > 1.05 * stats.min_ms;
    report.row(workload.name + ": the median of 1,500 samples, against the least",
               {stats.median_ms * 1000, stats.min_ms * 1000}, "µs", warning_names(stats.warnings),
               "drift, if over 5% apart", !slowed || (stats.warnings & EVT_WARNING_DRIFT) != 0);
}

std::vector<Workload> sustained_workloads() {
    return {product(2048), product(4096), product(8192)};
}

std::string serve_throttling(const std::string& request) {
    static const Stream stream;
    if (request == "attach") {
        attach_profiler();
        return "";
    }
    return std::to_string(
        time_long_run_with_profiler_us(sustained_workloads().at(std::stoul(request)), stream));
}

void sustained_rows(Report& report, const Stream& stream) {
    const Worker profiled("throttling");
    std::ignore = profiled.ask("attach");
    evt_bench_options options{};
    options.flags = EVT_BENCH_SUSTAINED;
    const std::vector<Workload> workloads = sustained_workloads();
    for (size_t index = 0; index < workloads.size(); ++index) {
        const auto [stats, wall_ns] = time_with_bench({workloads[index], stream, false}, options);
        const Pair times{stats.median_ms * 1000, std::stod(profiled.ask(std::to_string(index)))};
        const double error = 100 * (times.ours / times.baseline - 1);
        report.row("sustained: " + workloads[index].name, times, "µs",
                   signed_quantity(error, "%") + ", at " + quantity(stats.clock_mhz, "MHz") +
                       ", in " + quantity(per(wall_ns, second), "s") + ' ' +
                       warning_names(stats.warnings),
                   "±2%", std::abs(error) <= 2);
    }
}

void run_throttling(Report& report, const Options& /*options*/) {
    const Stream stream;
    repeated_bench_rows(report, stream);
    long_bench_row(report, stream);
    sustained_rows(report, stream);
}

const Registration throttling_registration(
    {.name = "throttling",
     .summary = "warnings of a falling clock, and sustained times against CUPTI",
     .run = run_throttling,
     .serve = serve_throttling,
     .time_limit_s = 90});

} // namespace
} // namespace bench
