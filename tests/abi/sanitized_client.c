/* A race-free program that is built with ThreadSanitizer, on a library that is not. It must get no
 * report, so the library may share memory only through locks that the sanitizer can see. */
#define _POSIX_C_SOURCE 200809L
#include <gpuevent/gpuevent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 500 };

static evt_context context;
static evt_notifier notifier;
static evt_trace trace;

static void check(evt_status status) {
    if (status == EVT_OK) return;
    (void)fprintf(stderr, "%s\n", evt_last_error());
    abort();
}

static void* work(void* unused) {
    for (int round = 0; round < ROUNDS; round++) {
        evt_stream stream = NULL;
        evt_event event = NULL;
        uint64_t zone = 0;
        evt_completion completions[4];
        evt_zone_stats row;
        size_t count = 0;
        check(evt_stream_create(context, 0, 0, &stream));
        check(evt_stream_set_name(stream, "worker"));
        check(evt_create(context, 0, &event));
        check(evt_trace_begin(trace, stream, round % 2 == 0 ? "even" : "odd", &zone));
        check(evt_stream_delay(stream, 2000));
        check(evt_trace_end(trace, zone));
        check(evt_record(event, stream));
        check(evt_notifier_watch(notifier, event, 1));
        check(evt_notifier_drain(notifier, completions, 4, &count));
        check(evt_synchronize(event));
        check(evt_trace_summary(trace, &row, sizeof row, 1, &count));
        check(evt_destroy(event));
        check(evt_stream_destroy(stream));
    }
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    check(evt_context_open(EVT_BACKEND_HOST, 0, &context));
    check(evt_notifier_create(&notifier));
    check(evt_trace_create(NULL, &trace));
    for (int index = 0; index < THREADS; index++) {
        if (pthread_create(&threads[index], NULL, work, NULL) != 0) return 1;
    }
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    check(evt_trace_destroy(trace));
    check(evt_notifier_destroy(notifier));
    check(evt_context_destroy(context));
    return 0;
}
