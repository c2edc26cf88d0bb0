// A zone for each kernel of a captured zone.
#include <array>
#include <map>

#include "tracing_graphs.hpp"

using namespace test;
using namespace test::cuda;

namespace {

struct TracingKernels : TracingGraphs {
    std::unique_ptr<Executable> capture_kernels(const std::function<void()>& work) {
        needs_kernel_zones();
        return capture([&] { in_kernel_zone("parent", work); });
    }

    void in_kernel_zone(const std::string& name, const std::function<void()>& work) {
        const uint64_t zone = begin(name, stream, 5, EVT_ZONE_KERNELS);
        work();
        REQUIRE_OK(evt_trace_end(trace, zone));
    }

    [[nodiscard]] std::vector<evt_zone> kernel_zones() const {
        std::vector<evt_zone> zones = history();
        std::erase_if(zones, [](const evt_zone& zone) { return zone.source != EVT_SOURCE_KERNEL; });
        return zones;
    }
};

struct EdgeData {
    unsigned char from_port, to_port, type, reserved[5];
};

using ListEdges = int (*)(void*, void**, EdgeData*, size_t*);
using ChangeEdges = int (*)(CUgraph, void* const*, void* const*, const EdgeData*, size_t);
using CaptureInfo = int (*)(CUstream, int*, uint64_t*, CUgraph*, void* const**, size_t*);

template <class Function>
Function of_12_3(const char* name) {
    return reinterpret_cast<Function>(function(name, 12030));
}

void* last_node(CUstream stream) {
    int state = 0;
    void* const* nodes = nullptr;
    size_t count = 0;
    REQUIRE_CU(reinterpret_cast<CaptureInfo>(function("cuStreamGetCaptureInfo", 12000))(
        stream, &state, nullptr, nullptr, &nodes, &count));
    REQUIRE(count == 1);
    return *nodes;
}

CUgraph graph_of(CUstream stream) {
    int state = 0;
    CUgraph graph = nullptr;
    REQUIRE_CU(reinterpret_cast<CaptureInfo>(function("cuStreamGetCaptureInfo", 12000))(
        stream, &state, nullptr, &graph, nullptr, nullptr));
    return graph;
}

// The nodes on one side of this, each with the kind of its edge.
std::map<void*, int> neighbours(const char* call, void* node) {
    std::array<void*, 8> nodes{};
    std::array<EdgeData, 8> edges{};
    size_t count = nodes.size();
    REQUIRE_CU(of_12_3<ListEdges>(call)(node, nodes.data(), edges.data(), &count));
    std::map<void*, int> found;
    for (size_t i = 0; i < count; ++i) found[nodes.at(i)] = edges.at(i).type;
    return found;
}

std::map<void*, int> before(void* node) { return neighbours("cuGraphNodeGetDependencies", node); }
std::map<void*, int> after(void* node) { return neighbours("cuGraphNodeGetDependentNodes", node); }

} // namespace

TEST_CASE_METHOD(TracingKernels, "Each kernel is a child zone under its own name",
                 "[cuda][trace]") {
    const auto graph = capture_kernels([&] {
        kernels.spin(raw_stream, 200 * us);
        kernels.spin(raw_stream, 500 * us);
        kernels.fill_device(raw_stream);
    });
    replay(*graph, 3);
    const std::vector<evt_zone> zones = kernel_zones();
    REQUIRE(zones.size() == 9);
    CHECK(std::string(zones[0].name) == "spin");
    CHECK(std::string(zones[2].name) == "demo::fill<float>");
    CHECK(zones[6].duration_ms == Approx(0.2).epsilon(0.1));
    CHECK(zones[7].duration_ms == Approx(0.5).epsilon(0.1));
    CHECK((zones[0].tag == 5 && zones[0].id != zones[1].id && zones[0].id == zones[3].id));
    CHECK(summary().at(0).count == 3);
}

TEST_CASE_METHOD(TracingKernels, "A mark is in line only before a kernel that fills the device",
                 "[cuda][trace]") {
    std::array<void*, 3> nodes{};
    needs_kernel_zones();
    const Capture captured(raw_context, raw_stream);
    in_kernel_zone("parent", [&] {
        for (void*& node : nodes) {
            &node == &nodes[2] ? kernels.fill_device(raw_stream) : kernels.spin(raw_stream, 0);
            node = last_node(raw_stream);
        }
        const EdgeData programmatic{1, 0, 1, {}};
        REQUIRE_CU(of_12_3<ChangeEdges>("cuGraphRemoveDependencies")(
            graph_of(raw_stream), &nodes[1], &nodes[2], nullptr, 1));
        REQUIRE_CU(of_12_3<ChangeEdges>("cuGraphAddDependencies")(graph_of(raw_stream), &nodes[1],
                                                                  &nodes[2], &programmatic, 1));
    });
    CHECK(before(nodes[1]).contains(nodes[0]));
    REQUIRE(before(nodes[2]).size() == 1);
    const auto [mark, edge_type] = *before(nodes[2]).begin();
    CHECK(edge_type == 1);
    CHECK(before(mark).at(nodes[1]) == 0);
}

TEST_CASE_METHOD(TracingKernels, "Some later node waits for each mark beside the line",
                 "[cuda][trace]") {
    std::array<void*, 12> nodes{};
    needs_kernel_zones();
    const Capture captured(raw_context, raw_stream);
    in_kernel_zone("parent", [&] {
        for (void*& node : nodes) {
            kernels.spin(raw_stream, 0);
            node = last_node(raw_stream);
        }
    });
    for (size_t i = 0; i + 1 < nodes.size(); ++i) {
        std::map<void*, int> next = after(nodes.at(i));
        REQUIRE((next.erase(nodes.at(i + 1)) == 1 && next.size() == 1));
        void* waiter = i + 5 < nodes.size() ? nodes.at(i + 4) : last_node(raw_stream);
        CHECK(after(next.begin()->first).contains(waiter));
    }
}

TEST_CASE_METHOD(TracingKernels, "Kernels on forks and in inner zones are each timed once",
                 "[cuda][trace]") {
    const Stream side = make_stream(context);
    const Event edge = make_event(context);
    const Word word(raw_context);
    const auto graph = capture_kernels([&] {
        in_kernel_zone("inner", [&] { kernels.spin(raw_stream, 20 * us); });
        REQUIRE_OK(evt_record(edge, stream));
        REQUIRE_OK(evt_stream_wait_event(side, edge, 0));
        kernels.store_after(native(side.get()), 300 * us, word, 1);
        spin_in_zone("plain", 20 * us);
        REQUIRE_OK(evt_record(edge, side));
        REQUIRE_OK(evt_stream_wait_event(stream, edge, 0));
        kernels.store_after(raw_stream, 20 * us, word, 2);
    });
    replay(*graph);
    CHECK(word.load() == 2);
    CHECK((kernel_zones().size() == 4 && counts().finished == 7 && counts().dropped == 0));
}

TEST_CASE_METHOD(TracingKernels, "Before CUDA 12.3 the zone is kept without its kernels",
                 "[cuda][trace]") {
    if (function("cuFuncGetName", 12030) != nullptr) skip("needs a driver before CUDA 12.3");
    const auto graph = capture([&] {
        const uint64_t zone = begin("parent", stream, 0, EVT_ZONE_KERNELS);
        kernels.spin(raw_stream, 0);
        CHECK_STATUS(evt_trace_end(trace, zone), EVT_ERROR_UNSUPPORTED);
        CHECK_ERROR_MENTIONS("12.3");
    });
    replay(*graph);
    CHECK(counts().finished == 1);
}
