#include "measure/calibration.hpp"

#include <algorithm>
#include <array>

#include "measure/statistics.hpp"

namespace gpuevent {
namespace {

// Others' work on the device shows as spread, and would spoil the offset for good.
constexpr double kLargestSpread = 0.25;
constexpr size_t kRuns = 101;

struct Offsets final : Attachment {
    static constexpr Key kKey = kCalibration;
    explicit Offsets(Context& /*context*/) {}
    std::atomic<double> by_flush[3] = {}; // 0 until measured
};

using Launch = Status (Instruments::*)(Native);

Status time_launch(Sampler& sampler, Flush flush, bool use_gate, Launch launch, double& ms) {
    EVT_TRY(sampler.begin(flush, use_gate));
    if (launch != nullptr) {
        StreamUse stream;
        EVT_TRY(sampler.stream().open(stream));
        EVT_TRY((stream.context->instruments()->*launch)(stream.native));
    }
    QueuedSample sample;
    EVT_TRY(sampler.end(sample));
    return sampler.await(std::move(sample), ms);
}

template <size_t Count>
Status steady_gated_time(Sampler& sampler, Flush flush, Launch launch, double& median) {
    std::array<double, Count> times{};
    // A first launch may load or upload something, which a gate would block.
    EVT_TRY(time_launch(sampler, flush, false, launch, median));
    for (double& time : times) {
        EVT_TRY(time_launch(sampler, flush, true, launch, time));
        if (!sampler.is_gated()) return kPending;
    }
    std::ranges::sort(times);
    median = quantile(times, 0.5);
    return quantile(times, 0.75) - quantile(times, 0.25) <= kLargestSpread * median ? EVT_OK
                                                                                    : kPending;
}

// How much longer a launch reads after a flush than without one.
Status flush_penalty(Sampler& sampler, Flush flush, Launch launch, double& ms) {
    double warm = 0;
    EVT_TRY(steady_gated_time<kRuns>(sampler, Flush::kNone, launch, warm));
    EVT_TRY(steady_gated_time<kRuns>(sampler, flush, launch, ms));
    ms -= warm;
    return EVT_OK;
}

Status measure_offset(Sampler& sampler, Flush flush, double& ms) {
    constexpr Launch kEmpty = &Instruments::launch_empty_kernel;
    EVT_TRY(sampler.stream().context().instruments()->prepare_empty_kernels());
    double alone = 0;
    double graph = 0;
    EVT_TRY(steady_gated_time<kRuns>(sampler, Flush::kNone, kEmpty, alone));
    EVT_TRY(steady_gated_time<11>(sampler, Flush::kNone, &Instruments::launch_empty_kernel_graph,
                                  graph));
    const double in_graph = (graph - alone) / (Instruments::kKernelsInGraph - 1);
    ms = alone - in_graph;
    if (flush != Flush::kNone) {
        // After its last instruction, a kernel's writes must still reach the cache, which a flush
        // makes slower. Whether the caller's kernel writes is unknown, so this takes the middle.
        double without_writes = 0;
        double with_writes = 0;
        EVT_TRY(flush_penalty(sampler, flush, kEmpty, without_writes));
        EVT_TRY(flush_penalty(sampler, flush, &Instruments::launch_writing_kernel, with_writes));
        ms += (without_writes + with_writes) / 2;
    }
    return in_graph > 0 && ms > 0 ? EVT_OK : kPending;
}

} // namespace

Status measure_empty_interval(Sampler& sampler, double& ms) {
    std::array<double, 5> times{};
    for (double& time : times) EVT_TRY(time_launch(sampler, Flush::kNone, true, nullptr, time));
    std::ranges::sort(times);
    ms = quantile(times, 0.5);
    return EVT_OK;
}

Status calibrated_offset(Sampler& sampler, Flush flush, double& ms) {
    auto* offsets = sampler.stream().context().attachment<Offsets>();
    if (offsets == nullptr) return fail_out_of_memory();
    std::atomic<double>& known = offsets->by_flush[static_cast<size_t>(flush)];
    if (known.load() == 0) {
        double measured = 0;
        EVT_TRY(measure_offset(sampler, flush, measured));
        known.store(measured);
    }
    ms = known.load();
    return EVT_OK;
}

} // namespace gpuevent
