// What a zone costs in CPU time, and that a long trace's memory stays flat.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "cuda/gpu.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

class Trace : Pinned {
public:
    Trace() { check(evt_trace_create(nullptr, &handle_)); }
    ~Trace() { evt_trace_destroy(handle_); }

    void add_zone(const Stream& stream) {
        uint64_t zone = 0;
        check(evt_trace_begin(handle_, stream.handle, names[added_++ % names.size()], &zone));
        check(evt_trace_end(handle_, zone));
    }

    // Until the trace has done all its work on the zones so far.
    void settle() const {
        const int64_t deadline = now_ns() + (10 * second);
        for (;;) {
            evt_trace_counts counts{};
            counts.size = sizeof counts;
            check(evt_trace_count(handle_, &counts));
            if (counts.pending == 0) return;
            require(now_ns() < deadline, "zones are still pending after 10 s");
            sleep_ns(millisecond);
        }
    }

    [[nodiscard]] evt_trace handle() const { return handle_; }
    [[nodiscard]] uint64_t added() const { return added_; }

    void report_count(Report& report) const {
        std::array<evt_zone_stats, names.size()> rows{};
        size_t count = 0;
        check(evt_trace_summary(handle_, rows.data(), sizeof rows[0], rows.size(), &count));
        uint64_t summarised = 0;
        for (size_t row = 0; row < count; ++row) summarised += rows[row].count;
        report.row("zones in the summary, against those made",
                   {static_cast<double>(summarised), static_cast<double>(added_)}, "", "", "all",
                   summarised == added_);
    }

private:
    static constexpr std::array names{"embed", "attention", "feed forward", "all-reduce"};

    evt_trace handle_ = nullptr;
    uint64_t added_ = 0;
};

constexpr int zones_per_batch = 128; // a quarter of the launch queue, so that no record blocks
constexpr int batches_per_round = 128;

using Streams = std::vector<Stream>;

// The process's CPU time per zone, less what this thread spins away while a batch drains.
template <typename AddZone, typename Finish>
double cpu_ns_per_zone(const Streams& streams, const AddZone& add_zone, const Finish& finish) {
    int64_t draining = 0;
    size_t turn = 0;
    const int64_t start = process_cpu_ns();
    for (int batch = 0; batch < batches_per_round; ++batch) {
        for (int zone = 0; zone < zones_per_batch; ++zone) {
            add_zone(zone, streams[turn++ % streams.size()]);
        }
        const int64_t drain_start = thread_cpu_ns();
        check(raw.cuCtxSynchronize());
        draining += thread_cpu_ns() - drain_start;
    }
    finish();
    return per(process_cpu_ns() - start - draining, int64_t{batches_per_round} * zones_per_batch);
}

void plain_zone_row(Report& report, Trace& trace, size_t stream_count) {
    const Streams streams(stream_count);
    const std::array<RawEvent, zones_per_batch> begins;
    const std::array<RawEvent, zones_per_batch> ends;
    const auto our_zone = [&](int /*zone*/, const Stream& stream) { trace.add_zone(stream); };
    const auto raw_zone = [&](int zone, const Stream& stream) {
        begins[zone].record(stream);
        ends[zone].record(stream);
    };
    const Pair cost = interleave(
        7, [&] { return cpu_ns_per_zone(streams, our_zone, [&] { trace.settle(); }); },
        [&] { return cpu_ns_per_zone(streams, raw_zone, [] {}); });
    report.ratio_at_most(
        "a zone, CPU time of all threads; streams: " + std::to_string(stream_count), cost, "ns",
        1.5);
}

void switched_off_row(Report& report) {
    constexpr int zones = 2'000'000;
    const Stream stream;
    Trace trace;
    check(evt_trace_set_enabled(trace.handle(), 0));
    const int64_t start = thread_cpu_ns();
    for (int zone = 0; zone < zones; ++zone) trace.add_zone(stream);
    report.at_most("a zone while the trace is off", {per(thread_cpu_ns() - start, zones)}, "ns",
                   25);
}

void run_cost(Report& report, const Options& /*options*/) {
    Trace trace;
    for (const size_t streams : {1, 100, 1000}) plain_zone_row(report, trace, streams);
    trace.report_count(report);
    switched_off_row(report);
}

// A process of its own, since only the first zones come before the device's clock has been read.
void run_busy(Report& report, const Options& /*options*/) {
    const Streams streams(8);
    for (const Stream& stream : streams) stream.spin(100 * millisecond);
    Trace trace;
    for (int round = 0; round < 299; ++round) {
        for (const Stream& stream : streams) {
            uint64_t zone = 0;
            check(evt_trace_begin(trace.handle(), stream.handle, "spin", &zone));
            stream.spin(millisecond);
            check(evt_trace_end(trace.handle(), zone));
        }
    }
    const std::string path = std::filesystem::temp_directory_path() /
                             ("gpuevent-busy-" + std::to_string(getpid()) + ".json");
    check(evt_trace_write(trace.handle(), path.c_str(), 30 * second));
    double written = 0;
    double uncertainty_ns = 0;
    const std::string key = "\"clock_uncertainty_ns\":";
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(R"({"ph":"X")")) ++written;
        const size_t at = line.find(key);
        if (at != std::string::npos) uncertainty_ns = std::stod(line.substr(at + key.size()));
    }
    std::filesystem::remove(path);
    report.row("zones in the file, against those made", {written, 8 * 299}, "", "", "all",
               written == 8 * 299);
    report.note("the uncertainty that the file gives", {uncertainty_ns / microsecond}, "µs");
}

void run_trace_memory(Report& report, const Options& /*options*/) {
    const Stream stream;
    Trace trace;
    const auto resident_mib_after = [&](uint64_t zones) {
        while (trace.added() < zones) trace.add_zone(stream);
        trace.settle();
        return per(resident_bytes(), 1 << 20);
    };
    const double first = resident_mib_after(1'000'000);
    const double last = resident_mib_after(10'000'000);
    report.difference_at_most("resident memory after 10 million zones, against 1 million",
                              {last, first}, "MiB", 1);
    trace.report_count(report);
}

const Registration cost_registration({.name = "trace",
                                      .summary = "a zone, against two raw timed records",
                                      .run = run_cost});

const Registration busy_registration({.name = "trace-busy",
                                      .summary = "eight busy streams from the first zone on",
                                      .run = run_busy});

const Registration trace_memory_registration({.name = "trace-memory",
                                              .summary = "ten million zones without a pause",
                                              .run = run_trace_memory,
                                              .slow = true,
                                              .time_limit_s = 120});

} // namespace
} // namespace bench
