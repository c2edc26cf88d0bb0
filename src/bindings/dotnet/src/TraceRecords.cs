using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>How many of a trace's zones are in each state.</summary>
/// <param name="Names">Distinct names.</param>
/// <param name="Open">Begun and not ended.</param>
/// <param name="Pending">Ended, and the GPU has not got there yet.</param>
/// <param name="Finished">All that the summary covers.</param>
/// <param name="Dropped">Evicted or failed, so in no summary.</param>
/// <param name="Overwritten">Finished, but no longer in the history.</param>
public sealed record TraceCounts(int Names, long Open, long Pending, long Finished, long Dropped, long Overwritten);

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
    internal static unsafe ZoneSummary From(evt_zone_stats row) =>
        new(Marshalling.Read(row.name), (long)row.count, row.total_ms, row.min_ms, row.max_ms, row.median_ms, row.p99_ms);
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
    internal static unsafe FinishedZone From(evt_zone zone) => new(
        zone.id, Marshalling.Read(zone.name), zone.stream_id, Marshalling.Read(zone.stream_name), zone.begin_ns, zone.end_ns, zone.duration_ms);
}
