// The fixture of the tests that trace CUDA graphs.
#pragma once

#include <functional>
#include <memory>

#include "../tracing.hpp"
#include "raw.hpp"

namespace test::cuda {

struct TracingGraphs : NeedsCuda, Tracing {
    CUcontext raw_context = native(context.get());
    CUstream raw_stream = native(stream.get());
    Kernels kernels{raw_context};
    size_t node_count = 0; // of the latest capture

    void spin_in_zone(const std::string& name, int64_t ns, evt_stream on = nullptr) {
        if (on == nullptr) on = stream;
        const uint64_t zone = begin(name, on);
        kernels.spin(native(on), static_cast<uint64_t>(ns));
        REQUIRE_OK(evt_trace_end(trace, zone));
    }

    // As PyTorch does, it keeps only the executable.
    std::unique_ptr<Executable> capture(const std::function<void()>& work,
                                        int mode = capture_global) {
        Capture captured(raw_context, raw_stream, mode);
        work();
        REQUIRE_CU(captured.end());
        node_count = captured.node_count();
        return std::make_unique<Executable>(raw_context, captured.graph());
    }

    void replay(const Executable& graph, int times = 1) const {
        for (int i = 0; i < times; ++i) graph.launch(raw_stream);
        REQUIRE_OK(evt_stream_synchronize(stream));
    }

    void needs_kernel_zones() const {
        auto info = sized<evt_device_info>();
        REQUIRE_OK(evt_context_info(context, &info));
        if (info.driver_version < 12030) skip("needs CUDA 12.3");
    }
};

} // namespace test::cuda
