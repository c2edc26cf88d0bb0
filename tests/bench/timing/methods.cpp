#include "timing/methods.hpp"

#include <algorithm>
#include <memory>
#include <span>

#include "timing/profiler.hpp"

namespace bench {
namespace {

evt_bench_stats run_bench(const Trial& trial) {
    evt_bench_options options{};
    options.size = sizeof options;
    options.flags = trial.cold ? EVT_BENCH_COLD : 0;
    evt_bench bench = nullptr;
    check(evt_bench_create(trial.stream.handle, &options, &bench));
    const std::unique_ptr<evt_bench_s, decltype(&evt_bench_destroy)> owner(bench,
                                                                           evt_bench_destroy);
    for (;;) {
        int32_t more = 0;
        check(evt_bench_next(bench, &more));
        if (more == 0) break;
        trial.workload.launch(trial.stream);
    }
    evt_bench_stats stats{};
    stats.size = sizeof stats;
    check(evt_bench_result(bench, &stats));
    return stats;
}

// From the first start to the last end, which is what a pair of events can see.
double span_us(std::span<const Activity> activities) {
    int64_t end_ns = 0;
    for (const Activity& activity : activities) end_ns = std::max(end_ns, activity.end_ns);
    require(activities.front().start_ns > 0, "CUPTI gave a record without a time");
    return to_us(end_ns - activities.front().start_ns);
}

} // namespace

BenchRun time_with_bench(const Trial& trial) {
    const int64_t start = now_ns();
    const evt_bench_stats stats = run_bench(trial);
    return {stats, now_ns() - start};
}

double time_with_plain_pair_us(const Trial& trial) {
    const RawEvent start;
    const RawEvent end;
    std::vector<double> times(5);
    for (double& time : times) {
        if (trial.cold) flush_l2(trial.stream);
        start.record(trial.stream);
        trial.workload.launch(trial.stream);
        end.record(trial.stream);
        end.synchronize();
        time = end.us_since(start);
    }
    return median(times);
}

Profile time_with_profiler(const Trial& trial, int runs, bool fenced) {
    constexpr int64_t host_ns_per_run = 40 * microsecond; // generous, with CUPTI attached
    const RawEvent start;
    const RawEvent end;
    trial.stream.drain();
    take_activities();

    // A spin holds the stream while the runs are queued. Unlike a gate, it cannot stall CUPTI.
    trial.stream.spin(runs * host_ns_per_run);
    for (int run = 0; run < runs; ++run) {
        if (trial.cold) flush_l2(trial.stream);
        if (fenced) start.record(trial.stream);
        trial.workload.launch(trial.stream);
        if (fenced) end.record(trial.stream);
    }
    trial.stream.drain();

    const std::vector<Activity> activities = take_activities();
    const size_t flushes = trial.cold ? 1 : 0;
    const size_t per_run = activities.size() / runs;
    if (per_run <= flushes || activities.size() != 1 + (runs * per_run)) {
        fail(("CUPTI gave " + std::to_string(activities.size()) + " records for a spin and " +
              std::to_string(runs) + " runs")
                 .c_str());
    }
    const auto activities_of = [&](size_t run) {
        return std::span(activities).subspan(1 + (run * per_run) + flushes, per_run - flushes);
    };
    std::vector<double> times(runs);
    for (size_t run = 0; run < times.size(); ++run) times[run] = span_us(activities_of(run));
    Profile profile{median(times), ""};
    for (const Activity& activity : activities_of(0)) {
        profile.launches += (profile.launches.empty() ? "" : " + ") + activity.description;
    }
    return profile;
}

} // namespace bench
