// The bench's medians against CUPTI's: the `timing`, `residue` and `transfers` groups.
#include <algorithm>
#include <cmath>

#include "harness/group.hpp"
#include "timing/comparison.hpp"
#include "timing/methods.hpp"

namespace bench {
namespace {

constexpr int rounds = 15;

std::string label(const Times& times) { return (times.cold ? "cold: " : "warm: ") + times.name; }

double error_us(const Times& times) { return times.ours_us - times.profiler_us; }

bool within(const Times& times, double limit_us) {
    return std::abs(error_us(times)) <= std::max(limit_us, 0.01 * times.profiler_us);
}

void error_rows(Report& report, const std::vector<Times>& all, double limit_us,
                const char* target) {
    for (const Times& times : all) {
        report.row(label(times), {times.ours_us, times.profiler_us}, "µs",
                   signed_quantity(error_us(times), "µs"), target, within(times, limit_us));
    }
}

void cold_count_rows(Report& report, const std::vector<Times>& cold) {
    double close = 0;
    double under_a_microsecond = 0;
    for (const Times& times : cold) {
        if (within(times, 0.3)) ++close;
        if (std::abs(error_us(times)) <= 1) ++under_a_microsecond;
    }
    const auto total = static_cast<double>(cold.size());
    report.row("cold: kernels within 0.3 µs or 1%, of all", {close, total}, "", "", "most",
               close > total / 2);
    report.note("cold: kernels within 1 µs whatever their length, of all",
                {under_a_microsecond, total}, "");
}

void time_to_result_row(Report& report, const char* name, const std::vector<Times>& all) {
    double slowest_ms = no_baseline;
    for (const Times& times : all) {
        if (times.profiler_us < 100) slowest_ms = std::fmax(slowest_ms, times.wall_ms);
    }
    report.at_most(name, {slowest_ms}, "ms", 25);
}

void print_details(const std::vector<Times>& warm, const std::vector<Times>& cold) {
    print_table_head({"Details, µs", "Plain pair", "Gated pair", "Raw", "Offset",
                      "CUPTI between records", "Range of rounds: ours, CUPTI", "Samples", "ms",
                      "Warnings", "Launches"});
    for (const std::vector<Times>* all : {&warm, &cold}) {
        for (const Times& times : *all) {
            print_table_row(
                {label(times), quantity(times.plain_us), quantity(times.gated_us),
                 quantity(times.raw_us), quantity(times.offset_us),
                 quantity(times.fenced_profiler_us),
                 quantity(times.ours_range_us) + ", " + quantity(times.profiler_range_us),
                 quantity(times.samples), quantity(times.wall_ms), warning_names(times.warnings),
                 times.cold ? "" : times.launches});
        }
    }
}

void run_timing(Report& report, const Options& /*options*/) {
    const Comparison comparison("timing", typical_workloads());
    const std::vector<Times> warm = comparison.measure(report, false, rounds);
    error_rows(report, warm, 0.2, "±0.2 µs or 1%");
    const std::vector<Times> cold = comparison.measure(report, true, rounds);
    error_rows(report, cold, 1, "±1 µs or 1%");
    cold_count_rows(report, cold);
    time_to_result_row(report, "warm: time to a result, slowest kernel under 100 µs", warm);
    time_to_result_row(report, "cold: time to a result, slowest kernel under 100 µs", cold);
    print_details(warm, cold);
}

void run_residue(Report& report, const Options& /*options*/) {
    const Comparison comparison("residue", synthetic_workloads());
    const std::vector<Times> warm = comparison.measure(report, false, rounds);
    const std::vector<Times> cold = comparison.measure(report, true, rounds);
    for (const std::vector<Times>* all : {&warm, &cold}) {
        for (const Times& times : *all) {
            report.note(label(times), {times.ours_us, times.profiler_us}, "µs",
                        signed_quantity(error_us(times), "µs"));
        }
    }
    print_details(warm, cold);
}

void pinned_cache_row(Report& report) {
    const Stream stream;
    const auto cold_us = [&](bool pinning) {
        return time_with_bench({read_through(pinning), stream, true}).stats.median_ms * 1000;
    };
    const double plain_us = cold_us(false);
    report.ratio_at_least("cold: loads that evict last, against plain ones",
                          {cold_us(true), plain_us}, "µs", 0.95);
}

void run_transfers(Report& report, const Options& /*options*/) {
    const std::vector<Times> warm =
        Comparison("transfers", transfer_workloads()).measure(report, false, 5);
    for (const Times& times : warm) {
        report.row(label(times), {times.ours_us, times.profiler_us}, "µs",
                   signed_quantity(error_us(times), "µs"), "not short by 0.3 µs or 2%",
                   -error_us(times) <= std::max(0.3, 0.02 * times.profiler_us));
    }
    pinned_cache_row(report);
    print_details(warm, {});
}

std::string serve_transfers(const std::string& request) {
    return serve_comparison(transfer_workloads(), request);
}

std::string serve_timing(const std::string& request) {
    return serve_comparison(typical_workloads(), request);
}

std::string serve_residue(const std::string& request) {
    return serve_comparison(synthetic_workloads(), request);
}

const Registration timing_registration({.name = "timing",
                                        .summary = "the bench's median, against CUPTI",
                                        .run = run_timing,
                                        .serve = serve_timing,
                                        .time_limit_s = 90});

const Registration residue_registration(
    {.name = "residue",
     .summary = "which property of a kernel the calibration misses, against CUPTI",
     .run = run_residue,
     .serve = serve_residue});

const Registration transfers_registration({.name = "transfers",
                                           .summary = "copies, memsets and pinned cache lines",
                                           .run = run_transfers,
                                           .serve = serve_transfers});

} // namespace
} // namespace bench
