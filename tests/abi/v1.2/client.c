/* A program written for version 1.2, which every later library must run. On the host backend, it
 * calls each function that 1.2 added and passes each struct that 1.2 grew; the earlier clients
 * cover the rest. Neither it nor the header beside it is ever edited. */
#define _POSIX_C_SOURCE 200809L
#include <gpuevent/gpuevent.h>

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static size_t finish(evt_future future) {
    int32_t done = 0;
    size_t index = 0;

    while (!done) OK(evt_future_synchronize(future, millisecond, &done, &index));
    OK(evt_future_destroy(future));
    return index;
}

static void use_futures(evt_context context, evt_stream stream) {
    evt_event events[2];
    evt_future future;

    OK(evt_create(context, EVT_DEFAULT, &events[0]));
    OK(evt_create(context, EVT_DEFAULT, &events[1]));
    OK(evt_stream_delay(stream, 3 * millisecond));
    OK(evt_record(events[1], stream));
    OK(evt_future_of_any(events, 2, minute, &future));
    EXPECT(finish(future) == 1);
    OK(evt_future_of_all(events, 2, minute, &future));
    EXPECT(finish(future) == SIZE_MAX);
    OK(evt_future_of_stream(stream, minute, &future));
    finish(future);
    OK(evt_future_of_context(context, minute, &future));
    finish(future);
    OK(evt_context_synchronize_for(context, minute));
    OK(evt_destroy(events[0]));
    OK(evt_destroy(events[1]));
}

static uint64_t next_tag(evt_notifier notifier) {
    struct pollfd readable = {.events = POLLIN};
    evt_completion completion;
    size_t count = 0;

    OK(evt_notifier_fd(notifier, &readable.fd));
    EXPECT(poll(&readable, 1, 60000) == 1);
    OK(evt_notifier_drain(notifier, &completion, 1, &count));
    EXPECT(count == 1 && completion.status == EVT_OK);
    return completion.tag;
}

static void use_watches(evt_context context, evt_stream stream) {
    evt_notifier notifier;
    evt_future future;

    OK(evt_notifier_create(&notifier));
    OK(evt_stream_delay(stream, millisecond));
    OK(evt_notifier_watch_context(notifier, context, 1));
    EXPECT(next_tag(notifier) == 1);
    OK(evt_future_of_stream(stream, minute, &future));
    OK(evt_notifier_watch_future(notifier, future, 2));
    EXPECT(next_tag(notifier) == 2);
    finish(future);
    OK(evt_notifier_destroy(notifier));
}

static void use_host_times(evt_stream stream) {
    GUARDED(evt_bench_options) options = {{.size = sizeof(evt_bench_options)}, GUARD};
    GUARDED(evt_bench_stats) stats = {{.size = sizeof(evt_bench_stats)}, GUARD};
    GUARDED(evt_comparison) comparison = {{.size = sizeof(evt_comparison)}, GUARD};
    evt_bench bench;
    int32_t more = 0;

    options.value.flags = EVT_BENCH_COMPARE | EVT_BENCH_WHOLE_CONTEXT;
    options.value.min_samples = options.value.max_samples = 5;
    OK(evt_bench_create(stream, &options.value, &bench));
    while (OK(evt_bench_next(bench, &more)), more) OK(evt_stream_delay(stream, millisecond));
    more = 1;
    OK(evt_bench_inspect_stream(bench, stream, &more));
    EXPECT(more == 0);
    OK(evt_bench_result(bench, &stats.value));
    EXPECT(stats.value.host_ms > 0 && stats.guard == GUARD);
    OK(evt_bench_comparison(bench, &comparison.value));
    EXPECT(comparison.value.baseline_mean_ms > 0.9 && comparison.value.candidate_host_ms > 0);
    EXPECT(comparison.value.loop_ratio > 0 && comparison.guard == GUARD);
    OK(evt_bench_destroy(bench));
}

static void use_attached_trace(evt_stream stream) {
    GUARDED(evt_trace_info) info = {{.size = sizeof(evt_trace_info)}, GUARD};
    GUARDED(evt_zone_stats) row = {{0}, GUARD};
    const double bounds_ms[] = {0.5, 60000};
    uint64_t counts[2];
    char report[4096];
    evt_trace own;
    evt_trace attached;
    uint64_t zone = 0;
    size_t count = 0;

    OK(evt_trace_create(NULL, &own));
    OK(evt_trace_begin(own, stream, "step", &zone));
    OK(evt_stream_delay(stream, millisecond));
    OK(evt_trace_end(own, zone));
    OK(evt_trace_write(own, "/dev/null", minute));
    EXPECT(evt_trace_wants_zone(own, stream) == 1);
    OK(evt_trace_attach((int32_t)getpid(), 0, &attached));
    OK(evt_trace_destroy(own));

    OK(evt_trace_describe(attached, &info.value));
    EXPECT(info.value.pid == getpid() && info.value.process_state == EVT_PROCESS_RUNNING);
    EXPECT(info.value.busy_ms > 0.9 && info.value.fault == EVT_OK && info.guard == GUARD);
    OK(evt_trace_summary(attached, &row.value, sizeof row.value, 1, &count));
    EXPECT(count == 1 && row.value.self_ms == row.value.total_ms && row.value.timed == 1);
    EXPECT(row.value.source == EVT_SOURCE_STREAM && row.guard == GUARD);
    OK(evt_trace_histogram(attached, "step", bounds_ms, 2, counts));
    EXPECT(counts[0] == 0 && counts[1] == 1);
    OK(evt_trace_report(attached, report, sizeof report, &count));
    EXPECT(count == strlen(report) && strstr(report, "step") != NULL);
    EXPECT(evt_trace_reset(attached) == EVT_ERROR_UNSUPPORTED);
    OK(evt_trace_destroy(attached));
}

int main(void) {
    evt_context context;
    evt_stream stream;

    EXPECT(evt_version() >> 8 >= 0x102 && evt_version() >> 16 == 1);
    OK(evt_context_open(EVT_BACKEND_HOST, 0, &context));
    OK(evt_stream_create(context, 0, 0, &stream));
    use_futures(context, stream);
    use_watches(context, stream);
    use_host_times(stream);
    use_attached_trace(stream);
    OK(evt_stream_destroy(stream));
    OK(evt_context_destroy(context));
    return 0;
}
