// The structs of gpuevent.h, under its names so that a test can compare the layouts.

#pragma warning disable CS0649 // The library assigns these fields.

namespace GpuEvent.Interop;

internal unsafe struct evt_backend_info()
{
    public uint size = (uint)sizeof(evt_backend_info);
    public GpuBackend backend;
    public int driver_version, device_count;
    public fixed byte library[1024];
}

internal unsafe struct evt_device_info()
{
    public uint size = (uint)sizeof(evt_device_info);
    public GpuBackend backend;
    public int device, driver_version;
    public fixed byte name[256];
}

internal struct evt_completion
{
    public ulong tag;
    public GpuStatus status;
    public int driver_error;
}

[Flags]
internal enum BenchFlags : uint
{
    Cold = 1,
    FlushByWriting = 2,
    ManualStart = 4,
    NoGate = 8,
    NoCalibration = 16,
}

internal unsafe struct evt_bench_options()
{
    public uint size = (uint)sizeof(evt_bench_options);
    public BenchFlags flags;
    public uint warmup_runs, min_samples, max_samples, reserved;
    public long max_time_ns, timeout_ns;
    public double target_noise;
}

internal unsafe struct evt_bench_stats()
{
    public uint size = (uint)sizeof(evt_bench_stats);
    public BenchCorrections applied;
    public BenchWarnings warnings;
    public BenchStopReason stop_reason;
    public ulong count;
    public double median_ms, median_low_ms, median_high_ms, mean_ms, min_ms, max_ms;
    public double q1_ms, q3_ms, p99_ms, raw_median_ms, offset_ms;
}

internal unsafe struct evt_trace_options()
{
    public uint size = (uint)sizeof(evt_trace_options);
    public uint history_zones, in_flight_zones, reserved;
    public byte* label;
}

internal unsafe struct evt_trace_counts()
{
    public uint size = (uint)sizeof(evt_trace_counts);
    public uint names;
    public ulong open, pending, finished, dropped, overwritten;
}

internal unsafe struct evt_zone_stats
{
    public uint size, reserved;
    public ulong count;
    public double total_ms, min_ms, max_ms, median_ms, p99_ms;
    public fixed byte name[Native.EVT_MAX_NAME + 1];
}

internal unsafe struct evt_zone
{
    public uint size, reserved;
    public ulong id, stream_id;
    public long begin_ns, end_ns;
    public double duration_ms;
    public fixed byte name[Native.EVT_MAX_NAME + 1];
    public fixed byte stream_name[Native.EVT_MAX_NAME + 1];
}
