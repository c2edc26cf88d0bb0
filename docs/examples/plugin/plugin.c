/* A plugin that uses gpuevent, for a host that knows nothing of it. It has no clean-up hook:
 * libgpuevent stays loaded when its last user goes, so each load finds the driver ready. */
#include <gpuevent/gpuevent.h>
#include <stdio.h>

/* Times 20 us of work. Returns milliseconds, or -1. */
double plugin_run(void) {
    evt_stream stream = NULL;
    evt_event start = NULL;
    evt_event end = NULL;
    double ms = 0;

    evt_status status = evt_stream_create(NULL, EVT_STREAM_NON_BLOCKING, 0, &stream);
    if (status == EVT_OK) status = evt_create(NULL, EVT_DEFAULT, &start);
    if (status == EVT_OK) status = evt_create(NULL, EVT_DEFAULT, &end);
    if (status == EVT_OK) status = evt_record(start, stream);
    if (status == EVT_OK) status = evt_stream_delay(stream, 20000);
    if (status == EVT_OK) status = evt_record(end, stream);
    if (status == EVT_OK) status = evt_synchronize(end);
    if (status == EVT_OK) status = evt_elapsed_ms(start, end, &ms);
    if (status != EVT_OK) fprintf(stderr, "%s: %s\n", evt_status_name(status), evt_last_error());

    /* Safe however far we got: destroying NULL or a failed call's handle succeeds. */
    evt_destroy(end);
    evt_destroy(start);
    evt_stream_destroy(stream);
    return status == EVT_OK ? ms : -1;
}
