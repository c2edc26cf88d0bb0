// evt_timestamp_ns against host brackets, in a young process and in an old one.
#include <cmath>
#include <memory>
#include <sstream>
#include <tuple>

#include "cuda/gpu.hpp"
#include "harness/group.hpp"
#include "harness/process.hpp"

namespace bench {
namespace {

// An event, and two readings of the host's clock between which it completed.
struct Bracket {
    std::unique_ptr<OurEvent> event = std::make_unique<OurEvent>();
    int64_t before_ns = 0;
    int64_t width_ns = INT64_MAX;
};

Bracket take_bracket(const Stream& stream) {
    Bracket bracket;
    bracket.before_ns = now_ns();
    bracket.event->record(stream);
    while (!bracket.event->complete()) {
        require(now_ns() - bracket.before_ns < 10 * second, "a record did not complete");
    }
    bracket.width_ns = now_ns() - bracket.before_ns;
    return bracket;
}

// Tries for longer where the brackets are wide, as when another process is using the GPU.
Bracket tightest_bracket(const Stream& stream) {
    const int64_t deadline = now_ns() + (2 * second);
    Bracket best;
    for (int tries = 0; tries < 200 || (best.width_ns > 8 * microsecond && now_ns() < deadline);
         ++tries) {
        Bracket bracket = take_bracket(stream);
        if (bracket.width_ns < best.width_ns) best = std::move(bracket);
    }
    return best;
}

// The timestamp's distance from the bracket's middle, and half the bracket's width.
std::string read_error_us(const Bracket& bracket) {
    int64_t stamp_ns = 0;
    check(evt_timestamp_ns(bracket.event->handle, &stamp_ns));
    const int64_t half_ns = bracket.width_ns / 2;
    return std::to_string(to_us(stamp_ns - bracket.before_ns - half_ns)) + ' ' +
           std::to_string(to_us(half_ns));
}

// Of 100 timestamps, how many lie outside their brackets, and by how much at worst.
std::string count_strays(const Stream& stream) {
    int strays = 0;
    int64_t worst_ns = 0;
    for (int tries = 0; tries < 100; ++tries) {
        const Bracket bracket = take_bracket(stream);
        int64_t stamp_ns = 0;
        check(evt_timestamp_ns(bracket.event->handle, &stamp_ns));
        const int64_t outside_ns =
            std::max(bracket.before_ns - stamp_ns, stamp_ns - bracket.before_ns - bracket.width_ns);
        strays += outside_ns > 0 ? 1 : 0;
        worst_ns = std::max(worst_ns, outside_ns);
        sleep_ns(20 * millisecond);
    }
    return std::to_string(strays) + ' ' + std::to_string(to_us(worst_ns));
}

std::string serve_clock(const std::string& request) {
    static const Stream stream;
    static Bracket kept;
    if (request == "keep") {
        kept = tightest_bracket(stream);
        return "";
    }
    if (request == "hog") {
        for (int kernel = 0; kernel < 400; ++kernel) stream.spin(10 * millisecond);
        return "";
    }
    if (request == "count strays") return count_strays(stream);
    if (request == "read kept") return read_error_us(kept);
    return read_error_us(tightest_bracket(stream));
}

void error_row(Report& report, const std::string& name, const Worker& worker, const char* request,
               bool has_target) {
    report.attempt(name, [&] {
        double error_us = 0;
        double half_us = 0;
        std::istringstream(worker.ask(request)) >> error_us >> half_us;
        const std::string bracket = "bracket ±" + quantity(half_us, "µs");
        if (has_target) {
            report.row(name, {error_us}, "µs", bracket, "±10 µs", std::abs(error_us) <= 10);
        } else {
            report.note(name, {error_us}, "µs", bracket);
        }
    });
}

void run_clock(Report& report, const Options& options) {
    const Worker early("clock");
    const Worker late("clock");
    std::ignore = late.ask("keep");
    error_row(report, "a new event, at the start", early, "read new", true);
    std::ignore = early.ask("keep");

    sleep_ns(options.clock_wait_s * second);

    const std::string wait = std::to_string(options.clock_wait_s) + " s";
    const std::string old_event = "an event first read " + wait + " later";
    error_row(report, old_event, early, "read kept", false);
    error_row(report, "a new event, after " + wait, early, "read new", true);
    error_row(report, old_event + ", as the process's first timestamp", late, "read kept", false);
}

void run_shared(Report& report, const Options& /*options*/) {
    const Worker hog("clock");
    const Worker reader("clock");
    std::ignore = reader.ask("keep");
    std::ignore = hog.ask("hog");
    double strays = 0;
    double worst_us = 0;
    std::istringstream(reader.ask("count strays")) >> strays >> worst_us;
    report.note("timestamps outside the host's bracket, of 100", {strays}, "");
    report.at_most("the furthest outside", {worst_us}, "µs", 10);
}

const Registration shared_registration({.name = "clock-shared",
                                        .summary = "the same while another process fills the GPU",
                                        .run = run_shared});

const Registration clock_registration(
    {.name = "clock",
     .summary = "`evt_timestamp_ns`, from the middle of a host bracket",
     .run = run_clock,
     .serve = serve_clock,
     .slow = true});

} // namespace
} // namespace bench
