#include "bench/bench.hpp"

#include <algorithm>

#include "bench/calibration.hpp"

namespace gpuevent {

constinit BenchTable bench_table;

namespace {

constexpr int64_t kWarmupTime = 2 * kMillisecond;
// Long enough that a garbage collection or a busy machine is not taken for a blocked call.
constexpr int64_t kLeastGatePatience = 100 * kMillisecond;
constexpr int64_t kMostGatePatience = 2 * kSecond;

} // namespace

Bench::Bench(Extra& /*extra*/, StreamLink stream, const BenchPlan& plan)
    : plan_(plan),
      flush_(stream.context().instruments() != nullptr ? plan.flush : Flush::kNone),
      sampler_(std::move(stream), plan.timeout_ns),
      samples_(plan.target_noise) {}

Status Bench::next(bool& more) {
    const Lock lock(mutex_);
    if (stop_reason_ != EVT_STOP_NONE) return repeat_failure();
    if (step_ == Step::kAdmitted) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the last run was never started; with EVT_BENCH_MANUAL_START, call "
                    "evt_bench_start after each evt_bench_next");
    }
    EVT_TRY(end_on_failure(advance()));
    more = stop_reason_ == EVT_STOP_NONE;
    if (!more) sampler_.remove_gate();
    return EVT_OK;
}

Status Bench::start() {
    const Lock lock(mutex_);
    EVT_TRY(repeat_failure());
    if (step_ == Step::kAdmitted) return end_on_failure(begin_run());
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "no run is waiting to start; set EVT_BENCH_MANUAL_START, and call this once after "
                "each evt_bench_next");
}

Status Bench::advance() {
    if (step_ == Step::kRunning) EVT_TRY(end_run());
    if (stop_reason_ != EVT_STOP_NONE) return EVT_OK;
    if (cadence_.run_up > 0 && run_up_ != RunUp::kBlocks && now_ns() < run_up_ends_at_) {
        --cadence_.run_up;
        run_up_ = RunUp::kTried;
        return sampler_.begin_run_up(flush_);
    }
    step_ = Step::kAdmitted;
    return plan_.manual_start ? EVT_OK : begin_run();
}

Status Bench::begin_run() {
    if (!sampling_) run_began_at_ = now_ns();
    step_ = Step::kRunning;
    return sampler_.begin(sampling_ ? flush_ : Flush::kNone);
}

Status Bench::end_run() {
    if (!sampling_) host_time_of_run_ = now_ns() - run_began_at_;
    step_ = Step::kBetweenRuns;
    QueuedSample latest;
    EVT_TRY(sampler_.end(latest));
    const bool lost_gate = (applied_ & EVT_APPLIED_GATE) != 0 && !sampler_.is_gated();
    if (sampling_ && !lost_gate) return collect(std::move(latest));

    unread_ = {};
    cadence_ = {};
    double ms = 0;
    EVT_TRY(sampler_.await(std::move(latest), ms));
    if (lost_gate) return begin_sampling();
    // The first run may compile or load, so it does not count as time spent warming up.
    if (++warmup_runs_ == 1) stage_began_at_ = now_ns();
    return is_warm() ? begin_sampling() : EVT_OK;
}

Status Bench::collect(QueuedSample latest) {
    if (unread_.stop) EVT_TRY(read_sample(std::move(unread_)));
    if (cadence_.overlaps && stop_reason_ == EVT_STOP_NONE &&
        limit_at(samples_.size() + 1) == EVT_STOP_NONE) {
        unread_ = std::move(latest);
        return EVT_OK;
    }
    return read_sample(std::move(latest));
}

Status Bench::read_sample(QueuedSample sample) {
    double ms = 0;
    EVT_TRY(sampler_.await(std::move(sample), ms));
    const Lock lock(results_mutex_);
    EVT_TRY(samples_.add(ms));
    if (stop_reason_ == EVT_STOP_NONE) stop_reason_ = reason_to_stop();
    // A caller that resets its inputs needs the last run to be over.
    if (sampler_.is_gated() && !plan_.manual_start) {
        const size_t count = samples_.size();
        cadence_ =
            Cadence::after(to_ns(samples_.calibrated(count - 1)), flush_ != Flush::kNone, count);
        run_up_ends_at_ = now_ns() + 2 * Cadence::kRunUpTime;
    }
    return EVT_OK;
}

bool Bench::is_warm() const {
    return warmup_runs_ >= plan_.max_warmup_runs ||
           (warmup_runs_ >= plan_.min_warmup_runs && now_ns() - stage_began_at_ >= kWarmupTime);
}

// Comes again if the gate is lost, since gated and ungated samples do not mix.
Status Bench::begin_sampling() {
    // Work that waits for its own previous run blocks behind the gate only in a run-up.
    const bool retry = run_up_ == RunUp::kTried;
    if (retry) run_up_ = RunUp::kBlocks;
    if ((!std::exchange(sampling_, true) || retry) && plan_.gate) {
        EVT_TRY(sampler_.add_gate(
            std::clamp(4 * host_time_of_run_, kLeastGatePatience, kMostGatePatience)));
    }
    double empty_interval = 0;
    double offset = 0;
    const bool was_gated = sampler_.is_gated();
    EVT_TRY(measure_empty_interval(sampler_, empty_interval));
    if (sampler_.is_gated() && plan_.calibration) {
        EVT_TRY(calibrated_offset(sampler_, flush_, offset));
    }
    if (was_gated && !sampler_.is_gated())
        EVT_TRY(measure_empty_interval(sampler_, empty_interval));

    const Lock lock(results_mutex_);
    warnings_ = sampler_.gate_was_forced() ? EVT_WARNING_GATE_OPENED : 0;
    applied_ = (sampler_.is_gated() ? EVT_APPLIED_GATE : 0) |
               (offset > 0 ? EVT_APPLIED_CALIBRATION : 0) |
               (flush_ != Flush::kNone ? EVT_APPLIED_FLUSH : 0);
    samples_.restart(offset, empty_interval);
    next_precision_check_ = plan_.min_samples_to_converge;
    stage_began_at_ = now_ns();
    return EVT_OK;
}

int32_t Bench::limit_at(size_t count) const {
    if (count >= plan_.max_samples) return EVT_STOP_SAMPLE_LIMIT;
    const bool late = now_ns() >= deadline_after(stage_began_at_, plan_.max_time_ns);
    return late && count >= plan_.min_samples ? EVT_STOP_TIME_LIMIT : EVT_STOP_NONE;
}

int32_t Bench::reason_to_stop() {
    const size_t count = samples_.size();
    if (count >= next_precision_check_ && count < plan_.max_samples) {
        // Ever more rarely, since each check sorts the samples.
        next_precision_check_ = count + count / 4;
        if (samples_.is_precise()) return EVT_STOP_CONVERGED;
    }
    return limit_at(count);
}

Status Bench::end_on_failure(Status status) {
    if (status == EVT_OK) return EVT_OK;
    failure_ = status;
    driver_error_ = noted_driver_error();
    sampler_.remove_gate();
    const Lock lock(results_mutex_);
    stop_reason_ = EVT_STOP_FAILED;
    return status;
}

Status Bench::repeat_failure() const {
    if (failure_ == EVT_OK) return EVT_OK;
    return fail_in_driver(failure_, driver_error_, "the bench has ended with %s; create a new one",
                          status_name(failure_));
}

Status Bench::result(evt_bench_stats& stats) {
    const Lock lock(results_mutex_);
    if (samples_.size() == 0) {
        return fail(EVT_ERROR_NOT_READY,
                    "the bench has no sample yet; call evt_bench_next until `more` is 0");
    }
    stats.applied = applied_;
    stats.warnings = warnings_;
    stats.stop_reason = stop_reason_;
    samples_.summarise(stats);
    return EVT_OK;
}

size_t Bench::copy_samples(std::span<double> ms) {
    const Lock lock(results_mutex_);
    if (ms.empty()) return samples_.size();
    const size_t count = std::min(ms.size(), samples_.size());
    for (size_t index = 0; index < count; ++index) ms[index] = samples_.calibrated(index);
    return count;
}

Status create_bench(Handle stream, const evt_bench_options& options, Handle& bench) {
    BenchPlan plan{};
    EVT_TRY(BenchPlan::from(options, plan));
    StreamUse use;
    EVT_TRY(use.open(stream));
    return bench_table.create(bench, StreamLink(use), plan);
}

} // namespace gpuevent
