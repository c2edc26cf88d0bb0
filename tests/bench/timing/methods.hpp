// The ways to take one workload's time. Each runs in a worker.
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

// The library's bench, at its default options.
BenchRun time_with_bench(const Trial& trial);

// Record, launch, record, on an idle stream or straight after the flush.
double time_with_plain_pair_us(const Trial& trial);

struct Profile {
    double median_us;
    std::string launches; // what one run of the workload launched
};

// `runs` runs on a stream that is kept busy; with `fenced`, each between two timed records.
Profile time_with_profiler(const Trial& trial, int runs, bool fenced);

} // namespace bench
