/* The benchmark's loops as a C program would write them. The evt_ symbols come from the copy of
 * the library that C# uses. Each loop gives the number of its calls that failed. */
#include <gpuevent/gpuevent.h>

int loop_record(evt_event event, evt_stream stream, int count) {
    int failures = 0;
    while (count-- > 0) failures += evt_record(event, stream) != EVT_OK;
    return failures;
}

int loop_query(evt_event event, int count) {
    int failures = 0;
    int32_t state = 0;
    while (count-- > 0) failures += evt_query(event, &state) != EVT_OK;
    return failures;
}

int loop_elapsed(evt_event start, evt_event end, int count) {
    int failures = 0;
    double ms = 0;
    while (count-- > 0) failures += evt_elapsed_ms(start, end, &ms) != EVT_OK;
    return failures;
}

int loop_create(evt_context context, int count) {
    int failures = 0;
    while (count-- > 0) {
        evt_event event = NULL;
        failures += evt_create(context, EVT_DEFAULT, &event) != EVT_OK;
        failures += evt_destroy(event) != EVT_OK;
    }
    return failures;
}
