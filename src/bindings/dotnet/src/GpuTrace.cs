using System.Text;
using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>Named zones on a GPU timeline, in bounded memory. Any thread may use it.</summary>
public sealed class GpuTrace : IDisposable
{
    private readonly Handle _handle;

    /// <summary>Creates a trace. Zero or null means the default.</summary>
    /// <param name="label">The process's name in the file; by default the program's.</param>
    /// <param name="historyZones">Finished zones kept for reading and writing; by default 65536.</param>
    /// <param name="inFlightZones">Unfinished zones allowed before the oldest is evicted; by default 8192.</param>
    public unsafe GpuTrace(string? label = null, int historyZones = 0, int inFlightZones = 0)
    {
        fixed (byte* text = label is null ? null : Encoding.UTF8.GetBytes(Marshalling.Text(label) + '\0'))
        {
            var options = new evt_trace_options
            {
                history_zones = Marshalling.Count(historyZones),
                in_flight_zones = Marshalling.Count(inFlightZones),
                label = text,
            };
            Handle.Default.Check(Native.evt_trace_create(options, out nint created));
            _handle = new Handle(created, Handle.Kind.GpuTrace);
        }
    }

    /// <summary>Opens a zone at the stream's current position. Disposing of the result ends it.</summary>
    public TraceZone Zone(string name, CudaStream? stream = null)
    {
        Handle queue = (stream ?? CudaStream.Default).Handle;
        _handle.Check(Native.evt_trace_begin(_handle.Value, queue.Value, Marshalling.Text(name), out ulong id), queue);
        return new TraceZone(_handle, queue, id);
    }

    /// <summary>How many zones are in each state.</summary>
    public TraceCounts GetCounts()
    {
        var counts = new evt_trace_counts();
        _handle.Check(Native.evt_trace_count(_handle.Value, ref counts));
        return new((int)counts.names, (long)counts.open, (long)counts.pending, (long)counts.finished, (long)counts.dropped, (long)counts.overwritten);
    }

    /// <summary>One row for each name that has finished zones, in order of first use.</summary>
    public unsafe IReadOnlyList<ZoneSummary> GetSummary()
    {
        var rows = new evt_zone_stats[GetCounts().Names + 1]; // a capacity of 0 would only count
        _handle.Check(Native.evt_trace_summary(_handle.Value, rows, (nuint)sizeof(evt_zone_stats), (nuint)rows.Length, out nuint count));
        return [.. rows.Take((int)count).Select(ZoneSummary.From)];
    }

    /// <summary>The zones that finished since <paramref name="cursor"/>, which starts at 0 and is moved on.</summary>
    /// <remarks>If it moves by more than the number returned, the history had overwritten the rest.</remarks>
    public unsafe IReadOnlyList<FinishedZone> Read(ref long cursor)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(cursor);
        var zones = new List<FinishedZone>();
        var batch = new evt_zone[128];
        // Stopping at today's count lets the call end while other threads go on finishing zones.
        (ulong position, ulong end) = ((ulong)cursor, (ulong)GetCounts().Finished);
        nuint count;
        do
        {
            _handle.Check(Native.evt_trace_read(_handle.Value, ref position, batch, (nuint)sizeof(evt_zone), (nuint)batch.Length, out count));
            zones.AddRange(batch.Take((int)count).Select(FinishedZone.From));
        }
        while (count != 0 && position < end);
        cursor = (long)position;
        return zones;
    }

    /// <summary>Blocks for the zones ended so far, then writes the history as Chrome trace JSON.</summary>
    /// <param name="path">A failure leaves an earlier file here whole.</param>
    /// <param name="timeout">By default 10 s. Zones unfinished by then are counted in the file.</param>
    public void Write(string path, TimeSpan? timeout = null)
    {
        long limit = Marshalling.Limit(timeout ?? TimeSpan.FromSeconds(10), nameof(timeout));
        _handle.Check(Native.evt_trace_write(_handle.Value, Marshalling.Text(path), limit));
    }

    /// <summary>Releases the trace, without waiting for the GPU.</summary>
    public void Dispose() => _handle.Dispose();
}

/// <summary>An open zone of a <see cref="GpuTrace"/>.</summary>
public sealed class TraceZone : IDisposable
{
    private readonly Handle _trace;
    private Handle? _stream;

    internal TraceZone(Handle trace, Handle stream, ulong id) => (_trace, _stream, Id) = (trace, stream, id);

    /// <summary>The same as the finished zone's <see cref="FinishedZone.Id"/>.</summary>
    public ulong Id { get; }

    /// <summary>Ends the zone. It never throws, which would hide the block's own exception: the trace counts a failure as dropped.</summary>
    public void Dispose()
    {
        Handle? stream = Interlocked.Exchange(ref _stream, null);
        if (stream is not null)
        {
            _ = Native.evt_trace_end(_trace.DangerousGetHandle(), Id);
            GC.KeepAlive(_trace);
            GC.KeepAlive(stream);
        }
    }
}
