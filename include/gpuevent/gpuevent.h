/* gpuevent: order, wait for and time GPU work. This header is the whole ABI.
 * SPDX-License-Identifier: MIT
 *
 * Rules that hold for every function:
 *
 * Handles   are checked, never dereferenced. A garbage, destroyed or wrong-kind one gives
 *           EVT_ERROR_INVALID_HANDLE. A handle works on after its parent's is destroyed. In the
 *           child of a fork, inherited handles give EVT_ERROR_FORKED.
 * Threads   Any thread may make any call at any time, a destroy during another call included.
 *           Every call but push and pop leaves the thread's driver state as it found it.
 * Results   go in trailing out-parameters, which must not be NULL. On failure a time is NaN
 *           (INT64_MIN in nanoseconds), a count is 0 and a handle is EVT_INVALID_HANDLE.
 * Destroy   leaves queued work to run. It succeeds on NULL and on EVT_INVALID_HANDLE, and after a
 *           fault, a lost context, a fork or driver shutdown. For a wrapped stream or event, it
 *           waits for any driver call that another thread is making on that handle, and for any
 *           that a wait under way, a pending watch or a live future still needs.
 * Defaults  A NULL context is the thread's current CUDA context, else the one that
 *           evt_context_set_default names, else device 0's primary one (see that function).
 *           GPUEVENT_BACKEND=auto|cuda|opencl|host picks another backend for it, except in a wrap.
 *           A NULL stream is the default stream (CUDA's legacy one) of the default context.
 * Structs   Zero the struct and set `size` to its sizeof. A zero field means the default.
 * Timeouts  are nanoseconds: 0 polls, EVT_FOREVER has no limit, other negatives are refused. The
 *           message of one that is 10 ms or longer names the traced zone that the work is behind.
 * Words     To synchronize blocks the host; to wait orders streams on the device. `_wrap` borrows
 *           a native object; `_native` lends ours.
 * Versions  A line "since 1.N" says when the names below it came, up to a blank line or the next
 *           such line. Any other name came in 1.0, and any other field with its struct.
 *
 * The comment on each function starts with a word that says whether the call can block:
 *
 * [never blocks]  It waits neither for the GPU nor for the driver. Where it needs the driver, a
 *                 library thread asks, and the call gives that thread 10 ms at most.
 * [driver]        It is usually quick. But it may start a driver, meet a full queue, or need the
 *                 driver's own lock, which another thread keeps for as long as it is blocked in
 *                 cuMemFree, a module load or a launch.
 * [gpu]           It waits for GPU work. A timeout argument holds even while another thread is
 *                 blocked in the CUDA driver.
 *
 * A binding should let go of its runtime's lock for all but the first kind. Any call that is given
 * a NULL context or stream may start a driver.
 */
#ifndef GPUEVENT_GPUEVENT_H
#define GPUEVENT_GPUEVENT_H

#include <stddef.h>
#include <stdint.h>

#define EVT_VERSION_MAJOR 1
#define EVT_VERSION_MINOR 2
#define EVT_VERSION_PATCH 0

#if defined(__GNUC__)
#define EVT_API __attribute__((visibility("default")))
#else
#define EVT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct evt_context_s* evt_context;
typedef struct evt_stream_s* evt_stream;
typedef struct evt_event_s* evt_event;
typedef struct evt_notifier_s* evt_notifier;
typedef struct evt_bench_s* evt_bench;
typedef struct evt_trace_s* evt_trace;
/* since 1.2 */
typedef struct evt_future_s* evt_future;

/* The bits of the handle that a failed call leaves. Not NULL, which would mean the default. */
#ifndef __cplusplus
#define EVT_INVALID_HANDLE UINTPTR_MAX /* compare with (uintptr_t)handle */
#else
/* The same number, with a type of its own so that a handle can be compared with it directly. */
enum evt_invalid_handle : uintptr_t { EVT_INVALID_HANDLE = UINTPTR_MAX };
#define EVT_INVALID_HANDLE EVT_INVALID_HANDLE
extern "C++" {
template <class Object>
inline bool operator==(Object* handle, evt_invalid_handle) {
    return reinterpret_cast<uintptr_t>(handle) == UINTPTR_MAX;
}
template <class Object>
inline bool operator!=(Object* handle, evt_invalid_handle invalid) {
    return !(handle == invalid);
}
template <class Object>
inline bool operator==(evt_invalid_handle invalid, Object* handle) {
    return handle == invalid;
}
template <class Object>
inline bool operator!=(evt_invalid_handle invalid, Object* handle) {
    return !(handle == invalid);
}
}
#endif

#define EVT_FOREVER (-1)

/* ---- Limits: past one, a call gives EVT_ERROR_LIMIT ---------------------------------------- */

#define EVT_MAX_HANDLES 16777216     /* live handles of each kind */
#define EVT_MAX_ARRAY 1048576        /* handles in one array argument */
#define EVT_MAX_WATCHES 4194304      /* undrained watches in the process */
#define EVT_MAX_SAMPLES 1048576      /* samples, and warm-up runs, of one bench */
#define EVT_MAX_DELAY_NS 60000000000 /* one evt_stream_delay */
#define EVT_MAX_NAME 255             /* bytes in a name or label, without the NUL */
#define EVT_MAX_TRACE_NAMES 4096     /* distinct zone names in one trace */
#define EVT_MAX_TRACE_ZONES 16777216 /* either size in evt_trace_options */
/* since 1.1 */
#define EVT_MAX_TRACE_MARKS 131072 /* captured zones that a trace remembers in a context */

/* ---- Statuses ------------------------------------------------------------------------------ */

typedef int32_t evt_status;

#define EVT_OK 0
#define EVT_ERROR_INVALID_ARGUMENT 1
#define EVT_ERROR_INVALID_HANDLE 2
#define EVT_ERROR_OUT_OF_MEMORY 3 /* also threads and descriptors */
#define EVT_ERROR_LIMIT 4
#define EVT_ERROR_UNSUPPORTED 5 /* the backend or the device has no such thing */
#define EVT_ERROR_NO_DRIVER 6
#define EVT_ERROR_STUB_DRIVER 7 /* the CUDA toolkit's link-time stub was found instead */
#define EVT_ERROR_DRIVER_TOO_OLD 8
#define EVT_ERROR_NO_DEVICE 9
#define EVT_ERROR_DISABLED 10         /* OpenCL is switched off */
#define EVT_ERROR_FORKED 11           /* the handle or the driver belongs to the parent process */
#define EVT_ERROR_SHUT_DOWN 12        /* the process is exiting */
#define EVT_ERROR_CONTEXT_LOST 13     /* someone reset or destroyed the context */
#define EVT_ERROR_CONTEXT_MISMATCH 14 /* objects of different contexts or backends */
#define EVT_ERROR_DEVICE_FAULT 15     /* GPU work failed */
#define EVT_ERROR_NOT_RECORDED 16
#define EVT_ERROR_NOT_READY 17
#define EVT_ERROR_TIMING_DISABLED 18
#define EVT_ERROR_CAPTURED 19 /* not possible in a graph capture; the capture is unharmed */
#define EVT_ERROR_TIMEOUT 20  /* the work goes on */
#define EVT_ERROR_CANCELLED 21
#define EVT_ERROR_IO 22
#define EVT_ERROR_DRIVER 23 /* anything else: see evt_last_driver_error */

/* [never blocks] The loaded library's version: major << 16 | minor << 8 | patch. */
EVT_API uint32_t evt_version(void);

/* [never blocks] A static string: "EVT_OK", "EVT_ERROR_NOT_RECORDED", or "EVT_ERROR_UNKNOWN". */
EVT_API const char* evt_status_name(evt_status status);

/* [never blocks] This thread's last failure: what failed, why, and what to do. "" if there was
 * none. The text is ours and lasts until the thread's next failure; a success leaves it alone. */
EVT_API const char* evt_last_error(void);

/* [never blocks] The CUresult or cl_int behind this thread's last failure, or 0. */
EVT_API int32_t evt_last_driver_error(void);

/* ---- Backends and devices ------------------------------------------------------------------ */

typedef int32_t evt_backend;

#define EVT_BACKEND_AUTO 0 /* the first of the others that has a device */
#define EVT_BACKEND_CUDA 1
#define EVT_BACKEND_OPENCL 2
#define EVT_BACKEND_HOST 3 /* a timeline on the CPU's clock; it has no native objects */

typedef struct evt_backend_info {
    uint32_t size;
    evt_backend backend;    /* never AUTO */
    int32_t driver_version; /* 1000 * major + 10 * minor; 0 if unknown, and on the host */
    int32_t device_count;
    char library[1024]; /* the driver file that was opened, or "" */
} evt_backend_info;

typedef struct evt_device_info {
    uint32_t size;
    evt_backend backend; /* never AUTO */
    int32_t device;
    int32_t driver_version; /* as in evt_backend_info */
    char name[256];
} evt_device_info;

/* [driver] At least 1, or the reason why not: NO_DRIVER, STUB_DRIVER, DRIVER_TOO_OLD, NO_DEVICE,
 * DISABLED, FORKED, or UNSUPPORTED if the library was built without the backend. */
EVT_API evt_status evt_device_count(evt_backend backend, int32_t* count);

/* [driver] Fails as evt_device_count does, and then still fills in what it learned. */
EVT_API evt_status evt_backend_describe(evt_backend backend, evt_backend_info* info);

/* [driver] Describes a device without making a context on it. NO_DEVICE past the last one. */
EVT_API evt_status evt_device_describe(evt_backend backend, int32_t device, evt_device_info* info);

/* ---- Contexts ------------------------------------------------------------------------------ */

/* [driver] The device's shared context; on CUDA the primary one, which the CUDA runtime uses too.
 * It is retained once and never released. NO_DEVICE past the last device. */
EVT_API evt_status evt_context_open(evt_backend backend, int32_t device, evt_context* context);

/* [driver] Borrows a CUcontext or cl_context, which must outlive all that is made from it.
 * AUTO is refused. */
EVT_API evt_status evt_context_wrap(evt_backend backend, void* native, evt_context* context);

/* [driver] Lends the CUcontext or cl_context. UNSUPPORTED on the host. */
EVT_API evt_status evt_context_native(evt_context context, void** native);

/* [driver] */
EVT_API evt_status evt_context_info(evt_context context, evt_device_info* info);

/* [driver] Make the context current for the caller's own CUDA calls, and undo that. A pop without
 * this thread's matching push gives INVALID_ARGUMENT. Other backends only keep count. */
EVT_API evt_status evt_context_push(evt_context context);
EVT_API evt_status evt_context_pop(evt_context context);

/* [gpu] Waits until the work queued before the call, on every stream of the context, is done; on
 * OpenCL, that of the queues we know. Gives CAPTURED while a blocking stream or one that has a
 * handle is being captured, and breaks any other capture in the context. */
EVT_API evt_status evt_context_synchronize(evt_context context);
/* since 1.2 */
EVT_API evt_status evt_context_synchronize_for(evt_context context, int64_t timeout_ns);

/* [never blocks] Makes this what a NULL context means on threads that have no current context, in
 * the whole process and on any backend. It lasts after the handle is destroyed; NULL clears it.
 * Without it, such a thread gets device 0's primary context. But rather than start that one, it
 * gets the only other live context that the library has met, or INVALID_ARGUMENT if there are
 * several. */
/* since 1.1 */
EVT_API evt_status evt_context_set_default(evt_context context);

/* [driver] */
EVT_API evt_status evt_context_destroy(evt_context context);

/* ---- Streams ------------------------------------------------------------------------------- */

#define EVT_STREAM_NON_BLOCKING 1 /* not ordered with the default stream */

#define EVT_EXTERNAL 1    /* in a capture, make a graph node that uses the real event */
#define EVT_IF_RECORDED 2 /* waiting for a never-recorded event succeeds and does nothing */

/* [driver] A lower priority number runs first; 0 is normal. It is clamped to what the device
 * has. */
EVT_API evt_status evt_stream_create(evt_context context, uint32_t flags, int32_t priority,
                                     evt_stream* stream);

/* [driver] Borrows a CUstream, cudaStream_t or cl_command_queue. A NULL context means a CUDA
 * stream's own. CUDA's 0, legacy (1) and per-thread (2) streams work; the last gives
 * INVALID_ARGUMENT on other threads. The native stream must live until evt_stream_destroy
 * returns, and is not touched after that: a bench or an open zone on it then gives INVALID_HANDLE.
 * With an OpenCL context, a NULL queue is that context's default one. */
EVT_API evt_status evt_stream_wrap(evt_context context, void* native, evt_stream* stream);

/* [driver] Lends the CUstream or cl_command_queue until the handle is destroyed. UNSUPPORTED on the
 * host. */
EVT_API evt_status evt_stream_native(evt_stream stream, void** native);

/* [driver] A new handle to the stream's context, for the caller to destroy. */
EVT_API evt_status evt_stream_context(evt_stream stream, evt_context* context);

/* [driver] `idle` becomes 1 if all the work queued so far is done, else 0. */
EVT_API evt_status evt_stream_query(evt_stream stream, int32_t* idle);

/* [gpu] Waits until the work queued before the call is done. */
EVT_API evt_status evt_stream_synchronize(evt_stream stream);
EVT_API evt_status evt_stream_synchronize_for(evt_stream stream, int64_t timeout_ns);

/* [never blocks] Names the stream's track in traces. The name is copied. Other handles to the same
 * stream get it too, while it is among the last 128 streams named. The NULL stream cannot be named.
 */
EVT_API evt_status evt_stream_set_name(evt_stream stream, const char* name);

/* [driver] Later work on the stream runs after the event's current record. Flags: EVT_EXTERNAL,
 * EVT_IF_RECORDED. Fails with NOT_RECORDED, CAPTURED, or CONTEXT_MISMATCH across backends. */
EVT_API evt_status evt_stream_wait_event(evt_stream stream, evt_event event, uint32_t flags);

/* [driver] Later work on every waiter runs after the work queued so far on every source. A bad
 * handle in either array, or more than EVT_MAX_ARRAY pairs, is refused before anything is
 * queued. */
EVT_API evt_status evt_stream_wait_streams(const evt_stream* waiters, size_t waiter_count,
                                           const evt_stream* sources, size_t source_count);

/* [driver] Queues work that takes `ns`. The first call in a context loads a kernel, which may
 * block. */
EVT_API evt_status evt_stream_delay(evt_stream stream, int64_t ns);

/* [driver] Work already queued still runs. */
EVT_API evt_status evt_stream_destroy(evt_stream stream);

/* ---- Events --------------------------------------------------------------------------------
 *
 * A shared event is one that others can record: a CUDA event that is wrapped, lent through
 * evt_native, interprocess, or external in a graph. It follows the driver's rules: never recorded
 * reads as complete, and a wait or a watch follows the latest record. For any other event, a wait
 * or a watch is for the record that was current at the call. */

#define EVT_DEFAULT 0
#define EVT_BLOCKING_SYNC 1  /* synchronizing never spins */
#define EVT_DISABLE_TIMING 2 /* cheaper to record */
#define EVT_INTERPROCESS 4   /* for evt_ipc_export; implies EVT_DISABLE_TIMING; CUDA only */
#define EVT_SPIN_SYNC 0x100  /* synchronizing always spins; not with EVT_BLOCKING_SYNC */

#define EVT_STATE_PENDING 0
#define EVT_STATE_COMPLETE 1
#define EVT_STATE_UNRECORDED 2

#define EVT_IPC_HANDLE_SIZE 64

/* [driver] With a NULL context, the event takes its context from the stream of its first record. */
EVT_API evt_status evt_create(evt_context context, uint32_t flags, evt_event* event);

/* [driver] Borrows a CUevent, cudaEvent_t or cl_event; `flags` say how it was made. It must live
 * until evt_destroy returns, and is not touched after that: waits and watches that need it end
 * as CANCELLED. */
EVT_API evt_status evt_wrap(evt_context context, void* native, uint32_t flags, evt_event* event);

/* [driver] Lends the CUevent until the handle is destroyed, which makes the event shared. On
 * OpenCL, lends the current record's cl_event until the next record, or gives NOT_RECORDED.
 * UNSUPPORTED on the host. */
EVT_API evt_status evt_native(evt_event event, void** native);

/* [driver] The event completes when the work queued on the stream so far is done. Here a NULL
 * stream is the default stream of the event's context. Fails with CONTEXT_MISMATCH. The one flag,
 * EVT_EXTERNAL, is ignored outside a capture. */
EVT_API evt_status evt_record(evt_event event, evt_stream stream);
EVT_API evt_status evt_record_with_flags(evt_event event, evt_stream stream, uint32_t flags);

/* [driver] The event completes when the work queued so far on every stream of the context is done;
 * on OpenCL, that of the queues we know. A NULL context is the event's own, if it has one. Its time
 * is some microseconds late. Gives UNSUPPORTED before CUDA 12.5, and CAPTURED while a blocking
 * stream or one that has a handle is being captured. It breaks any other capture in the context. */
/* since 1.1 */
EVT_API evt_status evt_record_context(evt_event event, evt_context context);

/* [never blocks] `state` becomes an EVT_STATE_ value; PENDING on failure. */
EVT_API evt_status evt_query(evt_event event, int32_t* state);

/* [gpu] Waits until the event is complete. Signals neither end nor lengthen the wait. Fails with
 * NOT_RECORDED, CAPTURED, DEVICE_FAULT, CONTEXT_LOST or TIMEOUT. */
EVT_API evt_status evt_synchronize(evt_event event);
EVT_API evt_status evt_synchronize_for(evt_event event, int64_t timeout_ns);

/* [gpu] Waits until one event is complete. `index` becomes the lowest complete index, or that of
 * the event that failed, or else SIZE_MAX. Never-recorded events are skipped; if all are, it gives
 * NOT_RECORDED. An empty array gives INVALID_ARGUMENT. */
EVT_API evt_status evt_synchronize_any(const evt_event* events, size_t count, int64_t timeout_ns,
                                       size_t* index);

/* [gpu] Waits until all are complete, skipping as evt_synchronize_any does. An empty array
 * succeeds. */
EVT_API evt_status evt_synchronize_all(const evt_event* events, size_t count, int64_t timeout_ns);

/* [never blocks] The time from `start` to `end`, negative if `end` came first. Fails
 * with TIMING_DISABLED, NOT_RECORDED, CAPTURED, CONTEXT_MISMATCH or NOT_READY. */
EVT_API evt_status evt_elapsed_ms(evt_event start, evt_event end, double* ms);

/* [driver] When the event completed, on CLOCK_MONOTONIC. Fails as evt_elapsed_ms does. It does not
 * wait for the event, but may spend a moment comparing the two clocks. The first call in a context
 * gives TIMEOUT if every queue of the device stays busy for 5 s. */
EVT_API evt_status evt_timestamp_ns(evt_event event, int64_t* ns);

/* [driver] The bytes of a CUipcEventHandle. INVALID_ARGUMENT unless the event is EVT_INTERPROCESS.
 * The exporter must keep the event for as long as others use it. UNSUPPORTED off CUDA. */
EVT_API evt_status evt_ipc_export(evt_event event, uint8_t handle[EVT_IPC_HANDLE_SIZE]);

/* [driver] Opens another process's event. INVALID_ARGUMENT for this process's own, and for bytes
 * that name no live event. UNSUPPORTED off CUDA. */
EVT_API evt_status evt_ipc_open(evt_context context, const uint8_t handle[EVT_IPC_HANDLE_SIZE],
                                evt_event* event);

/* [driver] Waits and watches already under way go on, unless the event is wrapped. */
EVT_API evt_status evt_destroy(evt_event event);

/* ---- Futures: one wait, made in several calls ----------------------------------------------
 *
 * For a runtime that must see to its signals or its event loop while it waits.
 *
 *     while (evt_future_synchronize(future, slice_ns, &done, &index) == EVT_OK && !done) attend();
 */

/* [never blocks] Each begins the wait that evt_synchronize_any, evt_synchronize_all,
 * evt_stream_synchronize_for or evt_context_synchronize_for would make now, and refuses what that
 * would. The timeout counts from this call. A future of CUDA's per-thread stream belongs to that
 * thread until it is watched. */
/* since 1.2 */
EVT_API evt_status evt_future_of_any(const evt_event* events, size_t count, int64_t timeout_ns,
                                     evt_future* future);
EVT_API evt_status evt_future_of_all(const evt_event* events, size_t count, int64_t timeout_ns,
                                     evt_future* future);
EVT_API evt_status evt_future_of_stream(evt_stream stream, int64_t timeout_ns, evt_future* future);
EVT_API evt_status evt_future_of_context(evt_context context, int64_t timeout_ns,
                                         evt_future* future);

/* [gpu] Goes on with the wait for up to `slice_ns`; with 0 it never blocks. `done` becomes 1 if the
 * work is done, else 0. It fails as the wait would, with TIMEOUT once the future's timeout is over.
 * Any other outcome is final, and later calls repeat it. `index` is as in evt_synchronize_any for a
 * future of any, else SIZE_MAX. */
/* since 1.2 */
EVT_API evt_status evt_future_synchronize(evt_future future, int64_t slice_ns, int32_t* done,
                                          size_t* index);

/* [never blocks] Watches on it go on. */
/* since 1.2 */
EVT_API evt_status evt_future_destroy(evt_future future);

/* ---- Notifiers: completions through a descriptor ------------------------------------------- */

/* Frozen, so it has no size. */
typedef struct evt_completion {
    uint64_t tag;
    evt_status status;
    int32_t driver_error;
} evt_completion;

/* [never blocks] One library thread serves all notifiers, from the first watch until the last is
 * destroyed. */
EVT_API evt_status evt_notifier_create(evt_notifier* notifier);

/* [never blocks] A descriptor that is readable while any completion is queued; -1 on failure. It is
 * ours and close-on-exec: poll it, but do not read or close it. */
EVT_API evt_status evt_notifier_fd(evt_notifier notifier, int32_t* fd);

/* [never blocks] A call that succeeds yields exactly one completion, also after a fault or a lost
 * context; one that fails (NOT_RECORDED, CAPTURED) yields none. Tags need not be unique. */
EVT_API evt_status evt_notifier_watch(evt_notifier notifier, evt_event event, uint64_t tag);

/* [never blocks] The same for the work queued so far on the stream, or on every stream of the
 * context. While the driver is blocked, a failure may come as the completion, and work that is
 * queued meanwhile may be waited for too. CUDA's per-thread stream can be marked only by its own
 * thread, so a watch on that one is a [driver] call. */
EVT_API evt_status evt_notifier_watch_stream(evt_notifier notifier, evt_stream stream,
                                             uint64_t tag);
/* since 1.2 */
EVT_API evt_status evt_notifier_watch_context(evt_notifier notifier, evt_context context,
                                              uint64_t tag);

/* [never blocks] The same for a future's work, whatever its timeout. Once that has completed,
 * evt_future_synchronize gives the outcome and its message. */
/* since 1.2 */
EVT_API evt_status evt_notifier_watch_future(evt_notifier notifier, evt_future future,
                                             uint64_t tag);

/* [never blocks] Every pending watch with the tag completes at once as CANCELLED. If none is,
 * nothing happens. */
EVT_API evt_status evt_notifier_cancel(evt_notifier notifier, uint64_t tag);

/* [never blocks] Takes up to `capacity` completions, oldest first. `count` becomes the number
 * taken. */
EVT_API evt_status evt_notifier_drain(evt_notifier notifier, evt_completion* completions,
                                      size_t capacity, size_t* count);

/* [driver] Drops its watches and completions, and closes the descriptor. */
EVT_API evt_status evt_notifier_destroy(evt_notifier notifier);

/* ---- Benches: how long GPU work takes ------------------------------------------------------
 *
 *     while (evt_bench_next(bench, &more) == EVT_OK && more) launch_work(stream);
 */

#define EVT_BENCH_COLD 1             /* flush the L2 cache before each sample, by reading */
#define EVT_BENCH_FLUSH_BY_WRITING 2 /* flush by writing; implies EVT_BENCH_COLD */
#define EVT_BENCH_MANUAL_START 4     /* after each next: reset the inputs, then evt_bench_start */
#define EVT_BENCH_NO_GATE 8          /* for work that blocks the host; implies no calibration */
#define EVT_BENCH_NO_CALIBRATION 16
/* since 1.1 */
#define EVT_BENCH_COMPARE 32   /* two pieces of work in turns; see evt_bench_side */
#define EVT_BENCH_SUSTAINED 64 /* run the work until the GPU's clock has settled, then measure */
/* A bench looks for escaped work on the streams that have a handle. With this it also records the
 * whole context, which on CUDA breaks a graph capture on a stream that has none. */
/* since 1.2 */
#define EVT_BENCH_WHOLE_CONTEXT 128

#define EVT_APPLIED_GATE 1        /* the host's launch time was kept out */
#define EVT_APPLIED_CALIBRATION 2 /* offset_ms was taken off */
#define EVT_APPLIED_FLUSH 4

#define EVT_WARNING_DRIFT 1       /* times moved during the run, as under throttling */
#define EVT_WARNING_NOISE 2       /* the samples scatter too much for target_noise */
#define EVT_WARNING_NO_WORK 4     /* the interval was empty: is the work on another stream? */
#define EVT_WARNING_GATE_OPENED 8 /* the work blocked behind the gate, so the run went ungated */
/* since 1.1 */
#define EVT_WARNING_THROTTLED 16     /* the SM clock fell, or was held below the device's best */
#define EVT_WARNING_OTHER_STREAMS 32 /* work on other streams ran outside the timed interval */
#define EVT_WARNING_UNCORRECTED 64   /* a check or a correction could not be made; see `applied` */
/* since 1.2 */
#define EVT_WARNING_HOST_BOUND 128     /* in a loop, the host's time would change the outcome */
#define EVT_WARNING_UNEVEN 256         /* the means contradict the ratio, so there is no verdict */
#define EVT_WARNING_NEGATIVE_TIMES 512 /* the device gave some, which are left out */

/* since 1.1 */
#define EVT_VERDICT_UNSURE 0
#define EVT_VERDICT_FASTER 1 /* the candidate takes less time than the baseline */
#define EVT_VERDICT_SLOWER 2
#define EVT_VERDICT_SAME 3 /* the ratio's whole interval is within the margin of 1 */

#define EVT_STOP_NONE 0 /* still running */
#define EVT_STOP_CONVERGED 1
#define EVT_STOP_SAMPLE_LIMIT 2
#define EVT_STOP_TIME_LIMIT 3
#define EVT_STOP_FAILED 4

/* With min_samples equal to max_samples, the work runs exactly warmup_runs times more than that,
 * on each side of a comparison and in the same order in every process. A sustained bench needs
 * warmup_runs for this, and those runs are then its whole load. */
typedef struct evt_bench_options {
    uint32_t size;
    uint32_t flags;       /* EVT_BENCH_ bits */
    uint32_t warmup_runs; /* default: at least 2, and more for up to 2 ms */
    uint32_t min_samples; /* taken whatever the time; default 10 (20 to compare), or 1 if
                             max_time_ns is set, but 30 before target_noise stops the run */
    uint32_t max_samples; /* default 1000 (no limit if sustained), or min_samples if that is more */
    uint32_t reserved;    /* 0 */
    int64_t max_time_ns;  /* for sampling; default 15 ms, 75 ms to compare, 4 s if sustained; may
                             be EVT_FOREVER */
    int64_t timeout_ns;   /* for one run of the work; default 10 s; may be EVT_FOREVER */
    double target_noise;  /* stop once the samples fix the median to this share, and warn if they
                             never do; by default, stop at 0.005 and warn above 0.02 */
    /* since 1.1 */
    double margin; /* to compare: a smaller share is no difference; default 0.01 */
    /* since 1.2 */
    uint64_t flush_address; /* device memory that a cold bench may overwrite, aligned to 16 bytes;
                               by default it borrows some from the driver's pool */
    uint64_t flush_bytes;   /* its size; the larger of 16 MiB and twice the L2 cache is enough */
} evt_bench_options;

/* Times are calibrated where that applied, and never below zero. */
typedef struct evt_bench_stats {
    uint32_t size;
    uint32_t applied;    /* EVT_APPLIED_ bits */
    uint32_t warnings;   /* EVT_WARNING_ bits */
    int32_t stop_reason; /* an EVT_STOP_ value */
    uint64_t count;
    double median_ms;     /* between the clock's steps, where the samples span only a few */
    double median_low_ms; /* the median's 95% interval, with the clock's and calibration's errors */
    double median_high_ms;
    double mean_ms;
    double min_ms;
    double max_ms;
    double q1_ms;
    double q3_ms;
    double p99_ms;
    double raw_median_ms; /* as the events read */
    double offset_ms;     /* what calibration took off each sample */
    /* since 1.1 */
    double clock_mhz;     /* the SM clock during the samples; 0 if it cannot be read */
    double clock_step_ms; /* the step of the clock that times events */
    /* since 1.2 */
    double host_ms; /* the median time that the host took to queue one run */
} evt_bench_stats;

/* since 1.1 */
typedef struct evt_comparison {
    uint32_t size;
    int32_t verdict;     /* an EVT_VERDICT_ value */
    uint32_t applied;    /* EVT_APPLIED_ bits */
    uint32_t warnings;   /* EVT_WARNING_ bits, of either side */
    int32_t stop_reason; /* an EVT_STOP_ value; converged means sure */
    uint32_t reserved;
    uint64_t rounds;    /* each has one sample of each side */
    double baseline_ms; /* the two medians */
    double candidate_ms;
    double ratio;     /* the candidate's time over the baseline's; NaN if either had no work */
    double ratio_low; /* its 99% interval, however often it is read; 0 to infinity at first */
    double ratio_high;
    double clock_mhz; /* as in evt_bench_stats */
    /* since 1.2 */
    double baseline_mean_ms;  /* the mean time on the GPU of the baseline's calls */
    double candidate_mean_ms; /* the mean time on the GPU of the candidate's calls */
    double baseline_host_ms;  /* the median time that the host took to queue the baseline */
    double candidate_host_ms; /* the median time that the host took to queue the candidate */
    double loop_ratio;        /* the ratio in a plain loop, where a call takes the longer of its
                                 mean and its host time */
} evt_comparison;

/* [driver] `options` may be NULL. A gated run has a watchdog thread. */
EVT_API evt_status evt_bench_create(evt_stream stream, const evt_bench_options* options,
                                    evt_bench* bench);

/* [gpu] Ends the run in progress and begins the next. `more` becomes 1 if the caller is to queue
 * its work once more. A failure, such as TIMEOUT for a hung kernel, opens the gate and ends the
 * bench; later calls repeat it. Without EVT_BENCH_MANUAL_START, not every run is a sample, and
 * earlier runs may still be on the GPU while `more` is 1. */
EVT_API evt_status evt_bench_next(evt_bench bench, int32_t* more);

/* [gpu] With EVT_BENCH_MANUAL_START, once after each evt_bench_next: what was queued before is
 * not timed. At any other time, and a next without it, gives INVALID_ARGUMENT and changes nothing.
 */
EVT_API evt_status evt_bench_start(evt_bench bench);

/* [gpu] To find work that escapes, a few early runs hold each stream that has a handle until the
 * next evt_bench_next. For a stream whose handle does not last from one such call to the next, call
 * this before and after the run queues work there. In all other runs the call does nothing, and
 * `wanted` becomes 0. Given the bench's own stream, it only sets `wanted`. */
/* since 1.2 */
EVT_API evt_status evt_bench_inspect_stream(evt_bench bench, evt_stream stream, int32_t* wanted);

/* [never blocks] With EVT_BENCH_COMPARE, after each evt_bench_next: which work to queue, 0 for the
 * baseline or 1 for the candidate. Without that flag, and on failure, it is 0. */
/* since 1.1 */
EVT_API evt_status evt_bench_side(evt_bench bench, int32_t* side);

/* [never blocks] The comparison so far. NOT_READY before each side has a sample, and
 * INVALID_ARGUMENT without EVT_BENCH_COMPARE. Work that escaped to other streams gets no verdict.
 * Until the bench ends, or if it failed, quantiles and the ratio come from at most 2,048 samples
 * spread over the run; the count, extremes and mean are exact. */
/* since 1.1 */
EVT_API evt_status evt_bench_comparison(evt_bench bench, evt_comparison* comparison);

/* [never blocks] Statistics of the samples so far. NOT_READY before the first. In a comparison,
 * this and evt_bench_samples give the candidate's. Until the bench ends, or if it failed, quantiles
 * and the ratio come from at most 2,048 samples spread over the run; the count, extremes and mean
 * are exact. */
EVT_API evt_status evt_bench_result(evt_bench bench, evt_bench_stats* stats);

/* [never blocks] The samples in the order taken. `count` becomes the number written, or with a
 * capacity of 0 (`ms` may then be NULL) the number there are. */
EVT_API evt_status evt_bench_samples(evt_bench bench, double* ms, size_t capacity, size_t* count);

/* [driver] Opens the gate if the loop was left early. */
EVT_API evt_status evt_bench_destroy(evt_bench bench);

/* ---- Traces: named zones on a GPU timeline -------------------------------------------------
 *
 * A zone that begins and ends in a graph capture becomes part of the graph, and finishes once for
 * each replay. It may end in a later capture than it began in. Such zones need a module, and the
 * driver loads one only once the context's running work has ended. It is loaded when the library
 * starts a context, or else with the context's first delay, bench or captured zone.
 * All that a trace knows is in its journal, a block of shared memory that other processes can read.
 * The calls that read a trace never wait for the driver. They let the trace's thread catch up,
 * which usually takes well under a millisecond, and 2 s at most.
 */

/* since 1.1 */
#define EVT_TRACE_SURVIVE_FAULTS 1 /* zones outside graphs too stay exact after a device fault */

/* since 1.1 */
#define EVT_ZONE_KERNELS 1 /* in a capture, a child zone for each kernel; needs CUDA 12.3 */

/* since 1.1 */
#define EVT_PROGRESS_FINISHED 0
#define EVT_PROGRESS_RUNNING 1 /* the GPU has passed its begin and not its end */
#define EVT_PROGRESS_QUEUED 2  /* the GPU has not reached its begin */
#define EVT_PROGRESS_UNKNOWN 3 /* a device fault has hidden how far it got */

/* since 1.2 */
#define EVT_PROCESS_RUNNING 0
#define EVT_PROCESS_STOPPED 1 /* by a signal or a debugger */
#define EVT_PROCESS_ENDED 2

/* since 1.1 */
#define EVT_SOURCE_STREAM 0
#define EVT_SOURCE_GRAPH 1  /* one replay of a captured zone */
#define EVT_SOURCE_KERNEL 2 /* one replay of a kernel inside a zone with EVT_ZONE_KERNELS */
/* since 1.2 */
#define EVT_SOURCE_RANGE 3 /* an NVTX range under `gpuevent run`, where any launch is a KERNEL */
#define EVT_SOURCE_WAIT 4  /* a stream's wait under `gpuevent run`; QUEUED until it is over */

typedef struct evt_trace_options {
    uint32_t size;
    uint32_t history_zones;   /* finished zones kept for read and write; default 65536 */
    uint32_t in_flight_zones; /* open zones, and also ended ones not yet run; default 8192 */
    uint32_t reserved;        /* 0 */
    const char* label;        /* the process's name in the file; default: the program's */
    /* since 1.1 */
    uint32_t flags;        /* EVT_TRACE_ bits */
    uint32_t reserved2;    /* 0 */
    int64_t stall_ns;      /* a zone that runs longer has stalled; default: none ever has */
    const char* dump_path; /* the file is written here at each new stall or fault; one that is
                              there already is first renamed, so none is lost */
} evt_trace_options;

/* These count from the trace's creation, whatever evt_trace_reset does to the summary. */
typedef struct evt_trace_counts {
    uint32_t size;
    uint32_t names;
    uint64_t open;        /* begun and not ended */
    uint64_t pending;     /* ended outside a capture, and the GPU has not got there yet */
    uint64_t finished;    /* all that have gone into the summary */
    uint64_t dropped;     /* refused, evicted, failed or outrun, so in no summary */
    uint64_t overwritten; /* finished, but not in the history */
    /* since 1.1 */
    uint64_t negative;      /* finished, but the device gave a negative length; taken as 0 */
    uint32_t dumps;         /* stalls and faults for which a dump has been tried */
    evt_status dump_status; /* of the latest try */
} evt_trace_counts;

typedef struct evt_zone_stats {
    uint32_t size; /* set by the library */
    uint32_t reserved;
    uint64_t count;
    double total_ms;
    double min_ms;
    double max_ms;
    double median_ms; /* within 1% */
    double p99_ms;    /* within 1% */
    char name[EVT_MAX_NAME + 1];
    /* since 1.1 */
    double median_lead_ms; /* from the host's begin to the GPU's; NaN if all were in graphs */
    /* since 1.2 */
    double self_ms;       /* total_ms, less the zones directly inside these */
    double clock_step_ms; /* the step of the clock that timed them; 0 until that is known */
    int32_t source;       /* an EVT_SOURCE_ value, of the latest */
    uint32_t reserved2;
    uint64_t timed; /* below `count` under `gpuevent run`, where the total is then an estimate and
                       the extremes and quantiles are of the timed ones */
    double mean_ms; /* of those that have finished */
} evt_zone_stats;

/* An unfinished zone has no end_ns, nor a begin_ns unless it is running: they are INT64_MIN. Its
 * duration is its age: since its begin if it is running, else since it or its replay was queued. */
typedef struct evt_zone {
    uint32_t size; /* set by the library */
    uint32_t reserved;
    uint64_t id;        /* as evt_trace_begin gave it; the same in each replay */
    uint64_t stream_id; /* the same for all zones of one stream; in a graph, the captured one */
    int64_t begin_ns;   /* on CLOCK_MONOTONIC */
    int64_t end_ns;
    double duration_ms; /* on the device's clock */
    char name[EVT_MAX_NAME + 1];
    char stream_name[EVT_MAX_NAME + 1];
    /* since 1.1 */
    uint64_t tag;      /* as evt_trace_begin_tagged was given it; a kernel has its parent's */
    int64_t queued_ns; /* when the host began it; in a graph, that was during the capture */
    int32_t state;     /* an EVT_PROGRESS_ value */
    int32_t source;    /* an EVT_SOURCE_ value */
} evt_zone;

/* Whose journal a trace reads, and how old that is. */
/* since 1.2 */
typedef struct evt_trace_info {
    uint32_t size;
    int32_t pid;
    int32_t process_state; /* an EVT_PROCESS_ value */
    evt_status fault;      /* EVT_OK, or DEVICE_FAULT once the trace has met one */
    double age_ms;         /* since the journal was last known to be true */
    double busy_ms;        /* the time that the summary's zones cover, counting overlaps once */
    char label[EVT_MAX_NAME + 1];
    int32_t is_run; /* 1 for the launches that `gpuevent run` saw; busy_ms is then an estimate */
    int32_t driver_error; /* of the fault, under `gpuevent run` */
    uint64_t missed;      /* what `gpuevent run` could not follow; the report says what and why */
} evt_trace_info;

/* [never blocks] `options` may be NULL. A stall time needs a dump path, and a dump path that cannot
 * be written gives IO. The trace's thread starts at its first zone; until then the trace also works
 * in the child of a fork. */
EVT_API evt_status evt_trace_create(const evt_trace_options* options, evt_trace* trace);

/* [driver] Reads a journal of any process whose descriptors the caller may open, with no help from
 * that process. Its journals are numbered from 0. Every call that reads a trace works on the
 * result, also once the process has ended; the others give UNSUPPORTED. Fails with
 * INVALID_ARGUMENT if there is no such process, NOT_RECORDED if it has no such journal, IO if it is
 * another user's, and UNSUPPORTED if the journal is another version's. */
/* since 1.2 */
EVT_API evt_status evt_trace_attach(int32_t pid, size_t index, evt_trace* trace);

/* [driver] Opens a zone at the stream's current position. Zones may nest and overlap. The name is
 * copied. When too many are open, the oldest is evicted. `zone` is never 0, but on failure. Fails
 * with LIMIT for a name that is too long or one too many; any refused zone is counted as dropped.
 * The one flag is EVT_ZONE_KERNELS, which does nothing outside a capture. */
EVT_API evt_status evt_trace_begin(evt_trace trace, evt_stream stream, const char* name,
                                   uint64_t* zone);
/* since 1.1 */
EVT_API evt_status evt_trace_begin_tagged(evt_trace trace, evt_stream stream, const char* name,
                                          uint64_t tag, uint32_t flags, uint64_t* zone);

/* [driver] Ends the zone on the stream it began on. One that is not open gives CANCELLED if it or a
 * later one was evicted, else INVALID_ARGUMENT. If the end cannot be recorded, the zone is dropped:
 * one with only one of its ends in a capture gives CAPTURED. If only its kernels cannot be traced,
 * the call fails and the zone itself is kept. */
EVT_API evt_status evt_trace_end(evt_trace trace, uint64_t zone);

/* [driver] While the trace is off, a begin fails only for a bad trace, its zone is not recorded,
 * and replays are ignored. A graph that is captured then has no zones, but it has the same shape,
 * so that it can update one that has. On at first. */
/* since 1.1 */
EVT_API evt_status evt_trace_set_enabled(evt_trace trace, int32_t on);

/* [never blocks] 0 if a zone on the stream can be left out, since the trace is off and the stream
 * is not being captured. Otherwise 1, also for a bad trace, which the begin then reports. It starts
 * no driver, and leaves the last error alone. */
/* since 1.2 */
EVT_API int32_t evt_trace_wants_zone(evt_trace trace, evt_stream stream);

/* [driver] The summary starts again. The history, cursors and counts go on. */
/* since 1.1 */
EVT_API evt_status evt_trace_reset(evt_trace trace);

/* [driver] */
EVT_API evt_status evt_trace_count(evt_trace trace, evt_trace_counts* counts);

/* [driver] */
/* since 1.2 */
EVT_API evt_status evt_trace_describe(evt_trace trace, evt_trace_info* info);

/* [driver] One row per name that has finished zones, in order of first use. `stride` is the sizeof
 * of a row. `count` is as in evt_bench_samples. */
EVT_API evt_status evt_trace_summary(evt_trace trace, evt_zone_stats* rows, size_t stride,
                                     size_t capacity, size_t* count);

/* [driver] For each bound, how many of the summary's zones of that name took at most that long, to
 * within 1%. All are 0 for a name that has none. It does not wait for the trace's thread, so call
 * evt_trace_summary first. */
/* since 1.2 */
EVT_API evt_status evt_trace_histogram(evt_trace trace, const char* name, const double* bounds_ms,
                                       size_t bound_count, uint64_t* counts);

/* [driver] Up to `capacity` zones that finished since `cursor`, which starts at 0 and is moved on.
 * If it moves by more than `count`, the rest are not in the history. */
EVT_API evt_status evt_trace_read(evt_trace trace, uint64_t* cursor, evt_zone* zones, size_t stride,
                                  size_t capacity, size_t* count);

/* [driver] The zones that the GPU is in or has yet to reach, oldest first; of a graph, those of the
 * replay in progress. After a fault, those that it had not finished. `count` is as in
 * evt_bench_samples. */
/* since 1.1 */
EVT_API evt_status evt_trace_unfinished(evt_trace trace, evt_zone* zones, size_t stride,
                                        size_t capacity, size_t* count);

/* [driver] One screen of UTF-8 for people, within 100 columns: where the time went, what each
 * stream is in, and what was running at a fault. Its wording may change in any release. As with
 * snprintf, `length` becomes that of the whole report, without the NUL, and `text` gets as many
 * whole characters as fit before a NUL. It may be NULL if `capacity` is 0. A live trace changes
 * between two calls, so call again with more room until `length` is less than `capacity`. */
/* since 1.2 */
EVT_API evt_status evt_trace_report(evt_trace trace, char* text, size_t capacity, size_t* length);

/* [gpu] Waits up to the timeout for the zones ended so far, and up to 1 s of it while graphs are
 * replaying. Then it writes the history and the unfinished zones as Chrome trace JSON. Fails with
 * IO, and an earlier file at `path` is then left whole; or with TIMEOUT if a pipe takes nothing for
 * as long again, and for at least 250 ms. */
EVT_API evt_status evt_trace_write(evt_trace trace, const char* path, int64_t timeout_ns);

/* [driver] Its graphs go on working. */
EVT_API evt_status evt_trace_destroy(evt_trace trace);

/* ---- OpenCL -------------------------------------------------------------------------------- */

/* [driver] Each answers 1 or 0, and leaves the last error alone. */
EVT_API int32_t evt_have_opencl(void);   /* a platform exists */
EVT_API int32_t evt_use_opencl(void);    /* a device is usable and the switch is on */
EVT_API int32_t evt_have_amd_blas(void); /* OpenCL, and clBLAS loads and sets up */
EVT_API int32_t evt_have_amd_fft(void);  /* OpenCL, and clFFT loads and gives its version */

/* [never blocks] The switch, for the whole process; on at first. While it is off, AUTO skips OpenCL
 * and opening or wrapping a context gives DISABLED. Existing objects work on. */
EVT_API evt_status evt_set_use_opencl(int32_t on);

/* [gpu] Waits until every live queue that we made or wrapped is drained. Loads and creates
 * nothing. */
EVT_API evt_status evt_opencl_finish(void);

#ifdef __cplusplus
}
#endif

#endif
