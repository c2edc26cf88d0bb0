#include "accuracy.h"

#include <math.h>

enum { PLAIN_SAMPLES = 25 };

/* The delay kernel reads a clock that steps by a microsecond on older GPUs. */
static const double tolerance_floor_us = 2.0;
static const double tolerance_share = 0.01;

static evt_status time_plainly(const test_rig* rig, int64_t length_ns, double* median_us) {
    double ms[PLAIN_SAMPLES];
    for (int i = 0; i < PLAIN_SAMPLES; i++) {
        RETURN_IF_FAILED(evt_record(rig->start, rig->stream));
        RETURN_IF_FAILED(evt_stream_delay(rig->stream, length_ns));
        RETURN_IF_FAILED(evt_record(rig->end, rig->stream));
        RETURN_IF_FAILED(evt_synchronize_for(rig->end, WAIT_LIMIT_NS));
        RETURN_IF_FAILED(evt_elapsed_ms(rig->start, rig->end, &ms[i]));
    }
    *median_us = 1000 * median_of(ms, PLAIN_SAMPLES);
    return EVT_OK;
}

static evt_status run_bench(evt_bench bench, evt_stream stream, int64_t length_ns,
                            evt_bench_stats* stats) {
    for (;;) {
        int32_t more = 0;
        RETURN_IF_FAILED(evt_bench_next(bench, &more));
        if (!more) return evt_bench_result(bench, stats);
        RETURN_IF_FAILED(evt_stream_delay(stream, length_ns));
    }
}

static evt_status time_with_bench(const test_rig* rig, int64_t length_ns, evt_bench_stats* stats) {
    *stats = (evt_bench_stats){.size = sizeof *stats};
    evt_bench bench = NULL;
    RETURN_IF_FAILED(evt_bench_create(rig->stream, NULL, &bench));
    const evt_status status = run_bench(bench, rig->stream, length_ns, stats);
    evt_bench_destroy(bench);
    return status;
}

static bool is_calibrated(const evt_bench_stats* stats) {
    return (stats->applied & EVT_APPLIED_CALIBRATION) != 0;
}

/* No time may be too short. An uncalibrated one includes the host's part, which has no bound. */
static bool is_within_tolerance(const timing_row* row, bool overhead_is_known) {
    const double shortest = row->expected_us - row->tolerance_us;
    if (row->plain_us < shortest || row->bench_us < shortest) return false;
    if (!overhead_is_known || !is_calibrated(&row->bench)) return true;
    return row->bench_us <= row->expected_us + row->tolerance_us;
}

static evt_status measure_row(const test_rig* rig, int64_t length_ns, double overhead_us,
                              timing_row* row) {
    const bool overhead_is_known = !isnan(overhead_us);
    RETURN_IF_FAILED(time_plainly(rig, length_ns, &row->plain_us));
    RETURN_IF_FAILED(time_with_bench(rig, length_ns, &row->bench));
    row->length_us = (double)length_ns / 1000;
    row->expected_us = row->length_us + (overhead_is_known ? overhead_us : 0);
    row->bench_us = 1000 * row->bench.median_ms;
    row->tolerance_us = tolerance_floor_us + tolerance_share * row->length_us;
    row->passed = is_within_tolerance(row, overhead_is_known);
    return EVT_OK;
}

evt_status measure_accuracy(const test_rig* rig, accuracy_result* result) {
    static const int64_t lengths_ns[TIMING_COUNT] = {1000, 10000, 100000, 1000000};

    /* A kernel takes time to start and end. That is part of its length, for a profiler too. */
    evt_bench_stats shortest;
    RETURN_IF_FAILED(time_with_bench(rig, 1, &shortest));
    result->kernel_overhead_us = is_calibrated(&shortest) ? 1000 * shortest.median_ms : NAN;

    result->passed = true;
    for (int i = 0; i < TIMING_COUNT; i++) {
        timing_row* row = &result->timings[i];
        RETURN_IF_FAILED(measure_row(rig, lengths_ns[i], result->kernel_overhead_us, row));
        result->passed = result->passed && row->passed;
    }
    /* The longest work has given the clock the most time to rise. */
    const evt_bench_stats* longest = &result->timings[TIMING_COUNT - 1].bench;
    result->clock_step_ns = 1e6 * longest->clock_step_ms;
    result->sm_clock_mhz = longest->clock_mhz > 0 ? longest->clock_mhz : NAN;
    return EVT_OK;
}
