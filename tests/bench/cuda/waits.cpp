// How late a host wait returns and how much CPU it burns, beside the driver's two ways to wait.
#include <algorithm>
#include <random>

#include "cuda/gpu.hpp"
#include "cuda/observer.hpp"
#include "harness/group.hpp"

namespace bench {
namespace {

class Waits {
public:
    template <typename Event>
    void take(const Event& event, const Stream& stream, Observer& observer, int64_t kernel_ns) {
        observer.launch(stream, kernel_ns);
        event.record(stream);
        const int64_t start = now_ns();
        const int64_t cpu_start = thread_cpu_ns();
        event.synchronize();
        const int64_t woke = now_ns();
        cpu_ns_ += thread_cpu_ns() - cpu_start;
        wall_ns_ += now_ns() - start;
        lateness_us_.push_back(observer.lateness_us(woke));
    }
    [[nodiscard]] double lateness_us() const { return median(lateness_us_); }
    [[nodiscard]] double cpu_percent() const { return 100 * per(cpu_ns_, wall_ns_); }

private:
    std::vector<double> lateness_us_;
    int64_t cpu_ns_ = 0;
    int64_t wall_ns_ = 0;
};

struct Comparison {
    Pair lateness_us;
    Pair cpu_percent;
};

// A new stream and event each time, so that the library starts with no history of their waits.
Comparison compare(const std::vector<int64_t>& kernels_ns, unsigned baseline_flags) {
    const Stream stream;
    const OurEvent our_event;
    const RawEvent raw_event(baseline_flags);
    Observer observer;
    Waits ours;
    Waits baseline;
    stream.spin(0);
    stream.drain();
    for (const int64_t kernel_ns : kernels_ns) {
        ours.take(our_event, stream, observer, kernel_ns);
        baseline.take(raw_event, stream, observer, kernel_ns);
    }
    return {{ours.lateness_us(), baseline.lateness_us()},
            {ours.cpu_percent(), baseline.cpu_percent()}};
}

std::vector<int64_t> lengths(size_t count, int64_t shortest_ns, int64_t longest_ns) {
    std::mt19937_64 random(count); // any fixed seed
    std::uniform_int_distribution<int64_t> length(shortest_ns, longest_ns);
    std::vector<int64_t> result(count);
    for (int64_t& ns : result) ns = length(random);
    return result;
}

void short_row(Report& report) {
    const Comparison waits =
        compare(lengths(1000, 5 * microsecond, 40 * microsecond), CU_EVENT_DEFAULT);
    report.difference_at_most("5 to 40 µs: lateness, against the driver's spin", waits.lateness_us,
                              "µs", 1);
}

void equal_rows(Report& report) {
    const Comparison waits =
        compare(lengths(100, 5 * millisecond, 5 * millisecond), CU_EVENT_DEFAULT);
    report.at_most("5 ms, equal: lateness, against the driver's spin", waits.lateness_us, "µs", 5);
    report.at_most("5 ms, equal: CPU", waits.cpu_percent, "%", 10);
}

void varying_rows(Report& report) {
    const Comparison waits =
        compare(lengths(100, 4 * millisecond, 6 * millisecond), CU_EVENT_BLOCKING_SYNC);
    report.ratio_at_most("5 ms ±20%: lateness, against `BLOCKING_SYNC`", waits.lateness_us, "µs",
                         1.0 / 3);
    report.at_most("5 ms ±20%: CPU", waits.cpu_percent, "%", 15);
}

void long_rows(Report& report) {
    const Comparison waits = compare({second}, CU_EVENT_BLOCKING_SYNC);
    report.note("1 s: lateness of one wait, against `BLOCKING_SYNC`", waits.lateness_us, "µs");
    report.at_most("1 s: CPU", waits.cpu_percent, "%", 2);
}

void timeout_rows(Report& report) {
    constexpr int64_t timeout = 10 * millisecond;
    const Stream stream;
    const OurEvent event;
    Gate gate;
    gate.hold(stream);
    event.record(stream);
    double least_us = to_us(second);
    const auto time_out = [&] {
        const int64_t start = now_ns();
        const evt_status status = evt_synchronize_for(event.handle, timeout);
        const double late_us = to_us(now_ns() - start - timeout);
        if (status != EVT_ERROR_TIMEOUT) check(status);
        require(status != EVT_OK, "complete behind a gate");
        least_us = std::min(least_us, late_us);
        return late_us;
    };
    const auto sleep = [&] {
        const int64_t start = now_ns();
        sleep_ns(timeout);
        return to_us(now_ns() - start - timeout);
    };
    const Pair late_us = interleave(30, time_out, sleep);
    gate.open();
    stream.drain();
    report.at_most("10 ms timeout: lateness, against `nanosleep`", late_us, "µs", 200);
    report.row("10 ms timeout: least lateness", {least_us}, "µs", "", "never early", least_us >= 0);
}

// From the launch of a 20 us kernel until the wait returns.
void stream_rows(Report& report) {
    const Stream stream;
    const auto round = [&](const auto& wait) {
        const int64_t start = now_ns();
        stream.spin(20 * microsecond);
        wait();
        return to_us(now_ns() - start);
    };
    for (const int64_t timeout : {int64_t{EVT_FOREVER}, second}) {
        const auto ours = [&] { check(evt_stream_synchronize_for(stream.handle, timeout)); };
        const Pair took = interleave(
            500, [&] { return round(ours); }, [&] { return round([&] { stream.drain(); }); });
        report.note(timeout == second ? "the same with a timeout"
                                      : "a 20 µs kernel and a stream wait, against the driver's",
                    took, "µs", signed_quantity(took.ours - took.baseline, "µs"));
    }
}

void context_row(Report& report) {
    const Stream stream;
    const std::array<OurEvent, 2> pair;
    const auto time_between = [&](const auto& record) {
        record(pair[0]);
        stream.spin(200 * microsecond);
        record(pair[1]);
        pair[1].synchronize();
        return pair[1].us_since(pair[0]);
    };
    const auto on_context = [](const OurEvent& event) {
        check(evt_record_context(event.handle, gpu().context));
    };
    const Pair read = interleave(
        200, [&] { return time_between(on_context); },
        [&] { return time_between([&](const OurEvent& event) { event.record(stream); }); });
    report.note("a 200 µs kernel between records of the context, against of its stream", read, "µs",
                signed_quantity(read.ours - read.baseline, "µs"));
}

void run_waits(Report& report, const Options& /*options*/) {
    gpu();
    report.attempt("short waits", [&] { short_row(report); });
    report.attempt("equal waits", [&] { equal_rows(report); });
    report.attempt("varying waits", [&] { varying_rows(report); });
    report.attempt("a long wait", [&] { long_rows(report); });
    report.attempt("timeouts", [&] { timeout_rows(report); });
    report.attempt("stream waits", [&] { stream_rows(report); });
    report.attempt("a whole context", [&] { context_row(report); });
}

const Registration waits_registration({.name = "waits",
                                       .summary = "host waits, against `cuEventSynchronize`",
                                       .run = run_waits});

} // namespace
} // namespace bench
