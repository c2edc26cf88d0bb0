/* What a plain pair of events and a bench read for work of known length. */
#ifndef GPUEVENT_CLI_ACCURACY_H
#define GPUEVENT_CLI_ACCURACY_H

#include <stdbool.h>

#include "measuring.h"

enum { TIMING_COUNT = 4 };

typedef struct {
    double length_us;   /* as asked of evt_stream_delay */
    double expected_us; /* with the kernel's own start and end */
    double plain_us;
    double bench_us;
    double tolerance_us;
    evt_bench_stats bench;
    bool passed;
} timing_row;

typedef struct {
    double kernel_overhead_us; /* NaN where there is no calibration to find it with */
    double clock_step_ns;
    double sm_clock_mhz; /* NaN where it cannot be read */
    timing_row timings[TIMING_COUNT];
    bool passed;
} accuracy_result;

evt_status measure_accuracy(const test_rig* rig, accuracy_result* result);

#endif
