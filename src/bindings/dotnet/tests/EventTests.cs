using System.Diagnostics;
using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

internal static class EventTests
{
    public static void APairTimesTheDefaultStream()
    {
        using CudaEvent start = new(), stop = new(CUEventFlags.BlockingSync);
        start.Record();
        CudaStream.Default.Delay(Moment);
        stop.Record(CUstream.NullStream);
        stop.Synchronize();
        True(start.Query() && stop.Query());
        float ms = CudaEvent.ElapsedTime(start, stop);
        True(ms is >= 4.9f and < 20_000, ms);
        Equal(-ms, CudaEvent.ElapsedTime(stop, start));
        True(Math.Abs(CudaEvent.Elapsed(start, stop).TotalMilliseconds - ms) < 0.002);
    }

    public static void ANeverRecordedEventThrowsManagedCudasCodes()
    {
        using CudaEvent fresh = new(), done = CudaStream.Default.Mark();
        done.Synchronize();
        Equal(EventState.Unrecorded, fresh.State);
        Equal(CUResult.ErrorInvalidValue, Fails(GpuStatus.NotRecorded, () => fresh.Query()).CudaError);
        Equal(CUResult.ErrorInvalidValue, Fails(GpuStatus.NotRecorded, fresh.Synchronize).CudaError);
        Equal(CUResult.ErrorNotReady, Fails(GpuStatus.NotRecorded, () => CudaEvent.ElapsedTime(fresh, done)).CudaError);
        Equal(CUResult.ErrorNotReady, Fails(GpuStatus.NotRecorded, () => CudaEvent.ElapsedTime(done, fresh)).CudaError);
    }

    public static void APendingEventIsNotReadyAndMayBeRecordedAgain()
    {
        using CudaStream stream = NewStream();
        using CudaEvent start = stream.Mark();
        using var gate = new Gate(stream);
        using CudaEvent stop = stream.Mark();
        stop.Record(stream);
        True(!stop.Query() && !stream.Query());
        True(!stop.Synchronize(TimeSpan.Zero) && !stop.Synchronize(Moment) && !stream.Synchronize(Moment));
        Equal(CUResult.ErrorNotReady, Fails(GpuStatus.NotReady, () => CudaEvent.ElapsedTime(start, stop)).CudaError);
    }

    public static void AnUntimedEventRefusesToBeTimed()
    {
        using var untimed = new CudaEvent(CUEventFlags.DisableTiming, Context);
        untimed.Record(CudaStream.Default, RecordOptions.External);
        True(untimed.Synchronize(TimeSpan.MaxValue));
        Equal(CUResult.ErrorInvalidHandle, Fails(GpuStatus.TimingDisabled, () => CudaEvent.ElapsedTime(untimed, untimed)).CudaError);
    }

    public static void BadArgumentsAreNamed()
    {
        using CudaEvent mark = CudaStream.Default.Mark();
        Fails(GpuStatus.InvalidArgument, () => _ = new CudaEvent((CUEventFlags)0x4000));
        Equal("timeout", Throws<ArgumentOutOfRangeException>(() => mark.Synchronize(TimeSpan.FromTicks(-1))).ParamName);
        Equal("stream", Throws<ArgumentNullException>(() => mark.Record(null!)).ParamName);
        Equal("events", Throws<ArgumentException>(() => CudaEvent.SynchronizeAll([mark, null!])).ParamName);
        Equal("handle", Throws<ArgumentException>(() => CudaEvent.OpenIpcHandle(new byte[63])).ParamName);
        Fails(GpuStatus.Limit, () => CudaStream.Default.Delay(TimeSpan.MaxValue));
        Fails(GpuStatus.InvalidArgument, () => CudaStream.Default.Delay(Timeout.InfiniteTimeSpan));
    }

    public static void EachThreadGetsItsOwnFailuresMessage()
    {
        using CudaEvent fresh = new();
        (GpuStatus Status, Action Call)[] cases =
        [
            (GpuStatus.NotRecorded, fresh.Synchronize),
            (GpuStatus.InvalidArgument, () => _ = new CudaStream((CUStreamFlags)0x4000)),
        ];
        string[] messages = [.. cases.Select(each => Fails(each.Status, each.Call).Message)];
        True(messages[0] != messages[1]);
        Parallel.For(0, 400, i => Equal(messages[i % 2], Fails(cases[i % 2].Status, cases[i % 2].Call).Message));
    }

    public static void AnyAndAllReportWhatIsComplete()
    {
        using CudaStream stream = NewStream();
        using CudaEvent fresh = new(), done = stream.Mark(Moment);
        using var gate = new Gate(stream);
        using CudaEvent held = stream.Mark();
        Equal(2, CudaEvent.SynchronizeAny([fresh, held, done]));
        Equal(-1, CudaEvent.SynchronizeAny([held], Moment));
        True(CudaEvent.SynchronizeAll([fresh, done]) && CudaEvent.SynchronizeAll([]));
        True(!CudaEvent.SynchronizeAll([done, held], Moment));
        Fails(GpuStatus.InvalidArgument, () => CudaEvent.SynchronizeAny([]));
    }

    public static void TimestampsAreOnTheStopwatchsClock()
    {
        using CudaStream stream = NewStream();
        long before = Stopwatch.GetTimestamp();
        using CudaEvent mark = stream.Mark(Moment);
        mark.Synchronize();
        long stamp = mark.GetTimestamp();
        True(before < stamp && stamp < Stopwatch.GetTimestamp() + Moment.TotalNanoseconds, stamp - before);
    }

    public static void TheStopWatchTimesItsStream()
    {
        using CudaStream stream = NewStream();
        foreach ((CudaStopWatch watch, CudaStream timed) in new[] { (new CudaStopWatch(), CudaStream.Default), (new CudaStopWatch(stream), stream) })
        {
            Equal(CUResult.ErrorNotReady, Throws<CudaException>(() => watch.GetElapsedTimeNoSync()).CudaError);
            watch.Start();
            timed.Delay(Moment);
            watch.Stop();
            float ms = watch.GetElapsedTime();
            True(ms >= 4.9f && ms == watch.GetElapsedTimeNoSync(), ms);
            watch.Dispose();
            Throws<ObjectDisposedException>(watch.Start);
        }
    }
}
