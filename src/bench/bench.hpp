#pragma once

#include <array>
#include <optional>
#include <span>

#include "base/mutex.hpp"
#include "bench/bench_plan.hpp"
#include "bench/cadence.hpp"
#include "bench/corrections.hpp"
#include "bench/inspector.hpp"
#include "bench/reading_log.hpp"
#include "bench/sample_set.hpp"
#include "bench/sampler.hpp"
#include "bench/settling.hpp"
#include "bench/turns.hpp"
#include "handles/handle_table.hpp"

namespace gpuevent {

// The loop that the caller drives: warm-up runs, calibration, a load if it is to be sustained, then
// samples until a rule says stop. A comparison does each of these for two sides in turns.
class Bench : public TableObject, Immovable {
public:
    Bench(Extra& extra, StreamLink stream, const BenchPlan& plan);

    [[nodiscard]] Status next(bool& more);
    [[nodiscard]] Status start();
    [[nodiscard]] Status inspect_stream(Handle stream, bool& wanted);
    [[nodiscard]] int32_t side() const { return announced_side_.load(); }
    [[nodiscard]] Status result(evt_bench_stats& stats);
    [[nodiscard]] Status comparison(evt_comparison& comparison);
    // With no room at all, returns how many there are.
    size_t copy_samples(std::span<double> ms);

    void cancel() { sampler_.cancel(); }

private:
    enum class Stage : uint8_t { kWarmUp, kLoad, kSampling };
    enum class Step : uint8_t { kBetweenRuns, kAdmitted, kRunning };
    // Work that waits on the host for its own previous run blocks in a gated run-up.
    enum class RunUp : uint8_t { kUntried, kTried, kBlocks };

    struct Side {
        Inspector inspector;
        int64_t latest_ns = -1; // negative until a sample has been read
        double warmup_ms = 0;   // of its latest warm-up run
        SampleSet samples;      // guarded by results_mutex_
        SampleSet excerpt;      // where a call that reads a running bench works on some of them
    };

    // What all the samples say, which the loop works out once, as it ends.
    struct Conclusion {
        evt_bench_stats stats{};
        evt_comparison comparison{};
    };

    // A timed run that is queued.
    struct Run {
        QueuedSample sample;
        Owned<Inspector::Probe> probe;
        Side* side = nullptr;
        bool ends_round = false;
        bool follows_clock_reader = false;
    };

    Status note_host_time(int64_t returned_at);
    Status advance();
    Status begin_turn();
    Status begin_run();
    Status end_run();
    Status end_warmup_run(const Run& run);
    Status go_on_without_gate(Run spoiled);
    Status prepare_sampling();
    void restart_sampling();
    Status collect(Run latest);
    Status read_unread();
    Status read(const Run& run);
    Status keep(const Run& run, double raw_ms, double run_up_ms, double clock_mhz);
    void follow_load(const Run& run, double raw_ms, double clock_mhz);
    [[nodiscard]] size_t rounds() const;
    [[nodiscard]] size_t rounds_tried() const;
    [[nodiscard]] int32_t limit_at(size_t rounds) const;
    evt_comparison host_times();
    bool is_good_enough();
    int32_t reason_to_stop();
    Status end_on_failure(Status status);
    [[nodiscard]] Status repeat_failure() const;
    void conclude();
    Side& reported_side() { return sides_[plan_.compare ? 1 : 0]; }
    evt_bench_stats stats_so_far();
    evt_comparison comparison_so_far();
    template <class Result>
    void describe_run(Result& result);

    const BenchPlan plan_;
    Mutex mutex_{LockRank::kBenchLoop}; // held across waits for the GPU
    Sampler sampler_;
    Turns turns_;
    std::atomic<int32_t> announced_side_{0};
    Stage stage_ = Stage::kWarmUp;
    MarkerHold earlier_work_; // on the host backend, all that was queued before the first run
    int64_t stage_began_at_ = 0;
    Step step_ = Step::kBetweenRuns;
    Run unread_;
    uint64_t turns_taken_ = 0;
    Cadence cadence_; // of this turn

    RunUp run_up_ = RunUp::kUntried;
    int64_t run_up_ends_at_ = 0;

    uint32_t warmup_rounds_ = 0;
    int64_t handed_over_at_ = -1;  // when the caller was last told to queue its work
    int64_t host_time_of_run_ = 0; // the longest that the caller took in the last warm-up round
    int64_t next_clock_reading_at_ = 0;
    bool clock_reader_queued_ = false;
    Settling settling_;
    size_t next_check_ = 0; // the round at which to ask again whether the result is good enough

    int32_t stop_reason_ = EVT_STOP_NONE;
    Status failure_ = EVT_OK;
    int32_t driver_error_ = 0;

    // The results change only with both mutexes held, so that another thread can read the progress
    // at once. Nothing sorts more than an excerpt with this one held.
    Mutex results_mutex_{LockRank::kBenchResults};
    std::array<Side, 2> sides_;
    Corrections corrections_;
    ReadingLog clock_mhz_;
    bool unsettled_ = false;
    int32_t reported_stop_reason_ = EVT_STOP_NONE; // not before the conclusion is there
    std::optional<Conclusion> conclusion_;
};

using BenchTable = HandleTable<Bench, Kind::kBench>;
extern constinit BenchTable bench_table;

[[nodiscard]] Status create_bench(Handle stream, const evt_bench_options& options, Handle& bench);

} // namespace gpuevent
