using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

internal static class StreamTests
{
    public static void DevicesAndContextsDescribeThemselves()
    {
        using var context = GpuContext.Open(Backend);
        using var stream = new CudaStream(-1, CUStreamFlags.NonBlocking, context);
        using GpuContext owner = stream.GetContext();
        Equal(Gpu.GetDeviceInfo(Backend), owner.Info);
        True(owner.Info.Name.Length > 0);
        Equal(Gpu.GetDeviceCount(Backend), Gpu.GetBackendInfo(Backend).DeviceCount);
        True(Backend != GpuBackend.Cuda || Gpu.GetBackendInfo().DriverVersion.Major >= 12);
        Fails(GpuStatus.NoDevice, () => GpuContext.Open(Backend, 1000));
    }

    public static void PopNeedsItsPush()
    {
        Context.Push();
        Context.Pop();
        Fails(GpuStatus.InvalidArgument, Context.Pop);
    }

    public static void AContextSynchronizesItsStreams() => Contains("Complete", Run(Child(nameof(Children.SynchronizeContext))));

    public static void AStreamSynchronizesItsWork()
    {
        using CudaStream stream = NewStream();
        using CudaEvent mark = stream.Mark(Moment);
        stream.Synchronize();
        True(mark.Query() && stream.Query() && stream.Synchronize(Patience));
    }

    public static void StreamsWaitForEventsAndForEachOther()
    {
        using CudaStream source = NewStream(), first = NewStream(), second = NewStream();
        using var gate = new Gate(source);
        using CudaEvent held = source.Mark();
        first.WaitEvent(held);
        CudaStream.WaitStreams([second], [source]);
        using CudaEvent a = first.Mark(), b = second.Mark();
        Equal(-1, CudaEvent.SynchronizeAny([a, b], Moment));
    }

    public static void WaitingForANeverRecordedEventMustBeAskedFor()
    {
        using CudaStream stream = NewStream();
        using var fresh = new CudaEvent();
        Fails(GpuStatus.NotRecorded, () => stream.WaitEvent(fresh));
        stream.WaitEvent(fresh, StreamWaitOptions.IfRecorded);
    }

    public static void TheOpenCLSwitchIsObeyed()
    {
        bool usable = OpenCL.UseOpenCL();
        True(OpenCL.HaveOpenCL() || !(usable || OpenCL.HaveAmdBlas() || OpenCL.HaveAmdFft()));
        OpenCL.SetUseOpenCL(false);
        bool whileOff = OpenCL.UseOpenCL();
        OpenCL.SetUseOpenCL(true);
        OpenCL.Finish();
        Equal((false, usable), (whileOff, OpenCL.UseOpenCL()));
    }

    public static void FinishDrainsOpenCLQueues()
    {
        SkipUnless(OpenCL.UseOpenCL(), "needs an OpenCL device");
        using var context = GpuContext.Open(GpuBackend.OpenCL);
        using var queue = new CudaStream(CUStreamFlags.Default, context);
        using var borrowed = new CudaStream(queue.Stream, context);
        using var mark = new CudaEvent(CUEventFlags.Default, context);
        queue.Delay(Moment);
        mark.Record(borrowed);
        OpenCL.Finish();
        True(mark.Query());
    }
}
