// gpuevent.hpp: the stopwatch, benches and traces.
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "helpers.hpp"
#include "support/gate_check.hpp"
#include "support/steady_clock.hpp"

using namespace cpp_test;
using namespace gpuevent;
using namespace std::chrono_literals;

static_assert(is_move_only<Stopwatch> && is_move_only<Bench> && is_move_only<Trace> &&
              is_move_only<Zone>);

namespace {

// On CUDA the raw stream, which the object under test must then keep wrapped.
StreamRef rawest(const Stream& stream) {
    return test::on_cuda() ? StreamRef(stream.get()) : StreamRef(stream);
}

BenchOptions exactly(uint32_t samples) {
    BenchOptions options;
    options.warmup_runs = 2;
    options.min_samples = samples;
    options.max_samples = samples;
    return options;
}

void await_finished(const Trace& trace, uint64_t zones) {
    REQUIRE(test::eventually([&] { return trace.counts().finished == zones; }));
}

} // namespace

TEST_CASE_METHOD(OnDevice, "C++: a stopwatch runs until it is stopped", "[cpp]") {
    Stopwatch stopwatch(rawest(stream));
    stream.delay(2ms);
    const double lap = stopwatch.elapsed().count();
    CHECK(lap >= 1.95);

    stream.delay(2ms);
    stopwatch.stop();
    const double total = stopwatch.elapsed().count();
    CHECK(total >= lap + 1.95);
    stream.delay(1ms);
    stopwatch.stop();
    CHECK(stopwatch.elapsed().count() == total);

    KernelTimer moved = std::move(stopwatch);
    CHECK_THROWS_STATUS(stopwatch.start(), EVT_ERROR_INVALID_HANDLE);
    const auto restarted = std::chrono::steady_clock::now();
    moved.start();
    const double since_restart = moved.elapsedMilliseconds();
    CHECK(since_restart <= Milliseconds(std::chrono::steady_clock::now() - restarted).count() + 1);
}

TEST_CASE_METHOD(OnDevice, "C++: bench times a function", "[cpp]") {
    int runs = 0;
    const auto work = [&] {
        runs++;
        stream.delay(200us);
    };
    BenchOptions options = exactly(5);
    options.gate = false; // a gate that opens would have samples taken again
    const BenchStats stats = bench(work, rawest(stream), options);
    CHECK(runs == 7);
    CHECK(stats.count == 5);
    CHECK(stats.median().count() >= 0.195);
    CHECK((!stats.gated() && !stats.calibrated() && !stats.flushed()));
}

TEST_CASE_METHOD(OnDevice, "C++: bench options choose the corrections", "[cpp]") {
    test::needs_cuda();
    const test::SteadyClock steady_clock;
    const auto work = [&] { stream.delay(10us); };
    const auto applied_with = [&](const BenchOptions& options) {
        const test::GateCheck gate;
        const BenchStats stats = bench(work, stream, options);
        gate.require_held(stats);
        return std::string(stats.gated() ? "G" : "") + (stats.calibrated() ? "C" : "") +
               (stats.flushed() ? "F" : "");
    };
    CHECK(applied_with({}) == "GC");
    CHECK(applied_with({.cold = true}) == "GCF");
    CHECK(applied_with({.flush_by_writing = true}) == "GCF");
    CHECK(applied_with({.calibrate = false}) == "G");
}

TEST_CASE_METHOD(OnDevice, "C++: a bench finds work on a stream that it inspects", "[cpp][bench]") {
    test::needs_cuda();
    const test::SteadyClock quick_host(500);
    const Stream side;
    const Bench bench(stream, exactly(10));
    while (bench.next()) {
        bench.inspect(side);
        side.delay(100us);
        bench.inspect(side);
    }
    CHECK((bench.result().warnings & EVT_WARNING_OTHER_STREAMS) != 0);
}

TEST_CASE_METHOD(OnDevice, "C++: compare gives a verdict on the candidate", "[cpp]") {
    const auto slow = [&] { stream.delay(20ms); };
    const auto quick = [&] { stream.delay(200us); };
    const Comparison found = compare(slow, quick, stream, {.max_time = 20s});
    CHECK(found.outcome() == Verdict::faster);
    CHECK(found.baseline() >= 19ms);
    CHECK(found.candidate() < found.baseline());

    std::string order;
    const auto note = [&](char letter) { return [&order, letter] { order += letter; }; };
    CHECK(compare(note('a'), note('b'), stream, exactly(1), note('s')).rounds == 1);
    CHECK_THAT(order, Catch::Matchers::Matches("(sasb|sbsa){3}"));
    CHECK_THROWS_WITH(compare(slow, quick, stream, {.margin = 2}),
                      Catch::Matchers::Matches(".*margin.*"));
}

TEST_CASE_METHOD(OnDevice, "C++: a sustained bench says when its load was too short", "[cpp]") {
    BenchOptions options = exactly(3);
    options.sustained = true;
    CHECK((bench([&] { stream.delay(10us); }, stream, options).warnings & EVT_WARNING_DRIFT) != 0);
}

TEST_CASE_METHOD(OnDevice, "C++: a bench's setup is not timed", "[cpp]") {
    std::string order;
    const auto work = [&] {
        order += 'w';
        stream.delay(100us);
    };
    const auto setup = [&] {
        order += 's';
        stream.delay(40ms);
    };
    const BenchStats stats = bench(work, stream, exactly(3), setup);
    CHECK(order.substr(0, 10) == "swswswswsw");
    CHECK(stats.min_ms >= 0.095);
    CHECK(stats.min_ms < 40);
}

TEST_CASE_METHOD(OnDevice, "C++: a bench's limits are kept", "[cpp]") {
    BenchOptions no_time;
    no_time.max_time = 0s;
    const BenchStats stats = bench([&] { stream.delay(10us); }, stream, no_time);
    CHECK(stats.count == 1);
    CHECK(stats.stop_reason == EVT_STOP_TIME_LIMIT);

    BenchOptions impatient;
    impatient.timeout = 1ms;
    CHECK_THROWS_STATUS(bench([&] { stream.delay(100ms); }, stream, impatient), EVT_ERROR_TIMEOUT);
    stream.synchronize();
}

TEST_CASE_METHOD(OnDevice, "C++: an exception from benched work leaves the stream free", "[cpp]") {
    int runs = 0;
    const auto work = [&] {
        stream.delay(10us);
        if (++runs == 4) throw std::domain_error("from the work");
    };
    CHECK_THROWS_AS(bench(work, stream, exactly(5)), std::domain_error);
    CHECK(stream.synchronize_for(patience));
}

TEST_CASE_METHOD(OnDevice, "C++: a Bench is a loop, and keeps its samples", "[cpp]") {
    Bench first(rawest(stream), exactly(3));
    CHECK(first.samples().empty());
    CHECK_THROWS_STATUS(first.result(), EVT_ERROR_NOT_READY);

    const Bench second = std::move(first);
    CHECK_THROWS_STATUS(first.next(), EVT_ERROR_INVALID_HANDLE);
    while (second.next()) stream.delay(100us);
    const auto samples = second.samples();
    REQUIRE(samples.size() == 3);
    for (const Milliseconds sample : samples) {
        CHECK(sample.count() >= second.result().min_ms);
        CHECK(sample.count() <= second.result().max_ms);
    }
}

TEST_CASE_METHOD(OnDevice, "C++: a zone ends once, however it is left", "[cpp]") {
    const Trace trace;
    CHECK(trace.summary().empty());
    try {
        const Zone zone = trace.zone("thrown", rawest(stream));
        stream.delay(1ms);
        throw std::domain_error("from the zone");
    } catch (const std::domain_error&) {
        CHECK(trace.counts().open == 0);
    }

    Zone zone = trace.zone(std::string("replaced"), stream);
    Zone other = trace.zone(std::string_view("ended early").substr(0, 5), rawest(stream));
    zone = std::move(other);
    CHECK(other.id() == 0);
    CHECK(trace.counts().open == 1);
    zone.end();
    zone.end();

    await_finished(trace, 3);
    const auto rows = trace.summary();
    REQUIRE(rows.size() == 3);
    CHECK(std::string(rows[0].name) + " " + rows[1].name + " " + rows[2].name ==
          "thrown replaced ended");
    CHECK(rows[0].total_ms >= 0.97);
    CHECK(trace.counts().dropped == 0);
}

TEST_CASE_METHOD(OnDevice, "C++: a trace is read from a cursor", "[cpp]") {
    const Trace trace(TraceOptions{.history_zones = 150});
    stream.set_name("track");
    for (int i = 0; i < 160; i++) trace.zone("step", stream).end();
    await_finished(trace, 160);

    uint64_t cursor = 0;
    CHECK(trace.read(cursor, 0).empty());
    CHECK(trace.read(cursor, 70).size() == 70);
    const auto rest = trace.read(cursor);
    REQUIRE(rest.size() == 80);
    CHECK(std::string(rest.back().stream_name) == "track");
    CHECK(cursor == 160);
    CHECK(trace.read(cursor).empty());
}

TEST_CASE_METHOD(OnDevice, "C++: a trace is written with its label", "[cpp]") {
    const Trace trace(TraceOptions{.label = "my label"});
    trace.zone("my zone", stream).end();
    std::string path = "/tmp/gpuevent-cpp-XXXXXX";
    close(mkstemp(path.data()));

    CHECK_THROWS_STATUS(trace.write(path + "/below-a-file"), EVT_ERROR_IO);
    CHECK_THROWS_STATUS(trace.write(path + '\0' + ".json"), EVT_ERROR_INVALID_ARGUMENT);
    trace.write(path);
    std::ifstream file(path);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    std::remove(path.c_str());
    CHECK(text.find("my label") != std::string::npos);
    CHECK(text.find("my zone") != std::string::npos);
}

TEST_CASE("A C++ trace has tags, unfinished zones, a switch and a summary to reset", "[cpp]") {
    const gpuevent::Stream stream;
    const gpuevent::Trace trace;
    {
        const gpuevent::Zone zone = trace.zone("tagged", stream, {7, true});
        stream.synchronize();
        const auto unfinished = trace.unfinished();
        REQUIRE(unfinished.size() == 1);
        CHECK((unfinished[0].tag == 7 && unfinished[0].state == EVT_PROGRESS_RUNNING));
    }
    trace.set_enabled(false);
    trace.zone("ignored", stream).end();
    stream.synchronize();
    CHECK(trace.summary().size() == 1);
    trace.reset_summary();
    CHECK(trace.summary().empty());

    gpuevent::TraceOptions options;
    options.stall = std::chrono::seconds(1);
    options.dump_path = "no such folder/stall.json";
    CHECK_THROWS_AS(gpuevent::Trace(options), gpuevent::Error);
}

TEST_CASE("A C++ trace is attached to, described and reported", "[cpp]") {
    const gpuevent::Stream stream;
    const gpuevent::Trace own(gpuevent::TraceOptions{"attached to"});
    for (const char* name : {"layer 0", "layer 1"}) own.zone(name, stream).end();
    stream.synchronize();
    CHECK_THAT(own.report(), ContainsSubstring("  layer *\n") && EndsWith("queued.\n"));

    gpuevent::Trace attached = gpuevent::Trace::attach(getpid());
    for (size_t index = 1; std::string_view(attached.info().label) != "attached to"; ++index) {
        attached = gpuevent::Trace::attach(getpid(), index);
    }
    CHECK((attached.info().pid == getpid() && attached.summary().size() == 2));
    CHECK_THROWS_AS(attached.reset_summary(), gpuevent::Error);
    CHECK_THROWS_AS(gpuevent::Trace::attach(-1), gpuevent::Error);
}
