// Which zone a trace points at after a hang or a fault, and on a busy device.
#include "support/process.hpp"
#include "support/threads.hpp"
#include "tracing_graphs.hpp"

using namespace test;
using namespace test::cuda;

namespace {

struct Layers : TracingGraphs, TemporaryFolder {
    explicit Layers(uint32_t flags, int64_t stall_ns = 0) {
        const evt_trace_options options = dumping(stall_ns, flags);
        trace = make_trace(&options);
    }

    // The third is the bad one.
    void queue(const std::function<void()>& bad) {
        for (const char* name : {"one", "two", "three", "four"}) {
            const uint64_t zone = begin(name, stream);
            name == std::string("three") ? bad() : kernels.spin(raw_stream, 1 * ms);
            REQUIRE_OK(evt_trace_end(trace, zone));
        }
    }

    void queue_with_fault() {
        queue([&] {
            // A real fault looks like a running kernel for a while, and the test driver's does not.
            if (on_test_driver()) kernels.spin(raw_stream, 200 * ms);
            kernels.fault(raw_stream);
        });
    }

    void fault_outside_graphs() {
        spin_in_zone("warm-up", 0); // it may load a kernel, which would wait for the gate
        settle();
        Gate gate(stream);
        queue_with_fault();
        gate.open();
    }

    [[nodiscard]] std::string dump() const {
        REQUIRE(eventually([&] { return std::filesystem::exists(path); }));
        return contents(path);
    }
};

bool mentions(const std::string& text, const char* part) {
    return text.find(part) != std::string::npos;
}

} // namespace

TEST_CASE("A fault in a graph is pinned on its zone, and dumped", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(0);
    const auto graph = layers.capture([&] { layers.queue_with_fault(); });
    graph->launch(layers.raw_stream);
    const std::string dump = layers.dump();
    CHECK(mentions(dump, R"("dump_reason":"fault")"));
    CHECK(mentions(dump, R"("ph":"B","cat":"gpu","name":"three")"));
    CHECK(layers.unfinished_text() == "three:running four:queued");
    CHECK(layers.counts().finished == 2);
}

TEST_CASE("A replay that never finishes takes nothing from its zone's self time", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(0);
    const auto capture_step = [&](const std::function<void()>& last) {
        return layers.capture([&] {
            const uint64_t step = layers.begin("step", layers.stream);
            layers.spin_in_zone("layer", 1 * ms);
            last();
            REQUIRE_OK(evt_trace_end(layers.trace, step));
        });
    };
    const auto good = capture_step([&] { layers.kernels.spin(layers.raw_stream, 2 * ms); });
    const auto bad = capture_step([&] { layers.kernels.fault(layers.raw_stream); });
    layers.replay(*good, 2);
    const std::vector<evt_zone_stats> before = layers.summary();
    CHECK(before.at(0).self_ms == Approx(before[0].total_ms - before.at(1).total_ms));
    bad->launch(layers.raw_stream);
    REQUIRE(eventually([&] { return layers.summary().at(1).count == 3; }));
    CHECK(layers.summary()[0].self_ms == before[0].self_ms);
}

TEST_CASE("Zones that survive faults are exact on a plain stream", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(EVT_TRACE_SURVIVE_FAULTS);
    layers.fault_outside_graphs();
    CHECK(mentions(layers.dump(), R"("ph":"B","cat":"gpu","name":"three")"));
    CHECK(layers.unfinished_text() == "three:running four:queued");
    CHECK(layers.summary().at(2).median_ms == Approx(1).epsilon(0.05));
    // The counts and the file each have every zone once.
    const evt_trace_counts counts = layers.counts();
    CHECK((counts.finished == 3 && counts.dropped == 2 && counts.open + counts.pending == 0));
    REQUIRE_OK(evt_trace_write(layers.trace, layers.path.c_str(), 0));
    CHECK(mentions(layers.dump(),
                   R"("dropped_zones":0,"overwritten_zones":0,"unfinished_zones":2,)"));
}

// Which of the two it is depends on when the trace's thread had a CPU. The unit tests have the
// rule.
TEST_CASE("A fault on a plain stream is located, or its zone is a candidate", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(0);
    layers.begin("step", layers.stream);
    layers.fault_outside_graphs();
    const std::string dump = layers.dump();
    const std::string unfinished = layers.unfinished_text();
    CAPTURE(unfinished);
    if (mentions(dump, R"("ph":"B")")) {
        CHECK(unfinished == "step:running three:running four:queued");
    } else {
        CHECK((unfinished.starts_with("step:unknown") &&
               unfinished.ends_with("three:unknown four:unknown")));
    }
    CHECK((layers.info().fault == EVT_ERROR_DEVICE_FAULT && layers.counts().dumps == 1));
}

TEST_CASE("A query that is held up until after a fault blames no zone that ended meanwhile",
          "[cuda][trace]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    Layers layers(0);
    layers.spin_in_zone("warm-up", 0);
    layers.settle();
    layers.spin_in_zone("innocent", 200 * ms);
    const uint64_t zone = layers.begin("culprit", layers.stream);
    layers.kernels.spin(layers.raw_stream, 50 * ms);
    layers.kernels.fault(layers.raw_stream);
    REQUIRE_OK(evt_trace_end(layers.trace, zone));
    sleep_ns(50 * ms);
    FAKE(hold_up_call)("cuEventQuery", 300);
    CHECK(mentions(layers.dump(), R"("dump_reason":"fault")"));
    const std::string unfinished = layers.unfinished_text();
    CAPTURE(unfinished);
    CHECK((mentions(unfinished, "culprit:unknown") || unfinished == "culprit:running"));
}

TEST_CASE("A fault after a stall has a dump too, before a zone's call reports it",
          "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(0, 20 * ms);
    const uint64_t step = layers.begin("step", layers.stream);
    CHECK(mentions(layers.dump(), R"("dump_reason":"stall")"));
    layers.kernels.fault(layers.raw_stream);
    CHECK_STATUS(evt_stream_synchronize(layers.stream), EVT_ERROR_DEVICE_FAULT);
    CHECK_STATUS(evt_trace_end(layers.trace, step), EVT_ERROR_DEVICE_FAULT);
    CHECK(mentions(contents(layers.path), R"("dump_reason":"fault")"));
    CHECK(layers.unfinished_text() == "step:running");
}

TEST_CASE("A zone that a fault has cut short does not stall later", "[cuda][trace]") {
    needs_test_driver(); // a real fault looks like a running kernel first, which may well stall
    if (!in_fresh_process()) return;
    Layers layers(0, 100 * ms);
    const auto graph = layers.capture([&] {
        const uint64_t zone = layers.begin("culprit", layers.stream);
        layers.kernels.fault(layers.raw_stream);
        REQUIRE_OK(evt_trace_end(layers.trace, zone));
    });
    graph->launch(layers.raw_stream);
    REQUIRE(eventually([&] { return layers.info().fault == EVT_ERROR_DEVICE_FAULT; }));
    const uint32_t dumps = layers.counts().dumps;
    sleep_ns(150 * ms);
    CHECK(layers.counts().dumps == dumps);
    CHECK(mentions(layers.dump(), R"("dump_reason":"fault")"));
}

TEST_CASE("A dump has a replay's zones, in order and whole, though the clock cannot be read",
          "[cuda][trace]") {
    needs_test_driver();
    if (!in_fresh_process()) return;
    Layers layers(0, 1 * ms);
    const auto graph = layers.capture([&] {
        for (const char* name : {"one", "two"}) layers.spin_in_zone(name, 1 * ms);
    });
    const Current current(layers.raw_context);
    CUdeviceptr memory = 0;
    REQUIRE_CU(api().cuMemAlloc(&memory, 1));
    const Stream other = make_stream(layers.context);
    Gate holds_driver(other);
    Gate holds_replay(layers.stream);
    graph->launch(layers.raw_stream);
    layers.begin("stuck", layers.stream);
    // No anchor can be taken while this waits for the other stream.
    const BlockedCall freeing([&] {
        const Current also_here(layers.raw_context);
        CHECK_CU(api().cuMemFree(memory));
        return EVT_OK;
    });
    holds_replay.open();
    CHECK(mentions(layers.dump(), R"("ph":"X","cat":"gpu","name":"two")"));
    const std::vector<evt_zone> zones = layers.history();
    holds_driver.open();
    REQUIRE(zones.size() == 2);
    for (const evt_zone& zone : zones) {
        CHECK(static_cast<double>(zone.end_ns - zone.begin_ns) / ms == Approx(1).epsilon(0.05));
    }
    CHECK(zones[0].end_ns <= zones[1].begin_ns);
}

TEST_CASE("A zone whose own end meets the fault is never taken for queued", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    TracingGraphs tracing;
    tracing.spin_in_zone("innocent", 30 * ms);
    REQUIRE(eventually([&] { return tracing.unfinished_text() != "innocent:queued"; }));
    const uint64_t zone = tracing.begin("culprit", tracing.stream);
    // A real fault looks like a running kernel for this long, and the trace relies on that.
    if (on_test_driver()) tracing.kernels.spin(tracing.raw_stream, 2200 * us);
    tracing.kernels.fault(tracing.raw_stream);
    CHECK_STATUS(evt_stream_synchronize(tracing.stream), EVT_ERROR_DEVICE_FAULT);
    CHECK_STATUS(evt_trace_end(tracing.trace, zone), EVT_ERROR_DEVICE_FAULT);
    const std::string unfinished = tracing.unfinished_text();
    CAPTURE(unfinished);
    CHECK((unfinished.ends_with("culprit:unknown") || unfinished == "culprit:running"));
}

TEST_CASE("A coarse clock's step is reported, and medians lie between its steps", "[cuda][trace]") {
    needs_test_driver();
    if (!in_fresh_process({"FAKE_CUDA_TICK_NS=1024"})) return;
    TracingGraphs tracing;
    const auto graph = tracing.capture([&] { tracing.spin_in_zone("short", 800); });
    tracing.replay(*graph, 500);
    const evt_zone_stats row = tracing.summary().at(0);
    CHECK(row.clock_step_ms == Approx(0.001024));
    CHECK(row.median_ms == Approx(row.total_ms / static_cast<double>(row.count)).epsilon(0.02));
}

TEST_CASE("A write waits for the replays that are under way", "[cuda][trace]") {
    TracingGraphs tracing;
    const TemporaryFolder output;
    const auto graph = tracing.capture([&] { tracing.spin_in_zone("replayed", 4 * ms); });
    for (int i = 0; i < 25; ++i) graph->launch(tracing.raw_stream);
    REQUIRE_OK(evt_trace_write(tracing.trace, output.path.c_str(), patience));
    CHECK(mentions(contents(output.path), R"("unfinished_zones":0,)"));
    CHECK(tracing.counts().finished == 25);
}

TEST_CASE("A hang in a graph is dumped while the program is blocked", "[cuda][trace]") {
    Layers layers(0, 100 * ms);
    const auto graph = layers.capture(
        [&] { layers.queue([&] { layers.kernels.spin(layers.raw_stream, 1500 * ms); }); });
    graph->launch(layers.raw_stream);
    REQUIRE_CU(api().cuStreamSynchronize(layers.raw_stream));
    const std::string dump = layers.dump();
    CHECK(mentions(dump, R"("ph":"B","cat":"gpu","name":"three")"));
    CHECK(mentions(dump, R"("ph":"i","cat":"gpu","name":"four")"));
    CHECK(layers.counts().finished == 4);
}

TEST_CASE("Every zone is kept though eight streams were busy before the first", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    TracingGraphs tracing;
    std::vector<Stream> streams(8);
    for (Stream& stream : streams) stream = make_stream(tracing.context);
    for (const Stream& stream : streams) tracing.kernels.spin(native(stream.get()), 100 * ms);
    for (int round = 0; round < 200; ++round) {
        for (const Stream& stream : streams) tracing.spin_in_zone("zone", 1 * ms, stream);
    }
    CHECK(tracing.history().size() == 1600);
}
