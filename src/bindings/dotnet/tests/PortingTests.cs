using System.Globalization;
using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

/// <summary>What a program needs that comes from ManagedCuda, or keeps it for its kernels.</summary>
internal static class PortingTests
{
    public static async Task BarePointersAreEnoughToTimeOrderAndAwait()
    {
        NeedCuda();
        (nint theirStream, nint theirEvent) = (Driver.Get("cuStreamCreate", (nint)CUStreamFlags.NonBlocking), Driver.Get("cuEventCreate"));
        using (CudaStream borrowed = new(theirStream), follower = NewStream())
        {
            using var watch = new CudaStopWatch(theirStream);
            using var mark = new CudaEvent();
            using var gate = new Gate(borrowed);
            watch.Start();
            borrowed.Delay(Moment);
            watch.Stop();
            mark.Record(theirStream);
            Driver.Call("cuEventRecord", theirEvent, theirStream);
            follower.WaitEvent(theirEvent);
            True(!mark.Query() && !follower.Synchronize(Moment));
            gate.Open();
            await Task.WhenAll(mark.WaitAsync(), follower.WaitAsync());
            True(watch.GetElapsedTimeNoSync() >= 4.9f);
        }
        Driver.Call("cuEventDestroy_v2", theirEvent);
        Driver.Call("cuStreamDestroy_v2", theirStream);
    }

    public static void AProgramsOwnContextIsStillMeantOnAnotherThread()
    {
        NeedCuda();
        True(double.Parse(Run(Child(nameof(Children.TimeOwnContextAcrossThreads))), CultureInfo.InvariantCulture) > 19.9);
    }

    public static void ANumberStillMeansAPriorityOrFlags()
    {
        using var host = GpuContext.Open(GpuBackend.Host);
        using CudaStream byPriority = new(1), byFlags = new(0, host);
        Equal((CUStreamFlags.Default, CUStreamFlags.Default), (byPriority.GetFlags(), byFlags.GetFlags()));
        True(byPriority.ID != CudaStream.Default.ID);
    }

    public static void AnExternalRecordIsMadeAtEachReplay()
    {
        NeedCuda();
        using CudaStream stream = NewStream();
        using CudaEvent start = new(), stop = new();
        stream.Delay(Moment); // loads its kernel
        Driver.Replay(stream, times: 2, () =>
        {
            start.Record(stream.Stream, CUEventRecordFlags.External);
            stream.Delay(Moment);
            stop.Record(stream.Stream.Pointer, CUEventRecordFlags.External);
        });
        True(CudaEvent.ElapsedTime(start, stop) >= 4.9f);
        Fails(GpuStatus.InvalidArgument, () => start.Record(stream.Stream, (CUEventRecordFlags)8));
    }

    public static void AStreamGivesItsFlagsPriorityAndId()
    {
        using CudaStream plain = new(), urgent = new(-1, CUStreamFlags.NonBlocking);
        Equal((CUStreamFlags.Default, 0), (plain.GetFlags(), plain.GetPriority()));
        Equal((CUStreamFlags.Default, 0), (CudaStream.Default.GetFlags(), CudaStream.Default.GetPriority()));
        Equal((CUStreamFlags.NonBlocking, Backend == GpuBackend.Cuda ? -1 : 0), (urgent.GetFlags(), urgent.GetPriority()));
        Equal(3, new[] { plain.ID, urgent.ID, CudaStream.Default.ID, plain.ID }.Distinct().Count());
        plain.Dispose();
        Array.ForEach<Action>([() => plain.GetFlags(), () => plain.GetPriority(), () => _ = plain.ID], use => Throws<ObjectDisposedException>(use));
    }

    public static void ABorrowedStreamGivesItsClampedPriorityAndItsId()
    {
        NeedCuda();
        using CudaStream stream = new(-1000), borrowed = new(stream.Stream);
        True(borrowed.GetPriority() is < 0 and > -1000, borrowed.GetPriority());
        Equal(stream.ID, borrowed.ID);
    }

    public static void ABorrowedStreamGivesItsFlags()
    {
        NeedCuda();
        using CudaStream stream = NewStream(), borrowed = new(stream.Stream);
        Equal(CUStreamFlags.NonBlocking, borrowed.GetFlags());
    }

    public static void AskingACapturedStreamLeavesTheCaptureWhole()
    {
        NeedCuda();
        using CudaStream stream = NewStream();
        stream.Delay(Moment); // loads its kernel
        Driver.Replay(stream, times: 1, () =>
        {
            stream.Delay(Moment);
            Fails(GpuStatus.Captured, () => _ = stream.ID);
        });
    }

    public static void OnlyAnOwnerDestroysTheDriversStream()
    {
        NeedTestDriver();
        Equal("borrowed 0, owned 1, collected 2, special 2, context gone 2\n", Run(Child(nameof(Children.CountDestroyedStreams))));
    }

    public static void AStreamHasOneOwner()
    {
        NeedCuda();
        using CudaStream created = NewStream(), adopted = new(new CUstream(Driver.Get("cuStreamCreate")), isOwner: true);
        Equal("isOwner", Throws<ArgumentException>(() => _ = new CudaStream(created.Stream, true)).ParamName);
        Equal("isOwner", Throws<ArgumentException>(() => _ = new CudaStream(adopted.Stream, true)).ParamName);
        True(adopted.Synchronize(Patience));
    }
}
