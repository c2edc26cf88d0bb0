/* A program written for version 1.0, which every later library must run. It calls each function on
 * the host backend. Neither it nor the header beside it is ever edited. */
#define _POSIX_C_SOURCE 200809L
#include <gpuevent/gpuevent.h>

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == EVT_OK, #call, __LINE__)

/* Follows a struct, to show a later library writing past the size that we gave it. */
#define GUARD 0x5a5a5a5a5a5a5a5aULL

static const int64_t millisecond = 1000000;
static const int64_t minute = 60000000000;

static void expect(int holds, const char* text, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, text, evt_last_error());
    exit(1);
}

static void use_statuses(void) {
    EXPECT(evt_version() >> 16 == 1);
    EXPECT(strcmp(evt_status_name(EVT_ERROR_TIMEOUT), "EVT_ERROR_TIMEOUT") == 0);
    EXPECT(evt_synchronize((evt_event)EVT_INVALID_HANDLE) == EVT_ERROR_INVALID_HANDLE);
    EXPECT(evt_last_error()[0] != '\0' && evt_last_driver_error() == 0);
}

static void use_devices(evt_context context) {
    struct {
        evt_backend_info info;
        uint64_t guard;
    } backend = {{.size = sizeof(evt_backend_info)}, GUARD};
    struct {
        evt_device_info info;
        uint64_t guard;
    } device = {{.size = sizeof(evt_device_info)}, GUARD};
    int32_t count = 0;

    OK(evt_device_count(EVT_BACKEND_HOST, &count));
    OK(evt_backend_describe(EVT_BACKEND_HOST, &backend.info));
    EXPECT(count == 1 && backend.info.device_count == 1 && backend.guard == GUARD);
    OK(evt_device_describe(EVT_BACKEND_HOST, 0, &device.info));
    EXPECT(device.info.name[0] != '\0');
    OK(evt_context_info(context, &device.info));
    EXPECT(device.info.backend == EVT_BACKEND_HOST && device.guard == GUARD);
    OK(evt_context_push(context));
    OK(evt_context_pop(context));
    OK(evt_context_synchronize(context));
}

static void use_events(evt_context context, evt_stream stream) {
    evt_event events[2];
    int32_t state = 0;
    double ms = 0;
    size_t index = 9;
    int64_t ns = 0;

    OK(evt_create(context, EVT_DEFAULT, &events[0]));
    OK(evt_create(NULL, EVT_BLOCKING_SYNC, &events[1]));
    OK(evt_query(events[0], &state));
    EXPECT(state == EVT_STATE_UNRECORDED);
    EXPECT(evt_elapsed_ms(events[0], events[1], &ms) == EVT_ERROR_NOT_RECORDED && isnan(ms));
    OK(evt_stream_wait_event(stream, events[0], EVT_IF_RECORDED));

    OK(evt_record(events[0], stream));
    OK(evt_stream_delay(stream, 2 * millisecond));
    OK(evt_record_with_flags(events[1], stream, EVT_EXTERNAL));
    OK(evt_synchronize_any(events, 2, minute, &index));
    EXPECT(index == 0);
    OK(evt_synchronize_all(events, 2, EVT_FOREVER));
    OK(evt_synchronize(events[0]));
    OK(evt_synchronize_for(events[1], 0));
    OK(evt_elapsed_ms(events[0], events[1], &ms));
    OK(evt_timestamp_ns(events[1], &ns));
    EXPECT(ms > 1.99 && ns > 0);
    OK(evt_destroy(events[0]));
    OK(evt_destroy(events[1]));
    EXPECT(evt_query(events[0], &state) == EVT_ERROR_INVALID_HANDLE);
}

static void use_streams(evt_stream stream) {
    evt_context context;
    evt_stream other;
    int32_t idle = 0;

    OK(evt_stream_context(stream, &context));
    OK(evt_stream_create(context, EVT_STREAM_NON_BLOCKING, 0, &other));
    OK(evt_context_destroy(context));
    OK(evt_stream_delay(other, millisecond));
    OK(evt_stream_wait_streams(&stream, 1, &other, 1));
    OK(evt_stream_synchronize(stream));
    OK(evt_stream_query(other, &idle));
    EXPECT(idle == 1);
    OK(evt_stream_synchronize_for(other, minute));
    OK(evt_stream_destroy(other));
}

static void use_what_the_host_lacks(evt_context context, evt_stream stream) {
    uint8_t bytes[EVT_IPC_HANDLE_SIZE] = {1};
    void* native = NULL;
    evt_context no_context;
    evt_stream no_stream;
    evt_event no_event;
    evt_event event;

    OK(evt_create(context, EVT_DISABLE_TIMING, &event));
    EXPECT(evt_context_native(context, &native) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_stream_native(stream, &native) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_native(event, &native) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_context_wrap(EVT_BACKEND_HOST, bytes, &no_context) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_stream_wrap(context, bytes, &no_stream) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_wrap(context, bytes, 0, &no_event) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_ipc_open(context, bytes, &no_event) == EVT_ERROR_UNSUPPORTED);
    EXPECT(evt_ipc_export(event, bytes) == EVT_ERROR_UNSUPPORTED);
    EXPECT((uintptr_t)no_event == EVT_INVALID_HANDLE);
    OK(evt_destroy(no_event));
    OK(evt_destroy(event));
}

static void expect_completion(evt_notifier notifier, uint64_t tag) {
    struct pollfd readable = {.events = POLLIN};
    evt_completion completion;
    size_t count = 0;

    OK(evt_notifier_fd(notifier, &readable.fd));
    EXPECT(poll(&readable, 1, 60000) == 1);
    OK(evt_notifier_drain(notifier, &completion, 1, &count));
    EXPECT(count == 1 && completion.tag == tag && completion.status == EVT_OK);
}

static void use_notifier(evt_stream stream) {
    evt_notifier notifier;
    evt_event event;

    OK(evt_notifier_create(&notifier));
    OK(evt_create(NULL, EVT_SPIN_SYNC, &event));
    OK(evt_record(event, stream));
    OK(evt_notifier_watch(notifier, event, 7));
    expect_completion(notifier, 7);
    OK(evt_notifier_watch_stream(notifier, stream, 8));
    expect_completion(notifier, 8);
    OK(evt_notifier_cancel(notifier, 8));
    OK(evt_destroy(event));
    OK(evt_notifier_destroy(notifier));
}

static void use_bench(evt_stream stream) {
    struct {
        evt_bench_options options;
        uint64_t guard;
    } in = {{.size = sizeof(evt_bench_options), .min_samples = 5, .max_samples = 5}, GUARD};
    struct {
        evt_bench_stats stats;
        uint64_t guard;
    } out = {{.size = sizeof(evt_bench_stats)}, GUARD};
    evt_bench bench;
    int32_t more = 0;
    double samples[8];
    size_t count = 0;

    in.options.flags = EVT_BENCH_MANUAL_START;
    OK(evt_bench_create(stream, &in.options, &bench));
    for (OK(evt_bench_next(bench, &more)); more; OK(evt_bench_next(bench, &more))) {
        OK(evt_bench_start(bench));
        OK(evt_stream_delay(stream, millisecond));
    }
    OK(evt_bench_result(bench, &out.stats));
    EXPECT(out.stats.count == 5 && out.stats.median_ms > 0.99 && out.guard == GUARD);
    OK(evt_bench_samples(bench, samples, 8, &count));
    EXPECT(count == 5 && samples[4] >= out.stats.min_ms && samples[4] <= out.stats.max_ms);
    OK(evt_bench_destroy(bench));
}

static void use_trace(evt_stream stream) {
    struct {
        evt_trace_options options;
        uint64_t guard;
    } in = {{.size = sizeof(evt_trace_options), .label = "client"}, GUARD};
    struct {
        evt_trace_counts counts;
        uint64_t guard;
    } out = {{.size = sizeof(evt_trace_counts)}, GUARD};
    const char* names[2] = {"first", "second"};
    const char* path = "client-1.0-trace.json";
    evt_zone_stats rows[2];
    evt_zone zones[2];
    evt_trace trace;
    uint64_t zone = 0;
    uint64_t cursor = 0;
    size_t count = 0;

    OK(evt_stream_set_name(stream, "main"));
    OK(evt_trace_create(&in.options, &trace));
    for (int i = 0; i < 2; i++) {
        OK(evt_trace_begin(trace, stream, names[i], &zone));
        OK(evt_stream_delay(stream, millisecond));
        OK(evt_trace_end(trace, zone));
    }
    OK(evt_trace_write(trace, path, minute));
    EXPECT(remove(path) == 0);
    OK(evt_trace_count(trace, &out.counts));
    EXPECT(out.counts.finished == 2 && out.guard == GUARD);
    OK(evt_trace_summary(trace, rows, sizeof rows[0], 2, &count));
    EXPECT(count == 2 && rows[1].total_ms > 0.99 && strcmp(rows[1].name, "second") == 0);
    OK(evt_trace_read(trace, &cursor, zones, sizeof zones[0], 2, &count));
    EXPECT(count == 2 && zones[1].id == zone && strcmp(zones[1].stream_name, "main") == 0);
    OK(evt_trace_destroy(trace));
}

static void use_opencl_switch(void) {
    OK(evt_set_use_opencl(1));
    EXPECT(!evt_have_opencl() && !evt_use_opencl() && !evt_have_amd_blas() && !evt_have_amd_fft());
    OK(evt_opencl_finish());
}

int main(void) {
    evt_context context;
    evt_stream stream;

    setenv("GPUEVENT_BACKEND", "host", 1);
    setenv("GPUEVENT_OPENCL_LIBRARY", "disabled", 1);
    use_statuses();
    OK(evt_context_open(EVT_BACKEND_HOST, 0, &context));
    OK(evt_stream_create(context, 0, 0, &stream));
    use_devices(context);
    use_events(context, stream);
    use_streams(stream);
    use_what_the_host_lacks(context, stream);
    use_notifier(stream);
    use_bench(stream);
    use_trace(stream);
    use_opencl_switch();
    OK(evt_stream_destroy(stream));
    OK(evt_context_destroy(context));
    return 0;
}
