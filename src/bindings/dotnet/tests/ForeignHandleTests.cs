using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

internal static class ForeignHandleTests
{
    public static void TheHostHasNoNativeObjects()
    {
        using var host = GpuContext.Open(GpuBackend.Host);
        using var mark = new CudaEvent(CUEventFlags.Default, host);
        Equal(CUResult.ErrorNotSupported, Fails(GpuStatus.Unsupported, () => _ = mark.Event).CudaError);
        Fails(GpuStatus.Unsupported, () => _ = host.Context);
        Fails(GpuStatus.Unsupported, () => CudaEvent.OpenIpcHandle(new byte[64], host));
    }

    public static void ManagedCudasStyleWorksOnTheDriversStream()
    {
        NeedCuda();
        var native = new CUstream(Driver.Get("cuStreamCreate", (nint)CUStreamFlags.NonBlocking));
        using (CudaStream borrowed = new(native), other = NewStream())
        {
            Equal(native, borrowed.Stream);
            using var watch = new CudaStopWatch(native);
            using var gate = new Gate(borrowed);
            watch.Start();
            borrowed.Delay(Moment);
            watch.Stop();
            other.WaitEvent(watch.StopEvent.Event);
            True(!watch.StopEvent.Query() && !other.Synchronize(Moment));
            gate.Open();
            other.Synchronize();
            True(watch.GetElapsedTimeNoSync() >= 4.9f);
        }
        Driver.Call("cuStreamDestroy_v2", native.Pointer);
    }

    public static void SpecialStreamsAndBorrowedContextsWork()
    {
        NeedCuda();
        using var borrowed = GpuContext.Wrap(Context.Context);
        Equal(Driver.Get("cuCtxGetCurrent"), borrowed.Context);
        foreach (CUstream stream in new[] { CUstream.LegacyStream, CUstream.StreamPerThread })
        {
            using var mark = new CudaEvent(CUEventFlags.Default, borrowed);
            mark.Record(stream);
            True(mark.Synchronize(Patience));
        }
    }

    public static void SettingEventReleasesOursAndBorrows()
    {
        NeedCuda();
        var native = new CUevent(Driver.Get("cuEventCreate"));
        using (var mark = new CudaEvent())
        {
            nint ours = mark.Handle.Value;
            mark.Event = native;
            True(LifetimeTests.IsReleased(ours));
            Equal(native, mark.Event);
            Fails(GpuStatus.InvalidArgument, () => mark.Event = default);
            mark.Record();
            mark.Synchronize();
        }
        Driver.Call("cuEventQuery", native.Pointer);
        Driver.Call("cuEventDestroy_v2", native.Pointer);
    }

    public static void SettingEventToItselfKeepsIt()
    {
        NeedCuda();
        using CudaEvent mark = CudaStream.Default.Mark();
        CUevent lent = mark.Event;
        mark.Event = lent;
        mark.Synchronize();
        Driver.Call("cuEventQuery", lent.Pointer);
    }

    public static void AnotherProcessAwaitsAnExportedEvent()
    {
        NeedCuda();
        using CudaEvent shared = new(CUEventFlags.InterProcess), plain = new();
        shared.Record();
        byte[] handle = shared.ExportIpcHandle();
        shared.Synchronize();
        Contains("Complete", Run(Child(nameof(Children.AwaitExportedEvent), Convert.ToHexString(handle))));
        Fails(GpuStatus.InvalidArgument, () => CudaEvent.OpenIpcHandle(handle));
        Fails(GpuStatus.InvalidArgument, () => plain.ExportIpcHandle());
    }
}
