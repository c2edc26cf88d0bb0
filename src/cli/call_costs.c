#include "call_costs.h"

#include <time.h>

/* A batch is far shorter than a driver's queue, so that no call in it blocks. */
enum { BATCHES = 11, CALLS_PER_BATCH = 100, PENDING_WORK_NS = 2000000 };

typedef evt_status (*rig_step)(const test_rig* rig);

static evt_status complete_events(const test_rig* rig) {
    RETURN_IF_FAILED(evt_record(rig->start, rig->stream));
    RETURN_IF_FAILED(evt_record(rig->end, rig->stream));
    return evt_synchronize_for(rig->end, WAIT_LIMIT_NS);
}

static evt_status leave_end_pending(const test_rig* rig) {
    RETURN_IF_FAILED(evt_stream_delay(rig->stream, PENDING_WORK_NS));
    return evt_record(rig->end, rig->stream);
}

static evt_status create_and_destroy(const test_rig* rig) {
    evt_event event = NULL;
    RETURN_IF_FAILED(evt_create(rig->context, EVT_DEFAULT, &event));
    return evt_destroy(event);
}

static evt_status record_timed(const test_rig* rig) { return evt_record(rig->end, rig->stream); }

static evt_status record_untimed(const test_rig* rig) {
    return evt_record(rig->untimed, rig->stream);
}

static evt_status query(const test_rig* rig) {
    int32_t state = 0;
    return evt_query(rig->end, &state);
}

static evt_status synchronize(const test_rig* rig) { return evt_synchronize(rig->end); }

static evt_status wait_on_stream(const test_rig* rig) {
    return evt_stream_wait_event(rig->stream, rig->end, 0);
}

static evt_status elapsed(const test_rig* rig) {
    double ms = 0;
    return evt_elapsed_ms(rig->start, rig->end, &ms);
}

static evt_status timestamp(const test_rig* rig) {
    int64_t ns = 0;
    return evt_timestamp_ns(rig->end, &ns);
}

static const struct {
    const char* name;
    const char* description;
    rig_step prepare;
    rig_step call;
} calls[CALL_COUNT] = {
    {"create_destroy", "evt_create + evt_destroy", complete_events, create_and_destroy},
    {"record_timed", "evt_record, timed", complete_events, record_timed},
    {"record_untimed", "evt_record, untimed", complete_events, record_untimed},
    {"query_pending", "evt_query, pending", leave_end_pending, query},
    {"query_complete", "evt_query, complete", complete_events, query},
    {"synchronize_complete", "evt_synchronize, complete", complete_events, synchronize},
    {"stream_wait_pending", "evt_stream_wait_event, pending", leave_end_pending, wait_on_stream},
    {"elapsed", "evt_elapsed_ms", complete_events, elapsed},
    {"timestamp", "evt_timestamp_ns", complete_events, timestamp},
};

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static evt_status time_batch(const test_rig* rig, rig_step call, double* ns_per_call) {
    const int64_t began = now_ns();
    for (int i = 0; i < CALLS_PER_BATCH; i++) RETURN_IF_FAILED(call(rig));
    *ns_per_call = (double)(now_ns() - began) / CALLS_PER_BATCH;
    return evt_stream_synchronize_for(rig->stream, WAIT_LIMIT_NS);
}

evt_status measure_call_costs(const test_rig* rig, call_cost costs[CALL_COUNT]) {
    for (int i = 0; i < CALL_COUNT; i++) {
        double ns[BATCHES];
        for (int batch = 0; batch < BATCHES; batch++) {
            RETURN_IF_FAILED(calls[i].prepare(rig));
            RETURN_IF_FAILED(time_batch(rig, calls[i].call, &ns[batch]));
        }
        costs[i] = (call_cost){calls[i].name, calls[i].description, median_of(ns, BATCHES)};
    }
    return EVT_OK;
}
