// Generated from gpuevent.h by src/bindings/generate. Do not edit.

using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

/// <summary>
/// The constants and functions of gpuevent.h. None suppresses the GC transition, so a call that
/// blocks holds up no collection.
/// </summary>
internal static unsafe partial class Native
{
    internal const int EVT_VERSION_MAJOR = 1;
    internal const int EVT_VERSION_MINOR = 2;
    internal const int EVT_VERSION_PATCH = 0;
    internal const ulong EVT_INVALID_HANDLE = 18446744073709551615;
    internal const int EVT_FOREVER = -1;
    internal const int EVT_MAX_HANDLES = 16777216;
    internal const int EVT_MAX_ARRAY = 1048576;
    internal const int EVT_MAX_WATCHES = 4194304;
    internal const int EVT_MAX_SAMPLES = 1048576;
    internal const long EVT_MAX_DELAY_NS = 60000000000;
    internal const int EVT_MAX_NAME = 255;
    internal const int EVT_MAX_TRACE_NAMES = 4096;
    internal const int EVT_MAX_TRACE_ZONES = 16777216;
    internal const int EVT_MAX_TRACE_MARKS = 131072;
    internal const int EVT_OK = 0;
    internal const int EVT_ERROR_INVALID_ARGUMENT = 1;
    internal const int EVT_ERROR_INVALID_HANDLE = 2;
    internal const int EVT_ERROR_OUT_OF_MEMORY = 3;
    internal const int EVT_ERROR_LIMIT = 4;
    internal const int EVT_ERROR_UNSUPPORTED = 5;
    internal const int EVT_ERROR_NO_DRIVER = 6;
    internal const int EVT_ERROR_STUB_DRIVER = 7;
    internal const int EVT_ERROR_DRIVER_TOO_OLD = 8;
    internal const int EVT_ERROR_NO_DEVICE = 9;
    internal const int EVT_ERROR_DISABLED = 10;
    internal const int EVT_ERROR_FORKED = 11;
    internal const int EVT_ERROR_SHUT_DOWN = 12;
    internal const int EVT_ERROR_CONTEXT_LOST = 13;
    internal const int EVT_ERROR_CONTEXT_MISMATCH = 14;
    internal const int EVT_ERROR_DEVICE_FAULT = 15;
    internal const int EVT_ERROR_NOT_RECORDED = 16;
    internal const int EVT_ERROR_NOT_READY = 17;
    internal const int EVT_ERROR_TIMING_DISABLED = 18;
    internal const int EVT_ERROR_CAPTURED = 19;
    internal const int EVT_ERROR_TIMEOUT = 20;
    internal const int EVT_ERROR_CANCELLED = 21;
    internal const int EVT_ERROR_IO = 22;
    internal const int EVT_ERROR_DRIVER = 23;
    internal const int EVT_BACKEND_AUTO = 0;
    internal const int EVT_BACKEND_CUDA = 1;
    internal const int EVT_BACKEND_OPENCL = 2;
    internal const int EVT_BACKEND_HOST = 3;
    internal const int EVT_STREAM_NON_BLOCKING = 1;
    internal const int EVT_EXTERNAL = 1;
    internal const int EVT_IF_RECORDED = 2;
    internal const int EVT_DEFAULT = 0;
    internal const int EVT_BLOCKING_SYNC = 1;
    internal const int EVT_DISABLE_TIMING = 2;
    internal const int EVT_INTERPROCESS = 4;
    internal const int EVT_SPIN_SYNC = 256;
    internal const int EVT_STATE_PENDING = 0;
    internal const int EVT_STATE_COMPLETE = 1;
    internal const int EVT_STATE_UNRECORDED = 2;
    internal const int EVT_IPC_HANDLE_SIZE = 64;
    internal const int EVT_BENCH_COLD = 1;
    internal const int EVT_BENCH_FLUSH_BY_WRITING = 2;
    internal const int EVT_BENCH_MANUAL_START = 4;
    internal const int EVT_BENCH_NO_GATE = 8;
    internal const int EVT_BENCH_NO_CALIBRATION = 16;
    internal const int EVT_BENCH_COMPARE = 32;
    internal const int EVT_BENCH_SUSTAINED = 64;
    internal const int EVT_BENCH_WHOLE_CONTEXT = 128;
    internal const int EVT_APPLIED_GATE = 1;
    internal const int EVT_APPLIED_CALIBRATION = 2;
    internal const int EVT_APPLIED_FLUSH = 4;
    internal const int EVT_WARNING_DRIFT = 1;
    internal const int EVT_WARNING_NOISE = 2;
    internal const int EVT_WARNING_NO_WORK = 4;
    internal const int EVT_WARNING_GATE_OPENED = 8;
    internal const int EVT_WARNING_THROTTLED = 16;
    internal const int EVT_WARNING_OTHER_STREAMS = 32;
    internal const int EVT_WARNING_UNCORRECTED = 64;
    internal const int EVT_WARNING_HOST_BOUND = 128;
    internal const int EVT_WARNING_UNEVEN = 256;
    internal const int EVT_WARNING_NEGATIVE_TIMES = 512;
    internal const int EVT_VERDICT_UNSURE = 0;
    internal const int EVT_VERDICT_FASTER = 1;
    internal const int EVT_VERDICT_SLOWER = 2;
    internal const int EVT_VERDICT_SAME = 3;
    internal const int EVT_STOP_NONE = 0;
    internal const int EVT_STOP_CONVERGED = 1;
    internal const int EVT_STOP_SAMPLE_LIMIT = 2;
    internal const int EVT_STOP_TIME_LIMIT = 3;
    internal const int EVT_STOP_FAILED = 4;
    internal const int EVT_TRACE_SURVIVE_FAULTS = 1;
    internal const int EVT_ZONE_KERNELS = 1;
    internal const int EVT_PROGRESS_FINISHED = 0;
    internal const int EVT_PROGRESS_RUNNING = 1;
    internal const int EVT_PROGRESS_QUEUED = 2;
    internal const int EVT_PROGRESS_UNKNOWN = 3;
    internal const int EVT_PROCESS_RUNNING = 0;
    internal const int EVT_PROCESS_STOPPED = 1;
    internal const int EVT_PROCESS_ENDED = 2;
    internal const int EVT_SOURCE_STREAM = 0;
    internal const int EVT_SOURCE_GRAPH = 1;
    internal const int EVT_SOURCE_KERNEL = 2;
    internal const int EVT_SOURCE_RANGE = 3;
    internal const int EVT_SOURCE_WAIT = 4;

    [LibraryImport(Loader.Name)]
    internal static partial uint evt_version();

    [LibraryImport(Loader.Name)]
    internal static partial byte* evt_status_name(GpuStatus @status);

    [LibraryImport(Loader.Name)]
    internal static partial byte* evt_last_error();

    [LibraryImport(Loader.Name)]
    internal static partial int evt_last_driver_error();

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_device_count(GpuBackend @backend, out int @count);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_backend_describe(GpuBackend @backend, ref evt_backend_info @info);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_device_describe(GpuBackend @backend, int @device, ref evt_device_info @info);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_open(GpuBackend @backend, int @device, out nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_wrap(GpuBackend @backend, nint @native, out nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_native(nint @context, out nint @native);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_info(nint @context, ref evt_device_info @info);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_push(nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_pop(nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_synchronize(nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_synchronize_for(nint @context, long @timeout_ns);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_set_default(nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_context_destroy(nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_create(nint @context, uint @flags, int @priority, out nint @stream);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_wrap(nint @context, nint @native, out nint @stream);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_native(nint @stream, out nint @native);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_context(nint @stream, out nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_query(nint @stream, out int @idle);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_synchronize(nint @stream);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_synchronize_for(nint @stream, long @timeout_ns);

    [LibraryImport(Loader.Name, StringMarshalling = StringMarshalling.Utf8)]
    internal static partial GpuStatus evt_stream_set_name(nint @stream, string @name);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_wait_event(nint @stream, nint @event, uint @flags);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_wait_streams(ReadOnlySpan<nint> @waiters, nuint @waiter_count, ReadOnlySpan<nint> @sources, nuint @source_count);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_delay(nint @stream, long @ns);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_stream_destroy(nint @stream);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_create(nint @context, uint @flags, out nint @event);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_wrap(nint @context, nint @native, uint @flags, out nint @event);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_native(nint @event, out nint @native);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_record(nint @event, nint @stream);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_record_with_flags(nint @event, nint @stream, uint @flags);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_record_context(nint @event, nint @context);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_query(nint @event, EventState* @state);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_synchronize(nint @event);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_synchronize_for(nint @event, long @timeout_ns);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_synchronize_any(ReadOnlySpan<nint> @events, nuint @count, long @timeout_ns, out nuint @index);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_synchronize_all(ReadOnlySpan<nint> @events, nuint @count, long @timeout_ns);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_elapsed_ms(nint @start, nint @end, double* @ms);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_timestamp_ns(nint @event, out long @ns);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_ipc_export(nint @event, Span<byte> @handle);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_ipc_open(nint @context, ReadOnlySpan<byte> @handle, out nint @event);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_destroy(nint @event);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_future_of_any(ReadOnlySpan<nint> @events, nuint @count, long @timeout_ns, out nint @future);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_future_of_all(ReadOnlySpan<nint> @events, nuint @count, long @timeout_ns, out nint @future);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_future_of_stream(nint @stream, long @timeout_ns, out nint @future);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_future_of_context(nint @context, long @timeout_ns, out nint @future);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_future_synchronize(nint @future, long @slice_ns, out int @done, out nuint @index);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_future_destroy(nint @future);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_create(out nint @notifier);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_fd(nint @notifier, out int @fd);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_watch(nint @notifier, nint @event, ulong @tag);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_watch_stream(nint @notifier, nint @stream, ulong @tag);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_watch_context(nint @notifier, nint @context, ulong @tag);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_watch_future(nint @notifier, nint @future, ulong @tag);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_cancel(nint @notifier, ulong @tag);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_drain(nint @notifier, Span<evt_completion> @completions, nuint @capacity, out nuint @count);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_notifier_destroy(nint @notifier);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_create(nint @stream, in evt_bench_options @options, out nint @bench);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_next(nint @bench, out int @more);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_start(nint @bench);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_inspect_stream(nint @bench, nint @stream, out int @wanted);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_side(nint @bench, out int @side);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_comparison(nint @bench, ref evt_comparison @comparison);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_result(nint @bench, ref evt_bench_stats @stats);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_samples(nint @bench, Span<double> @ms, nuint @capacity, out nuint @count);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_bench_destroy(nint @bench);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_create(in evt_trace_options @options, out nint @trace);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_attach(int @pid, nuint @index, out nint @trace);

    [LibraryImport(Loader.Name, StringMarshalling = StringMarshalling.Utf8)]
    internal static partial GpuStatus evt_trace_begin(nint @trace, nint @stream, string @name, out ulong @zone);

    [LibraryImport(Loader.Name, StringMarshalling = StringMarshalling.Utf8)]
    internal static partial GpuStatus evt_trace_begin_tagged(nint @trace, nint @stream, string @name, ulong @tag, uint @flags, out ulong @zone);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_end(nint @trace, ulong @zone);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_set_enabled(nint @trace, int @on);

    [LibraryImport(Loader.Name)]
    internal static partial int evt_trace_wants_zone(nint @trace, nint @stream);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_reset(nint @trace);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_count(nint @trace, ref evt_trace_counts @counts);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_describe(nint @trace, ref evt_trace_info @info);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_summary(nint @trace, Span<evt_zone_stats> @rows, nuint @stride, nuint @capacity, out nuint @count);

    [LibraryImport(Loader.Name, StringMarshalling = StringMarshalling.Utf8)]
    internal static partial GpuStatus evt_trace_histogram(nint @trace, string @name, ReadOnlySpan<double> @bounds_ms, nuint @bound_count, Span<ulong> @counts);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_read(nint @trace, ref ulong @cursor, Span<evt_zone> @zones, nuint @stride, nuint @capacity, out nuint @count);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_unfinished(nint @trace, Span<evt_zone> @zones, nuint @stride, nuint @capacity, out nuint @count);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_report(nint @trace, Span<byte> @text, nuint @capacity, out nuint @length);

    [LibraryImport(Loader.Name, StringMarshalling = StringMarshalling.Utf8)]
    internal static partial GpuStatus evt_trace_write(nint @trace, string @path, long @timeout_ns);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_trace_destroy(nint @trace);

    [LibraryImport(Loader.Name)]
    internal static partial int evt_have_opencl();

    [LibraryImport(Loader.Name)]
    internal static partial int evt_use_opencl();

    [LibraryImport(Loader.Name)]
    internal static partial int evt_have_amd_blas();

    [LibraryImport(Loader.Name)]
    internal static partial int evt_have_amd_fft();

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_set_use_opencl(int @on);

    [LibraryImport(Loader.Name)]
    internal static partial GpuStatus evt_opencl_finish();
}
