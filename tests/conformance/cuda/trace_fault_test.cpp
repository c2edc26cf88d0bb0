// Which zone a trace points at after a hang or a fault, and on a busy device.
#include "support/process.hpp"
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
        queue([&] { kernels.fault(raw_stream); });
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

TEST_CASE("Zones that survive faults are exact on a plain stream", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(EVT_TRACE_SURVIVE_FAULTS);
    layers.fault_outside_graphs();
    CHECK(mentions(layers.dump(), R"("ph":"B","cat":"gpu","name":"three")"));
    CHECK(layers.unfinished_text() == "three:running four:queued");
    CHECK(layers.summary().at(2).median_ms == Approx(1).epsilon(0.05));
}

TEST_CASE("Other zones are candidates after a fault, and none is blamed", "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Layers layers(0);
    layers.begin("step", layers.stream);
    layers.fault_outside_graphs();
    CHECK_FALSE(mentions(layers.dump(), R"("ph":"B")"));
    const std::string unfinished = layers.unfinished_text();
    CAPTURE(unfinished);
    CHECK((unfinished.starts_with("step:unknown") &&
           unfinished.ends_with("three:unknown four:unknown")));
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
