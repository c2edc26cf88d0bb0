#include "bench/calibration.hpp"

#include <algorithm>
#include <array>

#include "base/mutex.hpp"
#include "bench/statistics.hpp"

namespace gpuevent {
namespace {

constexpr double kNanosecondMs = 1e-6;
// Others' work on the device shows as spread, and would spoil the offset for good.
constexpr double kLargestSpread = 0.25;
// A GPU notices that a kernel has ended only every tenth of the offset or so. That rounds each
// kernel's time its own way in each process, and no number of samples shows it.
constexpr double kRoundingShareOfOffset = 0.05;
// On a clock with a longer step than this, it takes many readings to average the steps out.
constexpr double kCoarseStepMs = 100e-6;
constexpr size_t kMostReadings = 201;

struct KnownCalibrations final : Attachment {
    static constexpr Key kKey = kCalibration;
    explicit KnownCalibrations(Context& /*context*/) {}

    std::atomic<double> step{0};
    Mutex mutex{LockRank::kCalibration};
    Calibration by_flush[3];
};

using Launch = Status (Instruments::*)(Native);

struct Trial {
    Launch launch = nullptr;
    Flush flush = Flush::kNone;
    bool use_gate = true;
    bool has_run_up = false; // of one launch
    int64_t host_pause_ns = 0;
};

Status time_once(Sampler& sampler, const Trial& trial, double& ms) {
    if (trial.has_run_up) {
        EVT_TRY(sampler.begin_run_up(trial.flush, trial.use_gate));
        EVT_TRY(sampler.launch(trial.launch));
    }
    EVT_TRY(sampler.flush_for_sample(trial.flush));
    EVT_TRY(sampler.begin(trial.use_gate));
    if (trial.launch != nullptr) EVT_TRY(sampler.launch(trial.launch));
    busy_wait(trial.host_pause_ns);
    QueuedSample sample;
    EVT_TRY(sampler.stop(sample));
    sampler.open_gate();
    return sampler.await(sample, ms);
}

// Times empty intervals of many lengths. Every reading is a multiple of the clock's step, so the
// step is their greatest common divisor.
Status measure_step(Sampler& sampler, double& step) {
    std::array<double, 25> times{}; // the first stays 0, which is a multiple too
    int64_t pause_ns = 0;
    for (size_t index = 1; index < times.size(); ++index) {
        pause_ns += 37 + pause_ns / 4;
        EVT_TRY(time_once(sampler, {.use_gate = false, .host_pause_ns = pause_ns}, times[index]));
    }
    std::ranges::sort(times);
    step = common_step(times, kNanosecondMs);
    return EVT_OK;
}

struct Reading {
    Estimate median{};
    double spread = 0;   // half of the range that holds nine in ten, beyond what the step explains
    bool steady = false; // and gated throughout
};

Status read_often(Sampler& sampler, const Trial& trial, size_t count, double step,
                  Reading& reading) {
    std::array<double, kMostReadings> room{};
    const std::span<double> times(room.data(), step > kCoarseStepMs ? room.size() : count);
    for (double& time : times) EVT_TRY(time_once(sampler, trial, time));
    std::ranges::sort(times);
    const auto range = [&](double share) {
        return std::max(quantile(times, 1 - share) - quantile(times, share) - step, 0.0);
    };
    reading.median = estimate_median(times, step);
    reading.spread = std::min(range(0.05) / 2, 2 * range(0.25) + step); // whatever the outliers
    reading.steady = sampler.is_gated() && range(0.25) <= kLargestSpread * reading.median.value;
    return EVT_OK;
}

Status read_launch(Sampler& sampler, const Trial& trial, size_t count, double step,
                   Reading& reading) {
    // A first launch may load or upload something, which a gate would block.
    double ms = 0;
    EVT_TRY(
        time_once(sampler, {.launch = trial.launch, .flush = trial.flush, .use_gate = false}, ms));
    return read_often(sampler, trial, count, step, reading);
}

// Leaves `found` alone if the device is too busy.
Status measure_offset(Sampler& sampler, Flush flush, Calibration& found) {
    EVT_TRY(sampler.instruments()->prepare_empty_kernel_graph());
    constexpr Launch kKernel = &Instruments::launch_empty_kernel;
    Reading alone;
    EVT_TRY(read_launch(sampler, {kKernel, flush}, 101, found.step, alone));
    if (!alone.steady) return EVT_OK;
    Reading warm = alone;
    if (flush != Flush::kNone) EVT_TRY(read_launch(sampler, {kKernel}, 11, found.step, warm));
    // If another process has work, the device turns to it at each gate, and the next kernel starts
    // up to 2 us late. One behind a run-up does not, so that must stay out of the offset.
    const Trial with_run_up{.launch = kKernel, .has_run_up = true};
    Reading second;
    EVT_TRY(read_often(sampler, with_run_up, 11, found.step, second));
    if (warm.median.value > (1 + kLargestSpread) * second.median.value) {
        if (flush != Flush::kNone) return EVT_OK;
        EVT_TRY(read_often(sampler, with_run_up, 101, found.step, alone));
        if (!alone.steady) return EVT_OK;
    }
    // The graph's time is divided among its many kernels, so the clock's step does not matter.
    Reading graph;
    EVT_TRY(read_launch(sampler, {&Instruments::launch_empty_kernel_graph}, 11, 0, graph));
    const double in_graph =
        (graph.median.value - warm.median.value) / (Instruments::kKernelsInGraph - 1);
    if (!warm.steady || !graph.steady || in_graph <= 0 || in_graph >= alone.median.value)
        return EVT_OK;
    found.empty_kernel = alone.median.value;
    found.kernel_offset = alone.median.value - in_graph;
    found.offset_error = alone.median.half_width() +
                         std::max(alone.spread, kRoundingShareOfOffset * found.kernel_offset);
    return EVT_OK;
}

Status measure_empty_interval(Sampler& sampler, Calibration& found) {
    Reading empty;
    EVT_TRY(read_often(sampler, {}, 5, found.step, empty));
    found.gated = sampler.is_gated();
    found.empty_interval = empty.median.value;
    return EVT_OK;
}

} // namespace

Status calibrate(Sampler& sampler, Flush flush, bool with_offset, Calibration& found) {
    auto* known = sampler.stream().context().attachment<KnownCalibrations>();
    if (known == nullptr) return fail_out_of_memory();
    Calibration& kept = known->by_flush[static_cast<size_t>(flush)];
    if (with_offset && sampler.is_gated()) {
        const Lock lock(known->mutex);
        found = kept;
        if (found.has_offset()) return EVT_OK;
    }

    found = {.step = known->step.load()};
    if (found.step == 0) {
        EVT_TRY(measure_step(sampler, found.step));
        known->step.store(found.step);
    }
    const bool was_gated = sampler.is_gated();
    EVT_TRY(measure_empty_interval(sampler, found));
    if (with_offset && sampler.is_gated()) {
        EVT_TRY(unless_unsupported(measure_offset(sampler, flush, found)));
    }
    if (was_gated && !sampler.is_gated()) return measure_empty_interval(sampler, found);
    if (found.has_offset()) {
        const Lock lock(known->mutex);
        kept = found;
    }
    return EVT_OK;
}

} // namespace gpuevent
