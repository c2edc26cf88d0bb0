#include "bench/bench.hpp"

#include <algorithm>

#include "bench/sm_clock.hpp"

namespace gpuevent {

constinit BenchTable bench_table;

namespace {

constexpr int64_t kWarmupTime = 2 * kMillisecond;
// Long enough that a garbage collection or a busy machine is not taken for a blocked call.
constexpr int64_t kLeastGatePatience = 100 * kMillisecond;
constexpr int64_t kMostGatePatience = 2 * kSecond;
// A card changes its clock about every 10 ms at most.
constexpr int64_t kClockReadingInterval = kMillisecond;
// Under load the clock swings about once a second, and the samples must take in a whole swing.
constexpr int64_t kShortestUnderLoad = 2 * kSecond;

EVT_FAILS Status fail_no_sample() {
    return fail(EVT_ERROR_NOT_READY,
                "the bench has no sample yet; call evt_bench_next until `more` is 0");
}

EVT_FAILS Status fail_all_negative() {
    return fail(EVT_ERROR_UNSUPPORTED,
                "the device gave a negative time for every sample; its events cannot be timed, "
                "as under confidential computing");
}

} // namespace

Bench::Bench(Extra& /*extra*/, StreamLink stream, const BenchPlan& plan)
    : plan_(plan),
      sampler_(std::move(stream), plan.timeout_ns, plan.flush_buffer),
      // Processes that run a collective together must take the same turns.
      turns_(plan.compare, plan.fixed_calls ? 0 : static_cast<uint64_t>(now_ns())) {}

Status Bench::next(bool& more) {
    const int64_t called_at = now_ns();
    const Lock lock(mutex_);
    if (stop_reason_ != EVT_STOP_NONE) return repeat_failure();
    if (step_ == Step::kAdmitted) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "the last run was never started; with EVT_BENCH_MANUAL_START, call "
                    "evt_bench_start after each evt_bench_next");
    }
    EVT_TRY(end_on_failure(note_host_time(called_at)));
    EVT_TRY(end_on_failure(advance()));
    more = stop_reason_ == EVT_STOP_NONE;
    handed_over_at_ = now_ns();
    if (more) return EVT_OK;
    if (rounds() == 0) return end_on_failure(fail_all_negative());
    sampler_.remove_gate();
    conclude();
    return EVT_OK;
}

Status Bench::start() {
    const Lock lock(mutex_);
    EVT_TRY(repeat_failure());
    if (step_ == Step::kAdmitted) {
        EVT_TRY(end_on_failure(begin_run()));
        handed_over_at_ = now_ns();
        return EVT_OK;
    }
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "no run is waiting to start; set EVT_BENCH_MANUAL_START, and call this once after "
                "each evt_bench_next");
}

Status Bench::inspect_stream(Handle stream, bool& wanted) {
    const Lock lock(mutex_);
    StreamUse other;
    EVT_TRY(other.open(stream));
    Inspector& inspector = sides_[turns_.side()].inspector;
    wanted = step_ == Step::kRunning && inspector.is_holding();
    return wanted ? inspector.follow(sampler_, other) : EVT_OK;
}

Status Bench::note_host_time(int64_t returned_at) {
    if (handed_over_at_ < 0) return EVT_OK;
    const int64_t host_ns = std::max<int64_t>(returned_at - handed_over_at_, 0);
    if (stage_ == Stage::kWarmUp) {
        host_time_of_run_ = std::max(host_time_of_run_, host_ns);
        return EVT_OK;
    }
    Side& side = sides_[turns_.side()];
    if (side.inspector.has_hold_run_out()) return EVT_OK; // we may be the cause of that time
    const Lock lock(results_mutex_);
    return side.samples.add_host_time(to_ms(host_ns));
}

Status Bench::advance() {
    if (step_ == Step::kRunning) {
        EVT_TRY(end_run());
        announced_side_.store(0);
        if (stop_reason_ != EVT_STOP_NONE) return EVT_OK;
        EVT_TRY(begin_turn());
    } else if (Context& context = sampler_.stream().context();
               context.backend() == EVT_BACKEND_HOST && !earlier_work_) {
        EVT_TRY(mark_whole_context(context, earlier_work_));
    }
    announced_side_.store(turns_.side());
    if (cadence_.take_run(now_ns() < run_up_ends_at_)) {
        // A load's run-up is too long to wait behind a gate.
        if (!plan_.sustained) run_up_ = RunUp::kTried;
        EVT_TRY(sampler_.begin_run_up(corrections_.flush, !plan_.sustained));
        // A call that is only now and then slow could otherwise miss every sample of a comparison.
        return plan_.compare && !plan_.sustained ? sampler_.time_run_up() : EVT_OK;
    }
    step_ = Step::kAdmitted;
    return plan_.manual_start ? EVT_OK : begin_run();
}

Status Bench::begin_turn() {
    const Side& side = sides_[turns_.side()];
    const int64_t shortest_ns =
        std::min(sides_[0].latest_ns, sides_[plan_.compare ? 1 : 0].latest_ns);
    cadence_ = {};
    if (shortest_ns >= 0 && !side.inspector.needs_quiet()) {
        cadence_ =
            Cadence::after(side.latest_ns, shortest_ns, plan_, sampler_.is_gated(), ++turns_taken_);
    }
    if (run_up_ == RunUp::kBlocks) cadence_.drop_run_up();
    run_up_ends_at_ = now_ns() + cadence_.run_up_time;

    clock_reader_queued_ = corrections_.rated_mhz > 0 && now_ns() >= next_clock_reading_at_;
    if (!clock_reader_queued_) return EVT_OK;
    next_clock_reading_at_ = now_ns() + kClockReadingInterval;
    return sampler_.launch(&Instruments::launch_clock_reader);
}

Status Bench::begin_run() {
    Inspector& inspector = sides_[turns_.side()].inspector;
    EVT_TRY(inspector.begin_probe(sampler_));
    step_ = Step::kRunning;
    EVT_TRY(sampler_.flush_for_sample(corrections_.flush));
    EVT_TRY(inspector.hold_other_streams(sampler_));
    return sampler_.begin();
}

Status Bench::end_run() {
    step_ = Step::kBetweenRuns;
    Run run{.sample = {},
            .probe = {},
            .side = &sides_[turns_.side()],
            .ends_round = turns_.is_last_of_round(),
            .follows_clock_reader = clock_reader_queued_};
    turns_.advance();
    EVT_TRY(sampler_.stop(run.sample));
    if (stage_ == Stage::kWarmUp) return end_warmup_run(run);

    EVT_TRY(run.side->inspector.queue_probe(sampler_, run.probe));
    sampler_.open_gate();
    const bool lost_gate = corrections_.calibration.gated && !sampler_.is_gated();
    return lost_gate ? go_on_without_gate(std::move(run)) : collect(std::move(run));
}

Status Bench::end_warmup_run(const Run& run) {
    EVT_TRY(sampler_.await(run.sample, run.side->warmup_ms));
    if (!run.ends_round) return EVT_OK;
    // The first run may compile or load, so it does not count as time spent warming up.
    if (++warmup_rounds_ == 1) stage_began_at_ = now_ns();
    const int64_t warm_up_ns = now_ns() - stage_began_at_;
    if (warmup_rounds_ < plan_.max_warmup_runs &&
        (warmup_rounds_ < plan_.min_warmup_runs || warm_up_ns < kWarmupTime)) {
        host_time_of_run_ = 0;
        return EVT_OK;
    }
    EVT_TRY(prepare_sampling());
    const Lock lock(results_mutex_);
    stage_ = plan_.sustained && !plan_.fixed_calls ? Stage::kLoad : Stage::kSampling;
    unsettled_ = plan_.sustained && warm_up_ns < 2 * Settling::kPeriod;
    restart_sampling();
    return EVT_OK;
}

// Gated and ungated samples do not mix, so they start again, unless that would take more runs than
// the caller has fixed.
Status Bench::go_on_without_gate(Run spoiled) {
    spoiled.probe.reset();
    EVT_TRY(read_unread());
    double ms = 0;
    EVT_TRY(plan_.fixed_calls ? read(spoiled) : sampler_.await(spoiled.sample, ms));
    EVT_TRY(prepare_sampling());
    if (plan_.fixed_calls) return EVT_OK;
    turns_.begin_round();
    const Lock lock(results_mutex_);
    restart_sampling();
    return EVT_OK;
}

Status Bench::prepare_sampling() {
    // If the gate was lost after a run-up, it may hold without one, so it gets a second try.
    const bool retry = run_up_ == RunUp::kTried;
    if (retry) run_up_ = RunUp::kBlocks;
    if ((stage_ == Stage::kWarmUp || retry) && plan_.gate) {
        EVT_TRY(sampler_.add_gate(
            std::clamp(4 * host_time_of_run_, kLeastGatePatience, kMostGatePatience)));
    }
    Corrections ready;
    EVT_TRY(Corrections::prepare(plan_, sampler_, ready));
    // The host's streams never compete, so what ran before the bench must not pass for an escape.
    if (earlier_work_ && earlier_work_->poll() == kPending) ready.inspection.context_record = false;
    const Lock lock(results_mutex_);
    corrections_ = ready;
    for (Side& side : sides_) {
        side.inspector =
            Inspector(ready.inspection, ready.calibration, side.warmup_ms, host_time_of_run_);
        side.latest_ns = -1;
        side.samples.set_calibration(ready.calibration);
    }
    return EVT_OK;
}

// With results_mutex_ held.
void Bench::restart_sampling() {
    for (Side& side : sides_) side.samples.clear();
    clock_mhz_.clear();
    stop_reason_ = EVT_STOP_NONE;
    settling_ = {};
    next_clock_reading_at_ = 0;
    next_check_ = plan_.min_samples_to_converge;
    stage_began_at_ = now_ns();
}

Status Bench::collect(Run latest) {
    EVT_TRY(read_unread());
    const bool may_be_last =
        stop_reason_ != EVT_STOP_NONE || (stage_ == Stage::kSampling && latest.ends_round &&
                                          limit_at(rounds_tried() + 1) != EVT_STOP_NONE);
    if (may_be_last || !cadence_.overlaps) return read(latest);
    unread_ = std::move(latest);
    return EVT_OK;
}

Status Bench::read_unread() {
    return unread_.side != nullptr ? read(std::exchange(unread_, {})) : EVT_OK;
}

Status Bench::read(const Run& run) {
    Side& side = *run.side;
    if (run.probe) EVT_TRY(side.inspector.learn(sampler_, run.sample, *run.probe));
    double ms = 0;
    EVT_TRY(sampler_.await(run.sample, ms));
    if (stop_reason_ != EVT_STOP_NONE) return EVT_OK; // it was queued before the bench knew that
    double run_up_ms = 0;
    if (run.sample.run_up_start) {
        EVT_TRY(sampler_.await_between(*run.sample.run_up_start, *run.sample.start, run_up_ms));
    }
    const double clock_mhz =
        run.follows_clock_reader ? sampler_.instruments()->last_clock_mhz() : 0;
    side.latest_ns = to_ns(std::max(ms - corrections_.calibration.kernel_offset, 0.0));

    {
        const Lock lock(results_mutex_);
        if (stage_ == Stage::kLoad) {
            follow_load(run, ms, clock_mhz);
            return EVT_OK;
        }
        EVT_TRY(keep(run, ms, run_up_ms, clock_mhz));
    }
    if (run.ends_round) stop_reason_ = reason_to_stop();
    return EVT_OK;
}

// With results_mutex_ held.
Status Bench::keep(const Run& run, double raw_ms, double run_up_ms, double clock_mhz) {
    Side& side = *run.side;
    EVT_TRY(side.excerpt.make_room_for_excerpt(side.samples.size() + 1));
    EVT_TRY(side.samples.add(raw_ms));
    side.samples.add_run_up(run_up_ms, run.sample.run_up_runs);
    side.samples.set_findings(side.inspector.findings());
    return clock_mhz > 0 ? clock_mhz_.add(clock_mhz) : EVT_OK;
}

// With results_mutex_ held. Where the clock cannot be read, the times themselves show it.
void Bench::follow_load(const Run& run, double raw_ms, double clock_mhz) {
    const int64_t load_ns = now_ns() - stage_began_at_;
    if (clock_mhz > 0) settling_.add(load_ns, clock_mhz);
    if (corrections_.rated_mhz == 0 && run.side == sides_.data()) settling_.add(load_ns, raw_ms);
    unsettled_ = !settling_.has_settled();
    if (!run.ends_round || (unsettled_ && load_ns < Settling::kLongestLoad)) return;
    stage_ = Stage::kSampling;
    restart_sampling();
}

size_t Bench::rounds() const {
    const size_t baseline = sides_[0].samples.size();
    return plan_.compare ? std::min(baseline, sides_[1].samples.size()) : baseline;
}

size_t Bench::rounds_tried() const {
    const size_t baseline = sides_[0].samples.tries();
    return plan_.compare ? std::min(baseline, sides_[1].samples.tries()) : baseline;
}

int32_t Bench::limit_at(size_t rounds) const {
    if (rounds >= plan_.max_samples) return EVT_STOP_SAMPLE_LIMIT;
    const bool late = now_ns() >= deadline_after(stage_began_at_, plan_.max_time_ns);
    return late && rounds >= plan_.min_samples ? EVT_STOP_TIME_LIMIT : EVT_STOP_NONE;
}

// With results_mutex_ held.
evt_comparison Bench::host_times() {
    evt_comparison comparison{};
    comparison.baseline_host_ms = sides_[0].samples.host_ms();
    comparison.candidate_host_ms = sides_[1].samples.host_ms();
    return comparison;
}

bool Bench::is_good_enough() {
    if (!plan_.compare) return sides_[0].samples.is_precise(plan_.target_noise);
    evt_comparison comparison{};
    SampleSet::compare(sides_[0].samples, sides_[1].samples, plan_.margin, comparison);
    return comparison.verdict != EVT_VERDICT_UNSURE;
}

int32_t Bench::reason_to_stop() {
    const size_t count = rounds();
    const bool too_soon = plan_.sustained && now_ns() - stage_began_at_ < kShortestUnderLoad;
    if (count >= next_check_ && count < plan_.max_samples && !too_soon) {
        // Ever more rarely, since each check sorts the samples.
        next_check_ = count + count / 4;
        if (is_good_enough()) return EVT_STOP_CONVERGED;
    }
    return limit_at(rounds_tried());
}

Status Bench::end_on_failure(Status status) {
    if (status == EVT_OK) return EVT_OK;
    failure_ = status;
    driver_error_ = noted_driver_error();
    sampler_.remove_gate();
    const Lock lock(results_mutex_);
    stop_reason_ = reported_stop_reason_ = EVT_STOP_FAILED;
    return status;
}

Status Bench::repeat_failure() const {
    if (failure_ == EVT_OK) return EVT_OK;
    return fail_in_driver(failure_, driver_error_, "the bench has ended with %s; create a new one",
                          status_name(failure_));
}

void Bench::conclude() {
    Conclusion found;
    {
        const Lock lock(results_mutex_);
        found.comparison = host_times();
    }
    reported_side().samples.summarise(plan_.tolerable_noise, found.stats);
    if (plan_.compare) {
        SampleSet::compare(sides_[0].samples, sides_[1].samples, plan_.margin, found.comparison);
    }
    const Lock lock(results_mutex_);
    conclusion_ = found;
    reported_stop_reason_ = stop_reason_;
}

// With results_mutex_ held.
evt_bench_stats Bench::stats_so_far() {
    if (conclusion_) return conclusion_->stats;
    Side& side = reported_side();
    evt_bench_stats stats{};
    side.excerpt.become_excerpt(side.samples, side.samples.size());
    side.excerpt.summarise(plan_.tolerable_noise, stats);
    side.samples.total_up(stats);
    return stats;
}

// With results_mutex_ held.
evt_comparison Bench::comparison_so_far() {
    if (conclusion_) return conclusion_->comparison;
    evt_comparison comparison = host_times();
    for (Side& side : sides_) side.excerpt.become_excerpt(side.samples, rounds());
    SampleSet::compare(sides_[0].excerpt, sides_[1].excerpt, plan_.margin, comparison);
    comparison.rounds = rounds();
    return comparison;
}

template <class Result>
void Bench::describe_run(Result& result) {
    const bool throttled = was_throttled(clock_mhz_, corrections_.rated_mhz);
    result.applied = corrections_.applied;
    result.warnings |= corrections_.warnings | (throttled ? EVT_WARNING_THROTTLED : 0);
    result.stop_reason = reported_stop_reason_;
    result.clock_mhz = clock_mhz_.quantile_at(0.5);
}

Status Bench::result(evt_bench_stats& stats) {
    const Lock lock(results_mutex_);
    if (reported_side().samples.size() == 0) return fail_no_sample();
    stats = stats_so_far();
    stats.host_ms = reported_side().samples.host_ms();
    describe_run(stats);
    if (plan_.sustained) {
        // A settled card still swings, too slowly for the samples to average that out.
        stats.median_low_ms = std::min(stats.median_low_ms, stats.q1_ms);
        stats.median_high_ms = std::max(stats.median_high_ms, stats.q3_ms);
        stats.warnings &= ~uint32_t{EVT_WARNING_DRIFT};
        if (unsettled_) stats.warnings |= EVT_WARNING_DRIFT;
    }
    return EVT_OK;
}

Status Bench::comparison(evt_comparison& comparison) {
    if (!plan_.compare) {
        return fail(EVT_ERROR_INVALID_ARGUMENT,
                    "this bench compares nothing; create it with EVT_BENCH_COMPARE");
    }
    const Lock lock(results_mutex_);
    if (rounds() == 0) return fail_no_sample();
    comparison = comparison_so_far();
    describe_run(comparison);
    if (unsettled_) comparison.warnings |= EVT_WARNING_DRIFT;
    return EVT_OK;
}

size_t Bench::copy_samples(std::span<double> ms) {
    const Lock lock(results_mutex_);
    const SampleSet& samples = reported_side().samples;
    if (ms.empty() || samples.size() == 0) return samples.size();
    const size_t count = std::min(ms.size(), samples.size());
    samples.copy_calibrated(stats_so_far().offset_ms, ms.first(count));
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
