#pragma once

#include <span>

#include "base/mutex.hpp"
#include "bench/bench_plan.hpp"
#include "bench/cadence.hpp"
#include "bench/sample_set.hpp"
#include "bench/sampler.hpp"
#include "handles/handle_table.hpp"

namespace gpuevent {

// The loop that the caller drives: warm-up runs, calibration, then samples until a rule says stop.
class Bench : public TableObject, Immovable {
public:
    Bench(Extra& extra, StreamLink stream, const BenchPlan& plan);

    [[nodiscard]] Status next(bool& more);
    [[nodiscard]] Status start();
    [[nodiscard]] Status result(evt_bench_stats& stats);
    // With no room at all, returns how many there are.
    size_t copy_samples(std::span<double> ms);

    void cancel() { sampler_.cancel(); }

private:
    enum class Step : uint8_t { kBetweenRuns, kAdmitted, kRunning };
    enum class RunUp : uint8_t { kUntried, kTried, kBlocks };

    Status advance();
    Status begin_run();
    Status end_run();
    Status collect(QueuedSample latest);
    Status read_sample(QueuedSample sample);
    [[nodiscard]] bool is_warm() const;
    Status begin_sampling();
    [[nodiscard]] int32_t limit_at(size_t count) const;
    int32_t reason_to_stop();
    Status end_on_failure(Status status);
    [[nodiscard]] Status repeat_failure() const;

    const BenchPlan plan_;
    const Flush flush_;
    Mutex mutex_; // held across waits for the GPU
    Sampler sampler_;
    QueuedSample unread_;
    Cadence cadence_;
    RunUp run_up_ = RunUp::kUntried;
    int64_t run_up_ends_at_ = 0; // a host that is slower than the work gains nothing by going on
    Step step_ = Step::kBetweenRuns;
    bool sampling_ = false;

    uint32_t warmup_runs_ = 0;
    int64_t run_began_at_ = 0;
    int64_t host_time_of_run_ = 0; // how long the caller took over the last warm-up run
    int64_t stage_began_at_ = 0;
    size_t next_precision_check_ = 0;

    Status failure_ = EVT_OK;
    int32_t driver_error_ = 0;

    // Changed only with both mutexes held, so that another thread can read the progress at once.
    Mutex results_mutex_;
    SampleSet samples_;
    uint32_t applied_ = 0;
    uint32_t warnings_ = 0;
    int32_t stop_reason_ = EVT_STOP_NONE;
};

using BenchTable = HandleTable<Bench, Kind::kBench>;
extern constinit BenchTable bench_table;

[[nodiscard]] Status create_bench(Handle stream, const evt_bench_options& options, Handle& bench);

} // namespace gpuevent
