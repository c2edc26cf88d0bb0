// A traced graph keeps its capture, its priority, its overlap, its queue and its updates.
#include <algorithm>

#include "support/gate.hpp"
#include "support/process.hpp"
#include "tracing_graphs.hpp"

using namespace test;
using namespace test::cuda;

TEST_CASE_METHOD(TracingKernels, "A fork's zone may end after the event that joins the fork",
                 "[cuda][trace]") {
    const bool joins_first = GENERATE(false, true);
    const auto graph = capture([&] {
        kernels.spin(raw_stream, 0);
        follow(side, stream);
        const uint64_t zone = begin("fork", side);
        kernels.spin(native(side.get()), 200 * us);
        REQUIRE_OK(evt_record(edge, side));
        const auto join = [&] {
            REQUIRE_OK(evt_stream_wait_event(stream, edge, 0));
            kernels.spin(raw_stream, 0);
        };
        if (joins_first) join();
        REQUIRE_OK(evt_trace_end(trace, zone));
        add_zone("afterwards", side);
        if (!joins_first) join();
    });
    replay(*graph, 5);
    CHECK((counts().finished == 10 && counts().dropped == 0));
    CHECK(row("fork").median_ms == Approx(0.2).epsilon(0.1));
}

namespace {

void check_first_zone_does_not_wait(Tracing& tracing, evt_context context) {
    const Stream busy = make_stream(context);
    const Stream captured = make_stream(context);
    const Gate gate(busy);
    Capture capture(native(context), native(captured.get()));
    tracing.add_zone("first", captured);
    REQUIRE_CU(capture.end());
    CHECK(capture.node_count() > 0);
    int32_t is_idle = 1;
    REQUIRE_OK(evt_stream_query(busy, &is_idle));
    CHECK(is_idle == 0);
}

} // namespace

TEST_CASE("In a context that the library started, the first captured zone waits for no work",
          "[cuda][trace]") {
    needs_cuda();
    if (!in_fresh_process()) return;
    Tracing tracing;
    check_first_zone_does_not_wait(tracing, tracing.context);
}

TEST_CASE("After a delay in a wrapped context, the first captured zone waits for no work",
          "[cuda][trace]") {
    needs_cuda();
    const RawContext raw;
    Tracing tracing;
    Context wrapped;
    REQUIRE_OK(evt_context_wrap(EVT_BACKEND_CUDA, static_cast<CUcontext>(raw), wrapped.out()));
    REQUIRE_OK(evt_stream_delay(make_stream(wrapped), 0));
    check_first_zone_does_not_wait(tracing, wrapped);
}

TEST_CASE_METHOD(TracingKernels, "Marks have the priority of the work that they time",
                 "[cuda][trace]") {
    use_priority(-2);
    needs_kernel_zones();
    Capture captured(raw_context, raw_stream);
    in_kernel_zone("parent", [&] {
        for (int i = 0; i < 3; ++i) kernels.spin(raw_stream, 0);
    });
    REQUIRE_CU(captured.end());
    const std::vector<Node> nodes = nodes_of(captured.graph());
    CHECK(nodes.size() == 3 + 4);
    for (Node node : nodes) CHECK(priority_of(node) == -2);
}

TEST_CASE_METHOD(TracingKernels, "A dependent launch still overlaps the kernel ahead of it",
                 "[cuda][trace]") {
    const uint32_t flags = GENERATE(0U, uint32_t{EVT_ZONE_KERNELS});
    needs_waiting_marks();
    std::vector<Node> launches;
    const auto graph = capture([&] {
        for (int i = 0; i < 3; ++i) {
            const uint64_t zone = begin("three", stream, 0, flags);
            for (int j = 0; j < 3; ++j) {
                wide.launch(raw_stream, {.ns = 100 * us, .is_dependent = true});
                launches.push_back(last_node(raw_stream));
            }
            REQUIRE_OK(evt_trace_end(trace, zone));
        }
        for (Node node = launches.back(); node != launches.front();) {
            const std::map<Node, EdgeKind> earlier = edges_before(node);
            REQUIRE(earlier.size() == 1);
            CHECK(earlier.begin()->second == fake_cuda::after_trigger);
            node = earlier.begin()->first;
        }
    });
    replay(*graph, 5);
    CHECK(row("three").median_ms == Approx(0.3).epsilon(0.15));
}

TEST_CASE_METHOD(TracingKernels, "Launches of 65 traced graphs queue as far as bare ones",
                 "[cuda][trace]") {
    std::vector<std::unique_ptr<Executable>> graphs(65);
    for (auto& graph : graphs) {
        graph = capture_kernels([&] {
            for (int i = 0; i < 3; ++i) kernels.spin(raw_stream, 0);
        });
        replay(*graph);
    }
    Gate gate(stream); // it fails the case if a launch waits for it
    for (int round = 0; round < 15; ++round) {
        for (const auto& graph : graphs) graph->launch(raw_stream);
    }
    gate.open();
    REQUIRE_OK(evt_stream_synchronize(stream));
    CHECK((counts().finished == 65 * 16 * 4 && counts().dropped == 0));
}

// The driver gives each loose end a stream of its own, which takes memory and room in the queue.
TEST_CASE_METHOD(TracingKernels, "A graph of 120 forks gains no loose ends, and its launches queue",
                 "[cuda][trace]") {
    needs_kernel_zones();
    Capture captured(raw_context, raw_stream);
    in_kernel_zone("parent", [&] {
        for (int i = 0; i < 120; ++i) {
            follow(side, stream);
            for (int j = 0; j < 2; ++j) kernels.spin(native(side.get()), 0);
            kernels.spin(raw_stream, 0);
            follow(stream, side);
        }
    });
    REQUIRE_CU(captured.end());
    CHECK(std::ranges::count_if(nodes_of(captured.graph()),
                                [](Node node) { return edges_after(node).empty(); }) == 1);
    const Executable graph(raw_context, captured.graph());
    replay(graph);
    Gate gate(stream);
    for (int i = 0; i < 40; ++i) graph.launch(raw_stream);
    gate.open();
    REQUIRE_OK(evt_stream_synchronize(stream));
    CHECK((counts().finished == 41 * 361 && counts().dropped == 0));
}

TEST_CASE_METHOD(TracingKernels, "A traced graph can be updated though its grids have changed",
                 "[cuda][trace]") {
    instantiation = GENERATE(0U, with_node_priorities);
    const auto work = [&](unsigned blocks) {
        kernels.spin(raw_stream, 0);
        wide.launch(raw_stream, {.blocks = blocks, .value = blocks});
        kernels.spin(raw_stream, 0);
    };
    const auto graph = capture_kernels([&] { work(1); });
    for (const unsigned blocks : {512U, 2048U, 2U}) {
        Capture again(raw_context, raw_stream);
        in_kernel_zone("again", [&] { work(blocks); });
        REQUIRE_CU(again.end());
        graph->update(again.graph());
        replay(*graph);
        CHECK(wide.word.load() == blocks);
    }
    CHECK((counts().finished == 3 * 4 && counts().dropped == 0));
}

TEST_CASE_METHOD(TracingKernels, "A graph can be updated across a switch of its trace",
                 "[cuda][trace]") {
    const auto work = [&] {
        for (int i = 0; i < 2; ++i) kernels.spin(raw_stream, 0);
    };
    const auto graph = capture_kernels(work);
    for (const int32_t is_on : {0, 1}) {
        REQUIRE_OK(evt_trace_set_enabled(trace, is_on));
        Capture again(raw_context, raw_stream);
        CHECK(evt_trace_wants_zone(trace, stream) == 1);
        in_kernel_zone("again", work);
        REQUIRE_CU(again.end());
        CHECK(evt_trace_wants_zone(trace, stream) == is_on);
        graph->update(again.graph());
        replay(*graph);
    }
    CHECK((counts().finished == 3 && counts().dropped == 0));
}
