#include "bench/bench.hpp"

#include "api/sized_struct.hpp"

using namespace gpuevent;

namespace {

constexpr uint32_t kBenchFlags =
    EVT_BENCH_COLD | EVT_BENCH_FLUSH_BY_WRITING | EVT_BENCH_MANUAL_START | EVT_BENCH_NO_GATE |
    EVT_BENCH_NO_CALIBRATION | EVT_BENCH_COMPARE | EVT_BENCH_SUSTAINED | EVT_BENCH_WHOLE_CONTEXT;

evt_bench_stats stats_without_times() {
    evt_bench_stats stats{};
    stats.median_ms = stats.median_low_ms = stats.median_high_ms = stats.mean_ms = kNoTime;
    stats.min_ms = stats.max_ms = stats.q1_ms = stats.q3_ms = stats.p99_ms = kNoTime;
    stats.raw_median_ms = stats.offset_ms = stats.clock_step_ms = stats.host_ms = kNoTime;
    return stats;
}

evt_comparison comparison_without_times() {
    evt_comparison comparison{};
    comparison.baseline_ms = comparison.candidate_ms = kNoTime;
    comparison.ratio = comparison.ratio_low = comparison.ratio_high = kNoTime;
    comparison.baseline_mean_ms = comparison.candidate_mean_ms = kNoTime;
    comparison.baseline_host_ms = comparison.candidate_host_ms = comparison.loop_ratio = kNoTime;
    return comparison;
}

} // namespace

evt_status evt_bench_create(evt_stream stream, const evt_bench_options* options, evt_bench* bench) {
    return enter_to_create(__func__, bench, "bench", [&](Handle& made) {
        evt_bench_options chosen;
        EVT_TRY(read_options(options, chosen));
        EVT_TRY(check_flags(chosen.flags, kBenchFlags));
        return create_bench(Handle(stream), chosen, made);
    });
}

evt_status evt_bench_next(evt_bench bench, int32_t* more) {
    return enter(__func__, [&] {
        EVT_TRY(reset(more, "more", 0));
        bool again = false;
        EVT_TRY(with(bench_table, bench, [&](Bench& found) { return found.next(again); }));
        *more = again ? 1 : 0;
        return EVT_OK;
    });
}

evt_status evt_bench_start(evt_bench bench) {
    return enter(__func__, [&] {
        return with(bench_table, bench, [](Bench& found) { return found.start(); });
    });
}

evt_status evt_bench_inspect_stream(evt_bench bench, evt_stream stream, int32_t* wanted) {
    return enter(__func__, [&] {
        EVT_TRY(reset(wanted, "wanted", 0));
        bool is_wanted = false;
        EVT_TRY(with(bench_table, bench, [&](Bench& found) {
            return found.inspect_stream(Handle(stream), is_wanted);
        }));
        *wanted = is_wanted ? 1 : 0;
        return EVT_OK;
    });
}

evt_status evt_bench_side(evt_bench bench, int32_t* side) {
    return enter(__func__, [&] {
        EVT_TRY(reset(side, "side", 0));
        return with(bench_table, bench, [&](const Bench& found) {
            *side = found.side();
            return EVT_OK;
        });
    });
}

evt_status evt_bench_comparison(evt_bench bench, evt_comparison* comparison) {
    return enter(__func__, [&] {
        return fill_struct(comparison, "comparison", comparison_without_times(),
                           [&](evt_comparison& filled) {
                               return with(bench_table, bench,
                                           [&](Bench& found) { return found.comparison(filled); });
                           });
    });
}

evt_status evt_bench_result(evt_bench bench, evt_bench_stats* stats) {
    return enter(__func__, [&] {
        return fill_struct(stats, "stats", stats_without_times(), [&](evt_bench_stats& filled) {
            return with(bench_table, bench, [&](Bench& found) { return found.result(filled); });
        });
    });
}

evt_status evt_bench_samples(evt_bench bench, double* ms, size_t capacity, size_t* count) {
    return enter(__func__, [&] {
        EVT_TRY(reset(count, "count", 0U));
        EVT_TRY(check_array(ms, capacity, "ms"));
        return with(bench_table, bench, [&](Bench& found) {
            *count = found.copy_samples({ms, capacity});
            return EVT_OK;
        });
    });
}

evt_status evt_bench_destroy(evt_bench bench) {
    return enter_to_destroy(__func__, bench_table, Handle(bench));
}
