/* Controls of the test driver. Take them from it with dlsym; the real driver has none.
 * A function's `name` is the one cuGetProcAddress takes ("cuEventDestroy"); NULL means all. */
#ifndef FAKE_CUDA_H
#define FAKE_CUDA_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define FAKE_CUDA_CONTEXTS 0
#define FAKE_CUDA_STREAMS 1
#define FAKE_CUDA_EVENTS 2
#define FAKE_CUDA_MODULES 3
#define FAKE_CUDA_GRAPHS 4 /* instantiated ones too */
#define FAKE_CUDA_MEMORY 5 /* allocations and registrations */
#define FAKE_CUDA_KINDS 6

/* How many objects of a kind exist. Those of a destroyed context do not count. */
int64_t fake_cuda_live(int32_t kind);

/* Gives the handle of each live stream, then of each event. `visit` must not call the driver. */
void fake_cuda_visit_streams_and_events(void (*visit)(uintptr_t handle, void* argument),
                                        void* argument);

/* Calls so far, by all threads. */
int64_t fake_cuda_calls(const char* name);

/* The nth call from now (1 is the next; 0 disarms) by any thread does nothing and returns `error`.
 * A destroy that fails still destroys. Calls that the real driver never refuses are passed over:
 * popping a context, exchanging the capture mode and naming an error. */
void fake_cuda_fail_call(const char* name, int64_t nth, int32_t error);

/* The symbol whose call failed since the last fake_cuda_fail_call, or NULL. */
const char* fake_cuda_failed_call(void);

/* The next call by any thread first waits that long, as if its thread kept losing the CPU. */
void fake_cuda_hold_up_call(const char* name, int64_t ms);

/* cuGetProcAddress succeeds with a null pointer for this one name. NULL hides nothing. */
void fake_cuda_hide(const char* name);

/* Answers every call as the toolkit's stub does. */
void fake_cuda_set_stub(int32_t on);

/* From now on the device clock gains this many parts per million on CLOCK_MONOTONIC. */
void fake_cuda_set_drift(double ppm);

/* What later launches of evt_read_clock see; 1,980 at first. No kernel's length depends on it. */
void fake_cuda_set_sm_clock(double mhz);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
