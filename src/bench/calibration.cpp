#include "bench/calibration.hpp"

#include <algorithm>
#include <array>

#include "bench/statistics.hpp"

namespace gpuevent {
namespace {

// Others' work on the device shows as spread, and would spoil the offset for good.
constexpr double kLargestSpread = 0.25;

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

// `median` is 0 if the gate was lost, or the times spread too far to be trusted.
template <size_t Count>
Status steady_gated_time(Sampler& sampler, Flush flush, Launch launch, double& median) {
    std::array<double, Count> times{};
    // A first launch may load or upload something, which a gate would block.
    EVT_TRY(time_launch(sampler, flush, false, launch, median));
    median = 0;
    for (double& time : times) {
        EVT_TRY(time_launch(sampler, flush, true, launch, time));
        if (!sampler.is_gated()) return EVT_OK;
    }
    std::ranges::sort(times);
    const double middle = quantile(times, 0.5);
    if (quantile(times, 0.75) - quantile(times, 0.25) <= kLargestSpread * middle) median = middle;
    return EVT_OK;
}

} // namespace

Status measure_empty_interval(Sampler& sampler, double& ms) {
    std::array<double, 5> times{};
    for (double& time : times) EVT_TRY(time_launch(sampler, Flush::kNone, true, nullptr, time));
    std::ranges::sort(times);
    // Gated, it is a constant, which others' work on the device can only lengthen.
    ms = sampler.is_gated() ? times.front() : quantile(times, 0.5);
    return EVT_OK;
}

Status calibrated_offset(Sampler& sampler, Flush flush, double& ms) {
    Context& context = sampler.stream().context();
    auto* offsets = context.attachment<Offsets>();
    if (offsets == nullptr) return fail_out_of_memory();
    std::atomic<double>& known = offsets->by_flush[static_cast<size_t>(flush)];
    ms = known.load();
    if (ms > 0) return EVT_OK;

    EVT_TRY(context.instruments()->prepare_empty_kernels());
    double alone = 0;
    double graph = 0;
    EVT_TRY(steady_gated_time<101>(sampler, flush, &Instruments::launch_empty_kernel, alone));
    if (alone == 0) return EVT_OK;
    double warm_alone = alone;
    if (flush != Flush::kNone) {
        EVT_TRY(steady_gated_time<11>(sampler, Flush::kNone, &Instruments::launch_empty_kernel,
                                      warm_alone));
        if (warm_alone == 0) return EVT_OK;
    }
    EVT_TRY(steady_gated_time<11>(sampler, Flush::kNone, &Instruments::launch_empty_kernel_graph,
                                  graph));
    const double in_graph = (graph - warm_alone) / (Instruments::kKernelsInGraph - 1);
    if (in_graph <= 0 || in_graph >= alone) return EVT_OK;
    ms = alone - in_graph;
    known.store(ms);
    return EVT_OK;
}

} // namespace gpuevent
