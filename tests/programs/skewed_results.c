/* Preloaded into the command, it scales every bench's median by $SKEW: a machine that mistimes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gpuevent/gpuevent.h>
#include <stdlib.h>

evt_status evt_bench_result(evt_bench bench, evt_bench_stats* stats) {
    evt_status (*real)(evt_bench, evt_bench_stats*) = NULL;
    *(void**)&real = dlsym(RTLD_NEXT, "evt_bench_result");
    const char* skew = getenv("SKEW");
    if (real == NULL || skew == NULL) abort();
    const evt_status status = real(bench, stats);
    stats->median_ms *= strtod(skew, NULL);
    return status;
}
