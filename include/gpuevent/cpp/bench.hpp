// How long GPU work takes, with the launch and the events' own time kept out.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_CPP_BENCH_HPP
#define GPUEVENT_CPP_BENCH_HPP

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "context.hpp"
#include "error.hpp"
#include "owner.hpp"
#include "refs.hpp"
#include "time.hpp"

namespace gpuevent {

// A zero or empty field means the default of evt_bench_options.
struct BenchOptions {
    bool cold = false;             // flush the L2 cache before each sample, by reading
    bool flush_by_writing = false; // implies cold
    bool manual_start = false;     // after each Bench::next: reset the inputs, then Bench::start
    bool gate = true;              // turn it off for work that blocks the host
    bool calibrate = true;
    std::uint32_t warmup_runs = 0;
    std::uint32_t min_samples = 0;
    std::uint32_t max_samples = 0;
    std::optional<Timeout> max_time = std::nullopt; // for sampling
    std::optional<Timeout> timeout = std::nullopt;  // for one run of the work
    double target_noise = 0;
    bool sustained = false;     // run the work until the GPU's clock has settled, then measure
    bool compare = false;       // after each Bench::next, run the work that Bench::side names
    double margin = 0;          // to compare: a smaller share is no difference
    bool whole_context = false; // look for escaped work on every stream; breaks graph captures
};

struct BenchStats : evt_bench_stats {
    [[nodiscard]] Milliseconds median() const noexcept { return Milliseconds(median_ms); }
    [[nodiscard]] Milliseconds host() const noexcept { return Milliseconds(host_ms); }
    [[nodiscard]] bool gated() const noexcept { return (applied & EVT_APPLIED_GATE) != 0; }
    [[nodiscard]] bool flushed() const noexcept { return (applied & EVT_APPLIED_FLUSH) != 0; }
    [[nodiscard]] bool calibrated() const noexcept {
        return (applied & EVT_APPLIED_CALIBRATION) != 0;
    }
};

enum class Side : std::uint8_t { baseline, candidate };

// Of the candidate, against the baseline.
enum class Verdict : std::uint8_t {
    unsure = EVT_VERDICT_UNSURE,
    faster = EVT_VERDICT_FASTER,
    slower = EVT_VERDICT_SLOWER,
    same = EVT_VERDICT_SAME,
};

struct Comparison : evt_comparison {
    [[nodiscard]] Verdict outcome() const noexcept { return static_cast<Verdict>(verdict); }
    [[nodiscard]] Milliseconds baseline() const noexcept { return Milliseconds(baseline_ms); }
    [[nodiscard]] Milliseconds candidate() const noexcept { return Milliseconds(candidate_ms); }
};

// while (bench.next()) launch_work(stream);
class Bench : public detail::Owner<evt_bench, evt_bench_destroy> {
public:
    explicit Bench(StreamRef stream = {}, const BenchOptions& options = {})
        : Bench(detail::StreamLease(stream), c_options(options)) {}

    // Ends the run in progress. True if the caller is to queue its work once more.
    [[nodiscard]] bool next() const {
        std::int32_t more = 0;
        check(evt_bench_next(handle(), &more));
        return more != 0;
    }

    // With manual_start, once after each next: what was queued before is not timed.
    void start() const { check(evt_bench_start(handle())); }

    // Before and after a run uses a stream that has no lasting handle, to find work that escapes.
    void inspect(StreamRef other) const {
        std::int32_t wanted = 0;
        check(evt_bench_inspect_stream(handle(), detail::StreamLease(other).handle(), &wanted));
    }

    [[nodiscard]] Side side() const {
        std::int32_t side = 0;
        check(evt_bench_side(handle(), &side));
        return static_cast<Side>(side);
    }

    [[nodiscard]] Comparison comparison() const {
        Comparison found{detail::sized<evt_comparison>()};
        check(evt_bench_comparison(handle(), &found));
        return found;
    }

    // In a comparison, this and the samples are the candidate's.
    [[nodiscard]] BenchStats result() const {
        BenchStats stats{detail::sized<evt_bench_stats>()};
        check(evt_bench_result(handle(), &stats));
        return stats;
    }

    // In the order taken.
    [[nodiscard]] std::vector<Milliseconds> samples() const {
        std::size_t count = 0;
        check(evt_bench_samples(handle(), nullptr, 0, &count));
        if (count == 0) return {};
        std::vector<double> ms(count);
        check(evt_bench_samples(handle(), ms.data(), ms.size(), &count));
        ms.resize(count);
        return std::vector<Milliseconds>(ms.begin(), ms.end());
    }

private:
    Bench(detail::StreamLease stream, const evt_bench_options& options)
        : Owner(create(stream.handle(), options)), stream_(std::move(stream)) {}

    static evt_bench create(evt_stream stream, const evt_bench_options& options) {
        evt_bench bench = nullptr;
        check(evt_bench_create(stream, &options, &bench));
        return bench;
    }

    // In C zero means the default, so a limit that has run out becomes the shortest there is.
    static std::int64_t c_limit(const std::optional<Timeout>& limit) noexcept {
        if (!limit) return 0;
        return limit->ns() == 0 ? 1 : limit->ns();
    }

    static evt_bench_options c_options(const BenchOptions& options) noexcept {
        auto c = detail::sized<evt_bench_options>();
        if (options.cold) c.flags |= EVT_BENCH_COLD;
        if (options.flush_by_writing) c.flags |= EVT_BENCH_FLUSH_BY_WRITING;
        if (options.manual_start) c.flags |= EVT_BENCH_MANUAL_START;
        if (!options.gate) c.flags |= EVT_BENCH_NO_GATE;
        if (!options.calibrate) c.flags |= EVT_BENCH_NO_CALIBRATION;
        if (options.sustained) c.flags |= EVT_BENCH_SUSTAINED;
        if (options.compare) c.flags |= EVT_BENCH_COMPARE;
        if (options.whole_context) c.flags |= EVT_BENCH_WHOLE_CONTEXT;
        c.warmup_runs = options.warmup_runs;
        c.min_samples = options.min_samples;
        c.max_samples = options.max_samples;
        c.max_time_ns = c_limit(options.max_time);
        c.timeout_ns = c_limit(options.timeout);
        c.target_noise = options.target_noise;
        c.margin = options.margin;
        return c;
    }

    detail::StreamLease stream_;
};

namespace detail {

template <class Work, class Setup>
Bench finished_bench(Work&& work, StreamRef stream, const BenchOptions& options, Setup&& setup) {
    Bench run(stream, options);
    while (run.next()) {
        setup();
        if (options.manual_start) run.start();
        work(run);
    }
    return run;
}

template <class Baseline, class Candidate, class Setup>
Comparison compare(Baseline& baseline, Candidate& candidate, StreamRef stream, BenchOptions options,
                   Setup&& setup) {
    options.compare = true;
    const auto take_turn = [&](const Bench& run) {
        if (run.side() == Side::baseline) {
            baseline();
        } else {
            candidate();
        }
    };
    return finished_bench(take_turn, stream, options, setup).comparison();
}

} // namespace detail

// Times what `work()` queues on the stream. If it throws, the gate opens and the exception passes.
template <class Work>
[[nodiscard]] BenchStats bench(Work&& work, StreamRef stream = {},
                               const BenchOptions& options = {}) {
    return detail::finished_bench([&](const Bench&) { work(); }, stream, options, [] {}).result();
}

// The same, with an untimed `setup()` before each run, to reset the inputs.
template <class Work, class Setup>
[[nodiscard]] BenchStats bench(Work&& work, StreamRef stream, BenchOptions options, Setup&& setup) {
    options.manual_start = true;
    return detail::finished_bench([&](const Bench&) { work(); }, stream, options, setup).result();
}

// Runs the two in turns until it is sure whether the candidate is faster, slower or the same.
template <class Baseline, class Candidate>
[[nodiscard]] Comparison compare(Baseline&& baseline, Candidate&& candidate, StreamRef stream = {},
                                 const BenchOptions& options = {}) {
    return detail::compare(baseline, candidate, stream, options, [] {});
}

// The same, with an untimed `setup()` before each run of either.
template <class Baseline, class Candidate, class Setup>
[[nodiscard]] Comparison compare(Baseline&& baseline, Candidate&& candidate, StreamRef stream,
                                 BenchOptions options, Setup&& setup) {
    options.manual_start = true;
    return detail::compare(baseline, candidate, stream, options, setup);
}

} // namespace gpuevent

#endif
