using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>How many of a trace's zones are in each state.</summary>
/// <param name="Names">Distinct names.</param>
/// <param name="Open">Begun and not ended.</param>
/// <param name="Pending">Ended, and the GPU has not got there yet.</param>
/// <param name="Finished">All that have gone into the summary.</param>
/// <param name="Dropped">Refused, evicted, failed or outrun, so in no summary.</param>
/// <param name="Overwritten">Finished, but no longer in the history.</param>
public sealed record TraceCounts(int Names, long Open, long Pending, long Finished, long Dropped, long Overwritten)
{
    /// <summary>Finished, but the device gave a negative length, which was taken as 0.</summary>
    public long Negative { get; init; }

    /// <summary>1 once the dump has been tried.</summary>
    public int Dumps { get; init; }

    /// <summary>How writing the dump went.</summary>
    public GpuStatus DumpStatus { get; init; }

    internal static TraceCounts From(evt_trace_counts counts) =>
        new((int)counts.names, (long)counts.open, (long)counts.pending, (long)counts.finished, (long)counts.dropped, (long)counts.overwritten)
        {
            Negative = (long)counts.negative,
            Dumps = (int)counts.dumps,
            DumpStatus = counts.dump_status,
        };
}

/// <summary>All the finished zones of one name.</summary>
/// <param name="Name">Their name.</param>
/// <param name="Count">Their number.</param>
/// <param name="TotalMs">Their lengths added up.</param>
/// <param name="MinMs">The shortest.</param>
/// <param name="MaxMs">The longest.</param>
/// <param name="MedianMs">The median, within 1%.</param>
/// <param name="P99Ms">The 99th percentile, within 1%.</param>
public sealed record ZoneSummary(string Name, long Count, double TotalMs, double MinMs, double MaxMs, double MedianMs, double P99Ms)
{
    /// <summary>From the host's begin to the GPU's: near zero, the GPU is waiting for the host. NaN if all were in graphs.</summary>
    public double MedianLeadMs { get; init; } = double.NaN;

    internal static unsafe ZoneSummary From(evt_zone_stats row) =>
        new(Marshalling.Read(row.name), (long)row.count, row.total_ms, row.min_ms, row.max_ms, row.median_ms, row.p99_ms)
        {
            MedianLeadMs = row.median_lead_ms,
        };
}

/// <summary>A zone that the GPU has run.</summary>
/// <param name="Id">As <see cref="TraceZone.Id"/> gave it.</param>
/// <param name="Name">Its name.</param>
/// <param name="StreamId">The same for all zones of one stream.</param>
/// <param name="StreamName">The stream's track.</param>
/// <param name="BeginNs">On the clock of <see cref="CudaEvent.GetTimestamp"/>.</param>
/// <param name="EndNs">On that clock too.</param>
/// <param name="DurationMs">On the device's clock.</param>
public sealed record FinishedZone(ulong Id, string Name, ulong StreamId, string StreamName, long BeginNs, long EndNs, double DurationMs)
{
    /// <summary>As the zone was given it. A kernel has its parent's.</summary>
    public ulong Tag { get; init; }

    /// <summary>When the host began it; in a graph, that was during the capture.</summary>
    public long QueuedNs { get; init; }

    /// <summary>Whether it ran on a stream or in a graph, or is one kernel.</summary>
    public ZoneSource Source { get; init; }

    internal static unsafe FinishedZone From(evt_zone zone) =>
        new(zone.id, Marshalling.Read(zone.name), zone.stream_id, Marshalling.Read(zone.stream_name), zone.begin_ns, zone.end_ns, zone.duration_ms)
        {
            Tag = zone.tag,
            QueuedNs = zone.queued_ns,
            Source = (ZoneSource)zone.source,
        };
}

/// <summary>A zone that the GPU is in or has yet to reach.</summary>
/// <param name="Id">As <see cref="TraceZone.Id"/> gave it.</param>
/// <param name="Name">Its name.</param>
/// <param name="StreamId">The same for all zones of one stream.</param>
/// <param name="StreamName">The stream's track.</param>
/// <param name="State">How far the GPU has got.</param>
/// <param name="BeginNs">On the clock of <see cref="CudaEvent.GetTimestamp"/>; null unless it is running.</param>
/// <param name="AgeMs">Since its begin if it is running, else since it or its replay was queued.</param>
public sealed record UnfinishedZone(ulong Id, string Name, ulong StreamId, string StreamName, ZoneState State, long? BeginNs, double AgeMs)
{
    /// <inheritdoc cref="FinishedZone.Tag"/>
    public ulong Tag { get; init; }

    /// <inheritdoc cref="FinishedZone.QueuedNs"/>
    public long QueuedNs { get; init; }

    /// <inheritdoc cref="FinishedZone.Source"/>
    public ZoneSource Source { get; init; }

    internal static unsafe UnfinishedZone From(evt_zone zone)
    {
        var state = (ZoneState)zone.state;
        long? beginNs = state == ZoneState.Running ? zone.begin_ns : null;
        return new(zone.id, Marshalling.Read(zone.name), zone.stream_id, Marshalling.Read(zone.stream_name), state, beginNs, zone.duration_ms)
        {
            Tag = zone.tag,
            QueuedNs = zone.queued_ns,
            Source = (ZoneSource)zone.source,
        };
    }
}

/// <summary>How far the GPU has got with a zone.</summary>
public enum ZoneState
{
    /// <summary>Past its end.</summary>
    Finished = 0,
    /// <summary>Past its begin and not its end.</summary>
    Running = 1,
    /// <summary>Not at its begin yet.</summary>
    Queued = 2,
    /// <summary>A device fault has hidden how far it got.</summary>
    Unknown = 3,
}

/// <summary>Where a zone ran.</summary>
public enum ZoneSource
{
    /// <summary>On a stream, outside any graph.</summary>
    Stream = 0,
    /// <summary>In one replay of a graph.</summary>
    Graph = 1,
    /// <summary>It is one replay of a kernel, inside a zone that asked for its kernels.</summary>
    Kernel = 2,
}
