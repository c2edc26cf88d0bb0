/* A program written for version 1.1, which every later library must run. On the host backend, it
 * calls each function that 1.1 added and passes each struct that 1.1 grew; the 1.0 client covers
 * the rest. Neither it nor the header beside it is ever edited. */
#define _POSIX_C_SOURCE 200809L
#include <gpuevent/gpuevent.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == EVT_OK, #call, __LINE__)

/* Follows a struct, to show a later library writing past the size that we gave it. */
#define GUARD 0x5a5a5a5a5a5a5a5aULL
#define GUARDED(type)   \
    struct {            \
        type value;     \
        uint64_t guard; \
    }

static const int64_t millisecond = 1000000;
static const int64_t minute = 60000000000;

static void expect(int holds, const char* text, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, text, evt_last_error());
    exit(1);
}

static void use_default_context(evt_context context) {
    EXPECT(evt_stream_synchronize(NULL) == EVT_ERROR_NO_DRIVER);
    OK(evt_context_set_default(context));
    OK(evt_stream_synchronize(NULL));
    OK(evt_context_set_default(NULL));
    EXPECT(evt_stream_synchronize(NULL) == EVT_ERROR_NO_DRIVER);
}

static void use_context_record(evt_context context, evt_stream stream) {
    evt_event start;
    evt_event stop;
    double ms = 0;

    OK(evt_create(context, EVT_DEFAULT, &start));
    OK(evt_create(context, EVT_DEFAULT, &stop));
    OK(evt_record_context(start, context));
    OK(evt_stream_delay(stream, 2 * millisecond));
    OK(evt_record_context(stop, NULL));
    OK(evt_synchronize_for(stop, minute));
    OK(evt_elapsed_ms(start, stop, &ms));
    EXPECT(ms > 1.99);
    OK(evt_destroy(start));
    OK(evt_destroy(stop));
}

static void use_comparison(evt_stream stream) {
    GUARDED(evt_bench_options) options = {{.size = sizeof(evt_bench_options)}, GUARD};
    GUARDED(evt_bench_stats) stats = {{.size = sizeof(evt_bench_stats)}, GUARD};
    GUARDED(evt_comparison) comparison = {{.size = sizeof(evt_comparison)}, GUARD};
    evt_bench bench;
    int32_t more = 0;
    int32_t side = 0;

    options.value.flags = EVT_BENCH_COMPARE;
    options.value.min_samples = 20;
    options.value.max_samples = 20;
    options.value.margin = 0.05;
    OK(evt_bench_create(stream, &options.value, &bench));
    EXPECT(evt_bench_comparison(bench, &comparison.value) == EVT_ERROR_NOT_READY);
    for (OK(evt_bench_next(bench, &more)); more; OK(evt_bench_next(bench, &more))) {
        OK(evt_bench_side(bench, &side));
        OK(evt_stream_delay(stream, side == 0 ? millisecond : 10 * millisecond));
    }
    OK(evt_bench_comparison(bench, &comparison.value));
    EXPECT(comparison.value.rounds == 20 && comparison.guard == GUARD);
    EXPECT(comparison.value.baseline_ms > 0.99 && comparison.value.candidate_ms > 9.9);
    EXPECT(comparison.value.ratio > 1 && comparison.value.ratio_high >= comparison.value.ratio);
    EXPECT(comparison.value.verdict != EVT_VERDICT_FASTER);
    OK(evt_bench_result(bench, &stats.value));
    EXPECT(stats.value.median_ms > 9.9 && stats.value.clock_mhz == 0 && stats.guard == GUARD);
    OK(evt_bench_destroy(bench));
}

static uint64_t add_zone(evt_trace trace, evt_stream stream, uint64_t tag) {
    uint64_t zone = 0;

    OK(evt_trace_begin_tagged(trace, stream, "step", tag, EVT_ZONE_KERNELS, &zone));
    OK(evt_stream_delay(stream, millisecond));
    OK(evt_trace_end(trace, zone));
    return zone;
}

static void use_finished_zones(evt_trace trace, evt_stream stream) {
    GUARDED(evt_trace_counts) counts = {{.size = sizeof(evt_trace_counts)}, GUARD};
    GUARDED(evt_zone_stats) row = {{0}, GUARD};
    GUARDED(evt_zone) zone = {{0}, GUARD};
    uint64_t cursor = 0;
    size_t count = 0;

    OK(evt_trace_set_enabled(trace, 0));
    add_zone(trace, stream, 6);
    OK(evt_trace_set_enabled(trace, 1));
    const uint64_t id = add_zone(trace, stream, 7);
    OK(evt_trace_write(trace, "/dev/null", minute));

    OK(evt_trace_read(trace, &cursor, &zone.value, sizeof zone.value, 1, &count));
    EXPECT(count == 1 && zone.value.id == id && zone.value.tag == 7 && zone.guard == GUARD);
    EXPECT(zone.value.state == EVT_PROGRESS_FINISHED && zone.value.source == EVT_SOURCE_STREAM);
    EXPECT(zone.value.queued_ns > 0);
    OK(evt_trace_summary(trace, &row.value, sizeof row.value, 1, &count));
    EXPECT(count == 1 && row.value.median_lead_ms < 60000 && row.guard == GUARD);

    OK(evt_trace_reset(trace));
    OK(evt_trace_summary(trace, NULL, sizeof row.value, 0, &count));
    OK(evt_trace_count(trace, &counts.value));
    EXPECT(count == 0 && counts.value.finished == 1);
    EXPECT(counts.value.dumps == 0 && counts.guard == GUARD);
}

static void use_unfinished_zones(evt_trace trace, evt_stream stream) {
    GUARDED(evt_zone) zone = {{0}, GUARD};
    size_t count = 0;

    OK(evt_stream_delay(stream, minute)); /* nothing waits for it */
    const uint64_t id = add_zone(trace, stream, 8);
    OK(evt_trace_unfinished(trace, &zone.value, sizeof zone.value, 1, &count));
    EXPECT(count == 1 && zone.value.id == id && zone.guard == GUARD);
    EXPECT(zone.value.state == EVT_PROGRESS_QUEUED && zone.value.end_ns == INT64_MIN);
    EXPECT(strcmp(zone.value.name, "step") == 0);
}

static void use_trace(evt_stream stream) {
    GUARDED(evt_trace_options) options = {{.size = sizeof(evt_trace_options)}, GUARD};
    evt_trace trace;

    options.value.flags = EVT_TRACE_SURVIVE_FAULTS;
    options.value.stall_ns = 10 * minute;
    options.value.dump_path = "client-1.1-stall.json";
    OK(evt_trace_create(&options.value, &trace));
    use_finished_zones(trace, stream);
    use_unfinished_zones(trace, stream);
    OK(evt_trace_destroy(trace));
}

int main(void) {
    evt_context context;
    evt_stream stream;

    /* With no default backend to fall back on, a NULL stream shows which context is the default. */
    setenv("GPUEVENT_BACKEND", "cuda", 1);
    setenv("GPUEVENT_CUDA_LIBRARY", "/no/such/driver", 1);
    EXPECT(evt_version() >> 8 >= 0x101 && evt_version() >> 16 == 1);
    OK(evt_context_open(EVT_BACKEND_HOST, 0, &context));
    OK(evt_stream_create(context, 0, 0, &stream));
    use_default_context(context);
    use_context_record(context, stream);
    use_comparison(stream);
    use_trace(stream);
    OK(evt_stream_destroy(stream));
    OK(evt_context_destroy(context));
    return 0;
}
