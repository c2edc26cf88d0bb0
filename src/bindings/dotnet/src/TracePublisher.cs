using System.Diagnostics;
using System.Diagnostics.Metrics;

namespace GpuEvent;

/// <summary>
/// Hands a trace's finished zones to .NET's monitoring, from a timer, until it is disposed of. Each becomes a
/// value of the histogram <c>gpuevent.zone.duration</c>. Outside graphs it also becomes an <see cref="Activity"/>
/// with the GPU's times.
/// </summary>
public sealed class TracePublisher : IDisposable
{
    /// <summary>The name of both the <see cref="Meter"/> and the <see cref="ActivitySource"/>.</summary>
    public const string SourceName = "GpuEvent";

    /// <summary>The histogram's bucket bounds in seconds, from 1 µs to 50 s.</summary>
    public static IReadOnlyList<double> DurationBounds { get; } =
        [.. from power in Enumerable.Range(0, 8) from digit in (int[])[1, 2, 5] select digit * Math.Pow(10, power) / 1e6];

    private static readonly ActivitySource Source = new(SourceName);
    private static readonly Meter Meter = new(SourceName);
    private static readonly Histogram<double> Duration = DurationHistogram.Create(Meter, DurationBounds);
    private static readonly Counter<long> Missed = Meter.CreateCounter<long>("gpuevent.zone.missed", "{zone}", "Zones that could not be published.");

    private readonly GpuTrace _trace;
    private readonly Timer _timer;
    private readonly object _flushing = new();
    // Zone ids count up, so this ring has the parents of the latest zones.
    private readonly Parent?[] _parents = new Parent?[65536];
    private long _cursor;
    private long _dropped;
    private bool _disposed;

    /// <summary>Publishes the zones that finish from now on. A trace has one publisher at a time.</summary>
    /// <param name="trace">Its history must have room for the zones of one interval.</param>
    /// <param name="interval">By default 1 s. If infinite, only <see cref="Flush"/> and <see cref="Dispose"/> publish.</param>
    public TracePublisher(GpuTrace trace, TimeSpan? interval = null)
    {
        ArgumentNullException.ThrowIfNull(trace);
        TimeSpan period = interval ?? TimeSpan.FromSeconds(1);
        if (period != Timeout.InfiniteTimeSpan && period.TotalMilliseconds is < 1 or > int.MaxValue)
        {
            throw new ArgumentOutOfRangeException(nameof(interval), interval, "It must be from 1 ms to 24 days, or infinite.");
        }
        TraceCounts counts = trace.GetCounts();
        (_trace, _cursor, _dropped) = (trace, counts.Finished, counts.Dropped);
        if (Interlocked.CompareExchange(ref trace.Publisher, this, null) is not null)
        {
            throw new InvalidOperationException("The trace has a publisher already; dispose of that one first.");
        }
        _timer = new Timer(_ => Tick(), null, period, period);
    }

    /// <summary>Publishes the zones that have finished, on this thread. It does not wait for the GPU.</summary>
    public void Flush()
    {
        lock (_flushing)
        {
            ObjectDisposedException.ThrowIf(_disposed, this);
            long began = _cursor + _dropped;
            _dropped = _trace.GetCounts().Dropped;
            IReadOnlyList<FinishedZone> zones = _trace.Read(ref _cursor);
            Missed.Add(_cursor + _dropped - began - zones.Count);

            DateTime clockZero = DateTime.UtcNow - Stopwatch.GetElapsedTime(0);
            Activity? callers = Activity.Current;
            Activity.Current = null; // or it would become the parent of zones that have none
            try
            {
                foreach (FinishedZone zone in zones)
                {
                    PublishOrCount(zone, clockZero);
                }
            }
            finally
            {
                Activity.Current = callers;
            }
        }
    }

    /// <summary>Publishes the zones that have finished, and stops. Disposing of the trace does this too.</summary>
    public void Dispose()
    {
        _timer.Dispose();
        lock (_flushing)
        {
            FlushUnlessDisposed();
            _disposed = true;
        }
        Interlocked.CompareExchange(ref _trace.Publisher, null, this);
    }

    internal void NoteParent(ulong zoneId)
    {
        if (Activity.Current is { } parent)
        {
            _parents[zoneId % (ulong)_parents.Length] = new Parent(zoneId, parent.Context);
        }
    }

    // The cursor is past the whole batch, so one zone's failure must not end it.
    private void PublishOrCount(FinishedZone zone, DateTime clockZero)
    {
        try
        {
            Publish(zone, clockZero);
        }
        catch (Exception error)
        {
            _trace.WarnOnce($"publishing failed: {error.Message}");
            Missed.Add(1);
        }
    }

    private void Publish(FinishedZone zone, DateTime clockZero)
    {
        Duration.Record(zone.DurationMs / 1000, KeyValuePair.Create<string, object?>("gpuevent.zone.name", zone.Name));
        if (zone.Source != ZoneSource.Stream)
        {
            return; // A replay has no caller, so each of its zones and kernels would start a trace of its own.
        }

        Parent? noted = _parents[zone.Id % (ulong)_parents.Length];
        ActivityContext parent = noted?.ZoneId == zone.Id ? noted.Context : default;
        DateTime begin = clockZero.AddTicks(zone.BeginNs / TimeSpan.NanosecondsPerTick);
        using Activity? activity = Source.StartActivity(zone.Name, ActivityKind.Internal, parent, startTime: begin);
        activity?.SetTag("gpuevent.stream.name", zone.StreamName)
            .SetTag("gpuevent.zone.tag", zone.Tag)
            .SetEndTime(begin.AddMilliseconds(zone.DurationMs));
    }

    // Ticks overlap when a listener is slow, and each that waited for its turn would hold a thread of the pool.
    private void Tick()
    {
        if (Monitor.TryEnter(_flushing))
        {
            try
            {
                FlushUnlessDisposed();
            }
            finally
            {
                Monitor.Exit(_flushing);
            }
        }
    }

    private void FlushUnlessDisposed()
    {
        try
        {
            Flush();
        }
        catch (ObjectDisposedException) when (_disposed || _trace.IsDisposed)
        {
            _timer?.Dispose(); // null if the first tick has outrun the constructor
        }
        catch (Exception error)
        {
            // A listener's failure on the timer's thread would end the process.
            _trace.WarnOnce($"publishing failed: {error.Message}");
        }
    }

    private sealed record Parent(ulong ZoneId, ActivityContext Context);
}
