using System.Diagnostics;
using System.Diagnostics.Metrics;
using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

/// <summary>Zones reach the Meter and the ActivitySource.</summary>
internal static class PublisherTests
{
    public static void AZoneBecomesAMeasurementAndAnActivityOnce()
    {
        using var heard = new Telemetry();
        using CudaStream stream = NewStream();
        using var trace = new GpuTrace();
        stream.SetName("compute");
        Finish(trace, "earlier", stream);
        using var publisher = new TracePublisher(trace, Timeout.InfiniteTimeSpan);
        DateTime before = DateTime.UtcNow;
        Finish(trace, "step", stream);
        publisher.Flush();
        publisher.Flush();

        (string? name, double seconds) = heard.Durations.Single();
        Activity activity = heard.Activities.Single();
        Equal(("step", "step"), (name, activity.OperationName));
        Equal<(object?, object?)>(("compute", 7UL), (activity.GetTagItem("gpuevent.stream.name"), activity.GetTagItem("gpuevent.zone.tag")));
        True(seconds is > 0.0049 and < 20 && Math.Abs(activity.Duration.TotalSeconds - seconds) < 1e-6, (seconds, activity.Duration));
        True(before - Moment < activity.StartTimeUtc && activity.StartTimeUtc < DateTime.UtcNow, activity.StartTimeUtc - before);
    }

    public static void AZonesParentIsTheActivityThatOpenedIt()
    {
        using var heard = new Telemetry();
        using var trace = new GpuTrace();
        using var publisher = new TracePublisher(trace, Timeout.InfiniteTimeSpan);
        Activity request = new Activity("request").Start();
        Finish(trace, "inside");
        request.Stop();
        Finish(trace, "outside");
        using Activity flushing = new Activity("flushing").Start();
        publisher.Flush();
        True(heard.Activities.Select(activity => activity.ParentId).SequenceEqual([request.Id, null]));
        Equal(flushing, Activity.Current);
    }

    public static void AReplayIsMeasuredAndStartsNoTrace()
    {
        NeedCuda();
        using var heard = new Telemetry();
        using CudaStream stream = NewStream();
        using var trace = new GpuTrace();
        stream.Delay(Moment); // loads the kernel
        using (new TracePublisher(trace))
        using (new Activity("capture").Start())
        {
            Driver.Replay(stream, times: 2, () =>
            {
                using (trace.Zone("layer", stream, kernels: true))
                {
                    stream.Delay(Moment);
                }
            });
            True(SpinWait.SpinUntil(() => trace.GetCounts().Finished == 4, Patience));
        }
        Equal((4, 0), (heard.Durations.Count, heard.Activities.Count));
    }

    public static void TheHistogramsBoundsTellAKernelFromAStep()
    {
        IReadOnlyList<double> bounds = TracePublisher.DurationBounds;
        Equal((1e-6, 50.0), (bounds[0], bounds[^1]));
        True(bounds.Zip(bounds.Skip(1)).All(pair => pair.Second / pair.First is > 1.9 and < 2.6));
    }

    public static void TheHistogramCarriesItsBounds()
    {
        SkipUnless(Environment.Version.Major >= 9, "needs the metrics of .NET 9");
        IReadOnlyList<double> bounds = TracePublisher.DurationBounds;
        using var heard = new Telemetry();
        object advice = typeof(Histogram<double>).GetProperty("Advice")!.GetValue(heard.Histogram)!;
        True(bounds.SequenceEqual((IReadOnlyList<double>)advice.GetType().GetProperty("HistogramBucketBoundaries")!.GetValue(advice)!));
    }

    public static void DroppedAndOverwrittenZonesAreCountedAtDispose()
    {
        using var heard = new Telemetry();
        using var trace = new GpuTrace(historyZones: 4);
        using (new TracePublisher(trace, Timeout.InfiniteTimeSpan))
        {
            trace.Zone("cut\0short").Dispose();
            Enumerable.Range(0, 6).ToList().ForEach(_ => Finish(trace, "step"));
        }
        Equal((4, 3L), (heard.Durations.Count, heard.Missed));
    }

    public static void TheTimerPublishesAndOutlivesAFailingListener()
    {
        using var warnings = new Warnings();
        using var heard = new Telemetry(failsOn: "bad");
        using var trace = new GpuTrace();
        using (new TracePublisher(trace, Moment))
        {
            Finish(trace, "bad");
            True(SpinWait.SpinUntil(() => warnings.Seen.Count == 1, Patience));
            Finish(trace, "good");
            True(SpinWait.SpinUntil(() => heard.Durations.Any(each => each.Name == "good"), Patience));
        }
        Contains("The listener is broken", warnings.Seen.Single());
    }

    public static void AListenerThatFailsOnOneZoneCostsNoOther()
    {
        using var warnings = new Warnings();
        using var heard = new Telemetry(failsOn: "bad");
        using var trace = new GpuTrace();
        using (new TracePublisher(trace, Timeout.InfiniteTimeSpan))
        {
            Array.ForEach(["first", "bad", "last"], name => Finish(trace, name));
        }
        Equal(("first last", 1L), (string.Join(' ', heard.Durations.Select(each => each.Name)), heard.Missed));
        Contains("The listener is broken", warnings.Seen.Single());
    }

    public static void DisposingOfTheTracePublishesTheRest()
    {
        using var heard = new Telemetry();
        var trace = new GpuTrace();
        using (new TracePublisher(trace, Timeout.InfiniteTimeSpan))
        {
            Finish(trace, "last");
            trace.Dispose();
        }
        Equal("last", heard.Durations.Single().Name);
    }

    public static void ABlockedListenerHoldsOneThreadOfThePool()
    {
        using ManualResetEventSlim entered = new(), released = new();
        using var blocking = new ActivityListener
        {
            ShouldListenTo = source => source.Name == TracePublisher.SourceName,
            Sample = (ref ActivityCreationOptions<ActivityContext> _) =>
            {
                entered.Set();
                released.Wait(Patience);
                return ActivitySamplingResult.None;
            },
        };
        ActivitySource.AddActivityListener(blocking);
        using var trace = new GpuTrace();
        ThreadPool.GetMinThreads(out int workers, out int ports);
        ThreadPool.SetMinThreads(workers + 8, ports); // so that a tick finds a thread at once
        int freeBefore = FreeThreads();
        using var publisher = new TracePublisher(trace, TimeSpan.FromMilliseconds(1));
        Finish(trace, "step");
        True(entered.Wait(Patience));
        Thread.Sleep(50); // many ticks
        bool poolIsFree = SpinWait.SpinUntil(() => FreeThreads() >= freeBefore - 1, Patience / 4);
        released.Set();
        ThreadPool.SetMinThreads(workers, ports);
        True(poolIsFree);

        static int FreeThreads()
        {
            ThreadPool.GetAvailableThreads(out int free, out _);
            return free;
        }
    }

    public static void MisuseIsNamed()
    {
        using var warnings = new Warnings();
        var trace = new GpuTrace();
        Equal("interval", Throws<ArgumentOutOfRangeException>(() => _ = new TracePublisher(trace, TimeSpan.Zero)).ParamName);
        var first = new TracePublisher(trace);
        Throws<InvalidOperationException>(() => _ = new TracePublisher(trace));
        first.Dispose();
        Throws<ObjectDisposedException>(first.Flush);
        var second = new TracePublisher(trace);
        trace.Dispose();
        Throws<ObjectDisposedException>(second.Flush);
        second.Dispose();
        Equal(0, warnings.Seen.Count);
    }

    private static void Finish(GpuTrace trace, string name, CudaStream? stream = null)
    {
        using (trace.Zone(name, stream, tag: 7))
        {
            (stream ?? CudaStream.Default).Delay(Moment);
        }
        True(SpinWait.SpinUntil(() => trace.GetCounts().Pending == 0, Patience));
    }
}
