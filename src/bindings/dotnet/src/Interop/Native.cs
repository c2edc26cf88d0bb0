using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

/// <summary>
/// The functions of gpuevent.h. None suppresses the GC transition: any may wait inside the driver,
/// and would then hold up every collection.
/// </summary>
internal static unsafe partial class Native
{
    internal const long EVT_FOREVER = -1;
    internal const int EVT_IPC_HANDLE_SIZE = 64;
    internal const int EVT_MAX_NAME = 255;

    private const string Lib = Loader.Name;
    private const StringMarshalling Utf8 = StringMarshalling.Utf8;

    [LibraryImport(Lib)]
    internal static partial uint evt_version();

    [LibraryImport(Lib)]
    internal static partial byte* evt_status_name(GpuStatus status);

    [LibraryImport(Lib)]
    internal static partial byte* evt_last_error();

    [LibraryImport(Lib)]
    internal static partial int evt_last_driver_error();

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_device_count(GpuBackend backend, out int count);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_backend_describe(GpuBackend backend, ref evt_backend_info info);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_device_describe(GpuBackend backend, int device, ref evt_device_info info);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_open(GpuBackend backend, int device, out nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_wrap(GpuBackend backend, nint native, out nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_native(nint context, out nint native);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_info(nint context, ref evt_device_info info);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_push(nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_pop(nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_synchronize(nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_context_destroy(nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_create(nint context, CUStreamFlags flags, int priority, out nint stream);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_wrap(nint context, nint native, out nint stream);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_native(nint stream, out nint native);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_context(nint stream, out nint context);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_query(nint stream, out int idle);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_synchronize(nint stream);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_synchronize_for(nint stream, long timeoutNs);

    [LibraryImport(Lib, StringMarshalling = Utf8)]
    internal static partial GpuStatus evt_stream_set_name(nint stream, string name);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_wait_event(nint stream, nint e, StreamWaitOptions flags);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_wait_streams(nint[] waiters, nuint waiterCount, nint[] sources, nuint sourceCount);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_delay(nint stream, long ns);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_stream_destroy(nint stream);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_create(nint context, CUEventFlags flags, out nint e);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_wrap(nint context, nint native, CUEventFlags flags, out nint e);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_native(nint e, out nint native);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_record(nint e, nint stream);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_record_with_flags(nint e, nint stream, RecordOptions flags);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_query(nint e, EventState* state);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_synchronize(nint e);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_synchronize_for(nint e, long timeoutNs);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_synchronize_any(nint[] events, nuint count, long timeoutNs, out nuint index);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_synchronize_all(nint[] events, nuint count, long timeoutNs);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_elapsed_ms(nint start, nint end, double* ms);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_timestamp_ns(nint e, out long ns);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_ipc_export(nint e, Span<byte> handle);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_ipc_open(nint context, ReadOnlySpan<byte> handle, out nint e);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_destroy(nint e);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_notifier_create(out nint notifier);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_notifier_fd(nint notifier, out int fd);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_notifier_watch(nint notifier, nint e, ulong tag);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_notifier_watch_stream(nint notifier, nint stream, ulong tag);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_notifier_cancel(nint notifier, ulong tag);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_notifier_drain(nint notifier, Span<evt_completion> completions, nuint capacity, out nuint count);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_bench_create(nint stream, in evt_bench_options options, out nint bench);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_bench_next(nint bench, out int more);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_bench_start(nint bench);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_bench_result(nint bench, ref evt_bench_stats stats);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_bench_samples(nint bench, Span<double> ms, nuint capacity, out nuint count);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_bench_destroy(nint bench);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_trace_create(in evt_trace_options options, out nint trace);

    [LibraryImport(Lib, StringMarshalling = Utf8)]
    internal static partial GpuStatus evt_trace_begin(nint trace, nint stream, string name, out ulong zone);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_trace_end(nint trace, ulong zone);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_trace_count(nint trace, ref evt_trace_counts counts);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_trace_summary(nint trace, Span<evt_zone_stats> rows, nuint stride, nuint capacity, out nuint count);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_trace_read(nint trace, ref ulong cursor, Span<evt_zone> zones, nuint stride, nuint capacity, out nuint count);

    [LibraryImport(Lib, StringMarshalling = Utf8)]
    internal static partial GpuStatus evt_trace_write(nint trace, string path, long timeoutNs);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_trace_destroy(nint trace);

    [LibraryImport(Lib)]
    internal static partial int evt_have_opencl();

    [LibraryImport(Lib)]
    internal static partial int evt_use_opencl();

    [LibraryImport(Lib)]
    internal static partial int evt_have_amd_blas();

    [LibraryImport(Lib)]
    internal static partial int evt_have_amd_fft();

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_set_use_opencl(int on);

    [LibraryImport(Lib)]
    internal static partial GpuStatus evt_opencl_finish();
}
