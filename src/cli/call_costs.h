/* How long each common call takes on the host. */
#ifndef GPUEVENT_CLI_CALL_COSTS_H
#define GPUEVENT_CLI_CALL_COSTS_H

#include "measuring.h"

enum { CALL_COUNT = 9 };

typedef struct {
    const char* name; /* kept for ever: it is in the JSON */
    const char* description;
    double ns;
} call_cost;

evt_status measure_call_costs(const test_rig* rig, call_cost costs[CALL_COUNT]);

#endif
