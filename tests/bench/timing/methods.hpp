// The ways to take one workload's time.
#pragma once

#include <string>

#include "timing/workloads.hpp"

namespace bench {

struct Trial {
    const Workload& workload;
    const Stream& stream;
    bool cold;
};

struct BenchRun {
    evt_bench_stats stats;
    int64_t wall_ns; // from create to destroy
};

struct CompareRun {
    evt_comparison found;
    int64_t wall_ns;
};

// The library's bench. Options need no size.
BenchRun time_with_bench(const Trial& trial, evt_bench_options options = {});
CompareRun compare_with_bench(const Workload& baseline, const Workload& candidate,
                              const Stream& stream, evt_bench_options options = {});
evt_bench_options exactly(uint32_t samples);
std::string warning_names(uint32_t warnings);

// Runs the workload back to back for this long. The last runs are still queued when it returns.
void keep_busy(const Workload& workload, const Stream& stream, int64_t ns);

// The median of the third to the sixth second of that.
double time_long_run_with_profiler_us(const Workload& workload, const Stream& stream);

// Record, launch, record, on an idle stream or straight after the flush.
double time_with_plain_pair_us(const Trial& trial);

// nvbench's method: a pair behind a gate, on an idle stream or once a memset has flushed the cache.
double time_with_gated_pair_us(const Trial& trial);

struct Profile {
    double median_us;
    std::string launches; // what one run of the workload launched
};

// `runs` runs on a stream that is kept busy; with `fenced`, each between two timed records.
Profile time_with_profiler(const Trial& trial, int runs, bool fenced);

} // namespace bench
