#pragma once

#include <atomic>
#include <bitset>

#include "backends/backend.hpp"
#include "backends/cuda/declarations.hpp"
#include "base/mutex.hpp"

namespace gpuevent::cuda {

class CudaContext;

// One context's kernels and gates. Each is made on first use and goes with the
// context.
class CudaInstruments final : public Instruments {
public:
    explicit CudaInstruments(CudaContext& context) : context_(context) {}

    Status delay(Native stream, int64_t ns);

    Status take_gate(GateWord*& gate) override;
    void return_gate(GateWord& gate) override;
    Status wait_at_gate(Native stream, GateWord& gate, uint32_t ticket) override;
    Status follower(Native& stream) override;
    Status prepare_flush(Native stream, DeviceMemory buffer) override;
    Status flush_cache(Native stream, DeviceMemory buffer, bool by_writing) override;
    Status unpin_cache() override;
    Status prepare_kernels() override;
    Status launch_empty_kernel(Native stream) override;
    Status launch_device_filler(Native stream, int64_t ns) override;
    Status prepare_empty_kernel_graph() override;
    Status launch_empty_kernel_graph(Native stream) override;
    Status prepare_clock_reader(double& rated_mhz) override;
    Status launch_clock_reader(Native stream) override;
    double last_clock_mhz() override;

private:
    enum Kernel : uint8_t {
        kEmpty,
        kDelay,
        kOccupy,
        kReadClock,
        kFlushRead,
        kFlushWrite,
        kKernelCount
    };
    // The words that host and device share: the gates, then the clock's reading.
    static constexpr size_t kGates = 1024;
    static constexpr size_t kClockWord = kGates;

    Status attribute(int which, unsigned& value);
    Status load_kernels();
    Status share_words();
    [[nodiscard]] CUdeviceptr address_on_device(const GateWord& word) const;
    Status instantiate_empty_graph(CUgraph graph);
    Status launch_flush(Native stream, CUdeviceptr address, bool by_writing);
    Status launch(Kernel kernel, Native stream, unsigned blocks, unsigned threads,
                  void** arguments);

    CudaContext& context_;

    // Each of the first three mutexes is held while the driver makes the thing below it, so it
    // holds up only a call that would have had to make the same thing.
    Mutex kernels_mutex_{LockRank::kInstrument};
    std::atomic<bool> kernels_loaded_{false};
    CUmodule module_ = nullptr;
    CUfunction kernels_[kKernelCount] = {};

    Mutex graph_mutex_{LockRank::kInstrument};
    CUgraphExec empty_graph_ = nullptr;

    Mutex words_mutex_{LockRank::kInstrument};
    GateWord* words_ = nullptr;
    bool words_registered_ = false;
    CUdeviceptr words_on_device_ = 0;

    std::atomic<Native> follower_{nullptr};
    std::atomic<uint64_t> flush_bytes_{0};
    std::atomic<unsigned> flush_blocks_{0};
    std::atomic<unsigned> filler_blocks_{0};
    std::atomic<unsigned> rated_khz_{0}; // kept, since the driver is slow to tell

    Mutex gates_mutex_{LockRank::kGates};
    std::bitset<kGates> gate_taken_;
};

} // namespace gpuevent::cuda
