#pragma once

#include <atomic>
#include <bitset>

#include "backends/backend.hpp"
#include "backends/cuda/declarations.hpp"
#include "base/mutex.hpp"

namespace gpuevent::cuda {

class CudaContext;

// One context's kernels, gates and flush buffer. Each is made on first use and goes with the
// context.
class CudaInstruments final : public Instruments {
public:
    explicit CudaInstruments(CudaContext& context) : context_(context) {}

    Status delay(Native stream, int64_t ns);

    Status take_gate(GateWord*& gate) override;
    void return_gate(GateWord& gate) override;
    Status wait_at_gate(Native stream, GateWord& gate, uint32_t ticket) override;
    Status flush_cache(Native stream, bool by_writing) override;
    Status prepare_empty_kernels() override;
    Status launch_empty_kernel(Native stream) override;
    Status launch_empty_kernel_graph(Native stream) override;

private:
    enum Kernel : uint8_t { kEmpty, kDelay, kFlushRead, kFlushWrite, kKernelCount };
    static constexpr size_t kGates = 1024;

    Status load_kernels();
    Status make_flush_buffer();
    Status make_gate_page();
    Status instantiate_empty_graph(CUgraph graph);
    Status launch(Kernel kernel, Native stream, unsigned blocks, unsigned threads,
                  void** arguments);

    CudaContext& context_;

    // Each of the first four mutexes is held while the driver makes the thing below it, so it holds
    // up only a call that would have had to make the same thing.
    Mutex kernels_mutex_;
    std::atomic<bool> kernels_loaded_{false};
    CUmodule module_ = nullptr;
    CUfunction kernels_[kKernelCount] = {};

    Mutex graph_mutex_;
    CUgraphExec empty_graph_ = nullptr;

    Mutex flush_mutex_;
    CUdeviceptr flush_buffer_ = 0;
    uint64_t flush_bytes_ = 0;
    unsigned flush_blocks_ = 0;

    Mutex page_mutex_;
    GateWord* gate_page_ = nullptr;
    bool gate_page_registered_ = false;
    CUdeviceptr gate_page_on_device_ = 0;

    Mutex gates_mutex_;
    std::bitset<kGates> gate_taken_;
};

} // namespace gpuevent::cuda
