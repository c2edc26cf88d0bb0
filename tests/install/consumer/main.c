/* Another project's program. */
#include <gpuevent/gpuevent.h>

#include <stdio.h>

int main(void) {
    evt_context context;
    evt_event event;
    if (evt_context_open(EVT_BACKEND_HOST, 0, &context) != EVT_OK ||
        evt_create(context, EVT_DEFAULT, &event) != EVT_OK || evt_record(event, NULL) != EVT_OK ||
        evt_synchronize(event) != EVT_OK) {
        fprintf(stderr, "%s\n", evt_last_error());
        return 1;
    }
    return evt_version() != (EVT_VERSION_MAJOR << 16 | EVT_VERSION_MINOR << 8 | EVT_VERSION_PATCH);
}
