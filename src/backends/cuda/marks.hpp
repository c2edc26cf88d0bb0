#pragma once

#include <atomic>

#include "backends/cuda/declarations.hpp"
#include "backends/marks.hpp"
#include "base/mutex.hpp"

namespace gpuevent::cuda {

class CudaContext;

class CudaMarks final : public Marks {
public:
    explicit CudaMarks(CudaContext& context) : context_(context) {}

    // A module's load waits for all the context's running work. So this is called early, whenever
    // nothing can be running, and a capture need not wait later. `load` reports any failure.
    void load_early();
    Status load(const MarkMemory*& memory) override;
    Status launch(Native stream, uint32_t slot, uint8_t ticket) override;

    [[nodiscard]] bool can_wait() const override { return can_wait_; }
    [[nodiscard]] bool can_edit_edges() const override;

    Status find_position(Native stream, CapturePosition& position) override;
    Status capture(Native stream, const MarkLabel& label, After after, Native& mark) override;

    Status list_nodes(Native graph, Vector<Native>& nodes) override;
    Status describe(Native node, GraphNode& description) override;
    Status list_edges(Native node, Side side, Vector<GraphEdge>& edges) override;
    Status add(Native graph, const MarkLabel& label, Native kernel, Native& mark) override;
    Status relabel(Native mark, const MarkLabel& label) override;
    Status connect(Native graph, Native from, Native to, After after) override;
    void disconnect(Native graph, Native from, Native to, After after) override;

private:
    static constexpr const char* kGraphKernelName = "evt_graph_mark";

    Status load_kernels();
    Status map_memory();

    CudaContext& context_;

    // Held while the driver makes these, so it holds up only a call that needs the same.
    Mutex load_mutex_{LockRank::kMarksLoad};
    std::atomic<bool> loaded_{false};
    bool can_wait_ = false;
    CUmodule module_ = nullptr;
    CUfunction stream_kernel_ = nullptr;
    CUfunction graph_kernel_ = nullptr;
    MarkMemory* memory_ = nullptr;
    bool memory_registered_ = false;
    CUdeviceptr memory_on_device_ = 0;
};

} // namespace gpuevent::cuda
