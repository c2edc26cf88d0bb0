/* The same zones from C, as the baseline of zones.py. */
#include <gpuevent/gpuevent.h>

int make_zones(__typeof__(evt_trace_begin)* begin, __typeof__(evt_trace_end)* end, evt_trace trace,
               evt_stream stream, int count) {
    evt_status status = EVT_OK;
    for (int made = 0; made < count && status == EVT_OK; ++made) {
        uint64_t zone = 0;
        status = begin(trace, stream, "zone", &zone);
        if (status == EVT_OK) status = end(trace, zone);
    }
    return status;
}
