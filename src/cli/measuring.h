/* Helpers for the measurements of gpuevent check. */
#ifndef GPUEVENT_CLI_MEASURING_H
#define GPUEVENT_CLI_MEASURING_H

#include <gpuevent/gpuevent.h>
#include <stdlib.h>

/* So that a stuck device ends the command. */
#define WAIT_LIMIT_NS 10000000000

#define RETURN_IF_FAILED(call)                 \
    do {                                       \
        const evt_status outcome = (call);     \
        if (outcome != EVT_OK) return outcome; \
    } while (0)

/* The objects that the measurements use. */
typedef struct {
    evt_context context;
    evt_stream stream;
    evt_event start;
    evt_event end;
    evt_event untimed;
} test_rig;

static inline int compare_doubles(const void* left, const void* right) {
    const double a = *(const double*)left;
    const double b = *(const double*)right;
    return (a > b) - (a < b);
}

/* Sorts the values; `count` is odd. */
static inline double median_of(double* values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

#endif
