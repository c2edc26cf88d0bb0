// Whether intervals hold from process to process, and how often `noise` fires: the `intervals`
// group.
#include <algorithm>
#include <deque>
#include <sstream>
#include <tuple>

#include "harness/group.hpp"
#include "harness/process.hpp"
#include "timing/methods.hpp"

namespace bench {
namespace {

constexpr size_t processes = 10;
constexpr int benches_each = 3;

struct Reading {
    size_t process = 0;
    double low_us = 0;
    double median_us = 0;
    double high_us = 0;
    uint32_t warnings = 0;
};

std::string serve_intervals(const std::string& request) {
    static const Stream stream;
    const std::vector<Workload> workloads = ranging_workloads();
    if (request == "load") {
        for (const Workload& workload : workloads) workload.launch(stream);
        stream.drain();
        return "";
    }
    const evt_bench_stats stats =
        time_with_bench({workloads.at(std::stoul(request)), stream, false}).stats;
    std::ostringstream reply;
    reply.precision(9);
    reply << stats.median_low_ms * 1000 << ' ' << stats.median_ms * 1000 << ' '
          << stats.median_high_ms * 1000 << ' ' << stats.warnings;
    return reply.str();
}

std::vector<Reading> read_in_each(const std::deque<Worker>& workers, size_t workload) {
    std::vector<Reading> readings;
    for (size_t turn = 0; turn < benches_each * processes; ++turn) {
        Reading& reading = readings.emplace_back(Reading{.process = turn % processes});
        std::istringstream reply(workers[reading.process].ask(std::to_string(workload)));
        reply >> reading.low_us >> reading.median_us >> reading.high_us >> reading.warnings;
        require(!reply.fail(), "a worker's reply is not numbers");
        if (reading.median_us > 100) sleep_ns(50 * millisecond); // or all would be throttled
    }
    return readings;
}

void interval_rows(Report& report, const std::string& name, std::vector<Reading> readings) {
    uint32_t warnings = 0;
    for (const Reading& reading : readings) warnings |= reading.warnings;
    std::erase_if(readings, [](const Reading& reading) { return reading.warnings != 0; });
    report.note(name + ": results with no warning, of all",
                {static_cast<double>(readings.size()), benches_each * processes}, "",
                warning_names(warnings));
    int64_t pairs = 0;
    int64_t disjoint = 0;
    std::vector<double> half_widths;
    std::vector<double> medians;
    for (const Reading& one : readings) {
        half_widths.push_back((one.high_us - one.low_us) / 2);
        medians.push_back(one.median_us);
        for (const Reading& other : readings) {
            if (other.process <= one.process) continue;
            ++pairs;
            if (one.high_us < other.low_us || other.high_us < one.low_us) ++disjoint;
        }
    }
    if (pairs == 0) return;
    report.at_most(name + ": disjoint pairs", {100 * per(disjoint, pairs)}, "%", 5);
    const auto [lowest, highest] = std::ranges::minmax(medians);
    report.row(name + ": median half-width", {median(half_widths)}, "µs",
               "medians " + quantity(lowest) + " to " + quantity(highest, "µs"), "≤ 0.25 µs or 1%",
               median(half_widths) <= std::max(0.25, 0.01 * median(medians)));
}

// As an autotuner does: many kernels, one straight after the other.
void noise_row(Report& report, const Stream& stream, bool cold) {
    std::vector<Workload> candidates;
    for (int size = 256; size <= 4096; size += 256) candidates.push_back(product(size));
    for (uint64_t size = 1; size <= 128; size *= 2) candidates.push_back(add(size));
    int64_t noisy = 0;
    int64_t benches = 0;
    for (int pass = 0; pass < 2; ++pass) {
        for (const Workload& candidate : candidates) {
            const uint32_t warnings = time_with_bench({candidate, stream, cold}).stats.warnings;
            if ((warnings & EVT_WARNING_NOISE) != 0) ++noisy;
            ++benches;
        }
    }
    report.at_most(std::string(cold ? "cold" : "warm") + ": `noise` on 24 candidates, twice each",
                   {100 * per(noisy, benches)}, "%", 10);
}

void run_intervals(Report& report, const Options& /*options*/) {
    const std::vector<Workload> workloads = ranging_workloads();
    {
        std::deque<Worker> workers;
        while (workers.size() < processes) workers.emplace_back("intervals").send("load");
        for (const Worker& worker : workers) std::ignore = worker.receive();
        for (size_t index = 0; index < workloads.size(); ++index) {
            interval_rows(report, workloads[index].name, read_in_each(workers, index));
        }
    }
    const Stream stream;
    for (const bool cold : {false, true}) noise_row(report, stream, cold);
}

const Registration intervals_registration({.name = "intervals",
                                           .summary = "one kernel's interval in ten processes",
                                           .run = run_intervals,
                                           .serve = serve_intervals});

} // namespace
} // namespace bench
