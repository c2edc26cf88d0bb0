using GpuEvent.Interop;
using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

/// <summary>One backend's pointer never reaches another's driver.</summary>
internal static class LentPointerTests
{
    public static void ALentQueueStaysOpenCLs()
    {
        using GpuContext context = OpenOpenCL();
        using var queue = new CudaStream(CUStreamFlags.Default, context);
        using var mark = new CudaEvent(CUEventFlags.Default, context);
        CUstream lent = queue.Stream;
        using (var borrowed = new CudaStream(lent))
        {
            Equal(queue.ID, borrowed.ID);
        }

        using var watch = new CudaStopWatch(lent);
        watch.Start();
        queue.Delay(Moment);
        watch.Stop();
        mark.Record(lent);
        mark.Record(lent.Pointer);
        queue.WaitEvent(mark.Event);
        True(mark.Synchronize(Patience) && watch.GetElapsedTime() >= 4.9f);
    }

    public static void OpenCLsPointersAreRefusedWhereCudasAreMeant()
    {
        using GpuContext context = OpenOpenCL();
        using var queue = new CudaStream(CUStreamFlags.Default, context);
        using CudaEvent mark = new(CUEventFlags.Default, context), other = new();
        mark.Record(queue);
        Contains("OpenCL", Fails(GpuStatus.ContextMismatch, () => CudaEvent.Wrap(mark.Event)).Message);
        Fails(GpuStatus.ContextMismatch, () => other.Event = mark.Event);
        Fails(GpuStatus.ContextMismatch, () => GpuContext.Wrap(context.Context));
        Throws<ArgumentException>(() => _ = new CudaStream(queue.Stream, isOwner: true));
        using var wrapped = CudaEvent.Wrap(mark.Event, context: context);
        True(wrapped.Synchronize(Patience));
    }

    public static void CudaAndOpenCLDoNotMix()
    {
        NeedCuda();
        using GpuContext context = OpenOpenCL();
        using CudaStream queue = new(CUStreamFlags.Default, context), stream = NewStream();
        using CudaEvent ofQueue = new(CUEventFlags.Default, context), ofStream = stream.Mark();
        ofQueue.Record(queue);
        Action[] mixes =
        [
            () => ofStream.Record(queue.Stream),
            () => ofQueue.Record(stream.Stream),
            () => stream.WaitEvent(ofQueue.Event),
            () => queue.WaitEvent(ofStream.Event),
            () => _ = new CudaStream(queue.Stream, Context),
            () => _ = new CudaStream(stream.Stream, context),
            () => CudaEvent.Wrap(ofStream.Event, context: context),
            () => GpuContext.Wrap(Context.Context, GpuBackend.OpenCL),
        ];
        Array.ForEach(mixes, mix => Fails(GpuStatus.ContextMismatch, mix));
    }

    public static void AnEventOfAnotherBackendHandsNoPointerToCuda()
    {
        using var host = GpuContext.Open(GpuBackend.Host);
        using var mark = new CudaEvent(CUEventFlags.Default, host);
        Contains("new CudaStream(queue, context)", Fails(GpuStatus.ContextMismatch, () => mark.Record(new CUstream(0x10000))).Message);
    }

    public static void APointerIsForgottenWithItsLastLender()
    {
        NeedCuda();
        CudaStream stream = NewStream(), borrowed = new(stream.Stream);
        nint pointer = borrowed.Stream.Pointer;
        borrowed.Dispose();
        True(LentPointer.Find(Handle.Kind.CudaStream, pointer) is { Backend: GpuBackend.Cuda, HasOwner: true });
        stream.Dispose();
        // The driver reuses addresses, so a borrower that an earlier test abandoned may still hold this one.
        GC.Collect();
        GC.WaitForPendingFinalizers();
        True(LentPointer.Find(Handle.Kind.CudaStream, pointer) is null);
    }

    // Programs pass them to the driver in their own imports.
    public static unsafe void TheNativeTypesAreBarePointers() => Equal((nint.Size, nint.Size), (sizeof(CUstream), sizeof(CUevent)));

    private static GpuContext OpenOpenCL()
    {
        SkipUnless(OpenCL.UseOpenCL(), "needs an OpenCL device");
        return GpuContext.Open(GpuBackend.OpenCL);
    }
}
