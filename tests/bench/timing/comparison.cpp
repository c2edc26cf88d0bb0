#include "timing/comparison.hpp"

#include <algorithm>
#include <sstream>
#include <tuple>
#include <utility>

#include "timing/methods.hpp"
#include "timing/profiler.hpp"

namespace bench {
namespace {

// One figure, over the rounds.
struct Series {
    friend std::istream& operator>>(std::istream& reply, Series& series) {
        return reply >> series.values.emplace_back();
    }
    [[nodiscard]] double middle() const { return median(values); }
    [[nodiscard]] double range() const {
        const auto [lowest, highest] = std::minmax_element(values.begin(), values.end());
        return *highest - *lowest;
    }

    std::vector<double> values;
};

const Stream& worker_stream() {
    static const Stream stream;
    return stream;
}

// Loading is slow, so both workers do it at once. A workload that fails here fails again later.
void load_all(const std::vector<Workload>& workloads) {
    const Stream& stream = worker_stream();
    flush_l2(stream);
    for (const Workload& workload : workloads) {
        try {
            workload.launch(stream);
        } catch (const std::exception&) {
            continue;
        }
    }
    stream.drain();
}

} // namespace

Comparison::Comparison(const std::string& group, std::vector<Workload> workloads)
    : workloads_(std::move(workloads)), ours_(group), profiled_(group) {
    ours_.send("load");
    profiled_.send("attach");
    std::ignore = ours_.receive();
    std::ignore = profiled_.receive();
}

std::vector<Times> Comparison::measure(Report& report, bool cold, int rounds) const {
    std::vector<Times> all;
    for (size_t index = 0; index < workloads_.size(); ++index) {
        report.attempt(workloads_[index].name,
                       [&] { all.push_back(measure_one(index, cold, rounds)); });
    }
    return all;
}

Times Comparison::measure_one(size_t index, bool cold, int rounds) const {
    const std::string trial = ' ' + std::to_string(index) + (cold ? " 1 " : " 0 ");
    Series ours;
    Series raw_median;
    Series offset;
    Series plain;
    Series gated;
    Series samples;
    Series wall;
    Series profiler;
    Series fenced;
    uint32_t all_warnings = 0;
    std::string launches;
    for (int round = 0; round < rounds; ++round) {
        uint32_t warnings = 0;
        std::istringstream our_reply(ours_.ask("bench" + trial));
        our_reply >> ours >> raw_median >> offset >> plain >> gated >> samples >> wall >> warnings;
        all_warnings |= warnings;

        // As many runs as the bench took, so that both heat the device alike.
        const int runs = std::clamp(static_cast<int>(samples.values.back()), 10, 100);
        std::istringstream reply(profiled_.ask("profile" + trial + std::to_string(runs)));
        std::getline(reply >> profiler >> fenced >> std::ws, launches);
        require(!our_reply.fail() && !reply.fail(), "a worker's reply is not numbers");
    }
    return {.name = workloads_[index].name,
            .cold = cold,
            .ours_us = ours.middle(),
            .raw_us = raw_median.middle(),
            .offset_us = offset.middle(),
            .plain_us = plain.middle(),
            .gated_us = gated.middle(),
            .samples = samples.middle(),
            .wall_ms = wall.middle(),
            .profiler_us = profiler.middle(),
            .fenced_profiler_us = fenced.middle(),
            .ours_range_us = ours.range(),
            .profiler_range_us = profiler.range(),
            .warnings = all_warnings,
            .launches = launches};
}

std::string serve_comparison(const std::vector<Workload>& workloads, const std::string& request) {
    std::string verb;
    size_t index = 0;
    bool cold = false;
    int runs = 0;
    std::istringstream(request) >> verb >> index >> cold >> runs;
    if (verb == "attach") attach_profiler();
    if (verb == "attach" || verb == "load") {
        load_all(workloads);
        return "";
    }

    const Trial trial{workloads.at(index), worker_stream(), cold};
    // The device has been running the other process: take it back before any clock starts.
    trial.workload.launch(trial.stream);
    trial.stream.drain();
    std::ostringstream reply;
    reply.precision(9);
    if (verb == "bench") {
        const auto [stats, wall_ns] = time_with_bench(trial);
        reply << stats.median_ms * 1000 << ' ' << stats.raw_median_ms * 1000 << ' '
              << stats.offset_ms * 1000 << ' ' << time_with_plain_pair_us(trial) << ' '
              << time_with_gated_pair_us(trial) << ' ' << stats.count << ' '
              << per(wall_ns, millisecond) << ' ' << stats.warnings;
    } else {
        const Profile profile = time_with_profiler(trial, runs, false);
        reply << profile.median_us << ' ' << time_with_profiler(trial, runs, true).median_us << ' '
              << profile.launches;
    }
    return reply.str();
}

} // namespace bench
