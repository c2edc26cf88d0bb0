using System.Diagnostics.CodeAnalysis;
using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>A queue of GPU work that runs in order. Any thread may use it.</summary>
[SuppressMessage("Naming", "CA1711", Justification = "ManagedCuda's name.")]
public sealed class CudaStream : IDisposable
{
    /// <summary>Creates a stream in the default context.</summary>
    public CudaStream()
        : this(0)
    {
    }

    /// <summary>Creates a stream.</summary>
    public CudaStream(CUStreamFlags flags, GpuContext? context = null)
        : this(0, flags, context)
    {
    }

    /// <summary>Creates a stream. A lower priority runs first; it is clamped to what the device has.</summary>
    public CudaStream(int priority, CUStreamFlags flags = CUStreamFlags.Default, GpuContext? context = null)
    {
        Handle parent = GpuContext.HandleOf(context);
        parent.Check(Native.evt_stream_create(parent.Value, (uint)flags, priority, out nint created));
        Handle = new Handle(created, Handle.Kind.CudaStream);
    }

    /// <summary>Borrows a stream, which must outlive this object. Without a context it is a CUDA stream, in its own.</summary>
    public CudaStream(CUstream stream, GpuContext? context = null)
    {
        Handle parent = GpuContext.HandleOf(context);
        parent.Check(Native.evt_stream_wrap(parent.Value, stream.Pointer, out nint wrapped));
        Handle = new Handle(wrapped, Handle.Kind.CudaStream);
    }

    private CudaStream(Handle handle) => Handle = handle;

    /// <summary>The default stream of the default context. Disposing of it does nothing.</summary>
    public static CudaStream Default { get; } = new(Handle.Default);

    /// <summary>Lends the driver's stream for as long as this object lives. The host backend has none.</summary>
    public CUstream Stream
    {
        get
        {
            Handle.Check(Native.evt_stream_native(Handle.Value, out nint native));
            return new CUstream(native);
        }
    }

    internal Handle Handle { get; }

    /// <summary>Makes later work on every waiter run after the work queued so far on every source.</summary>
    public static void WaitStreams(IEnumerable<CudaStream> waiters, IEnumerable<CudaStream> sources)
    {
        Handle[] after = Marshalling.Handles(waiters, each => each.Handle);
        Handle[] before = Marshalling.Handles(sources, each => each.Handle);
        Handle.Default.Check(
            Native.evt_stream_wait_streams(Handle.Values(after), (nuint)after.Length, Handle.Values(before), (nuint)before.Length));
        GC.KeepAlive(after);
        GC.KeepAlive(before);
    }

    /// <summary>A new object for the stream's context.</summary>
    public GpuContext GetContext()
    {
        Handle.Check(Native.evt_stream_context(Handle.Value, out nint context));
        return new GpuContext(context);
    }

    /// <summary>Names the stream's track in traces.</summary>
    public void SetName(string name) => Handle.Check(Native.evt_stream_set_name(Handle.Value, Marshalling.Text(name)));

    /// <summary>Whether all the work queued so far is done.</summary>
    public bool Query()
    {
        Handle.Check(Native.evt_stream_query(Handle.Value, out int idle));
        return idle != 0;
    }

    /// <summary>Blocks until the work queued so far is done.</summary>
    public void Synchronize() => Handle.Check(Native.evt_stream_synchronize(Handle.Value));

    /// <inheritdoc cref="Synchronize()"/>
    /// <returns>False if the time ran out. The work goes on.</returns>
    public bool Synchronize(TimeSpan timeout) =>
        Handle.CheckInTime(Native.evt_stream_synchronize_for(Handle.Value, Marshalling.Limit(timeout)));

    /// <summary>Waits for the work queued so far without holding a thread. Cancelling ends the wait, not the work.</summary>
    public Task WaitAsync(CancellationToken cancellationToken = default) => WaitAsync(Timeout.InfiniteTimeSpan, cancellationToken);

    /// <inheritdoc cref="WaitAsync(CancellationToken)"/>
    /// <returns>False if the time ran out.</returns>
    public Task<bool> WaitAsync(TimeSpan timeout, CancellationToken cancellationToken = default) =>
        Notifier.WaitAsync(Handle, Native.evt_notifier_watch_stream, Native.evt_stream_synchronize_for, timeout, cancellationToken);

    /// <summary>Makes later work on the stream run after the event's current record. The host does not wait.</summary>
    public void WaitEvent(CudaEvent cudaEvent, StreamWaitOptions options = StreamWaitOptions.None)
    {
        ArgumentNullException.ThrowIfNull(cudaEvent);
        Handle awaited = cudaEvent.Handle;
        Handle.Check(Native.evt_stream_wait_event(Handle.Value, awaited.Value, (uint)options), awaited);
    }

    /// <summary>Makes later work on the stream run after someone else's event. The host does not wait.</summary>
    public void WaitEvent(CUevent cuevent)
    {
        using GpuContext context = GetContext();
        using CudaEvent borrowed = CudaEvent.Wrap(cuevent, CUEventFlags.DisableTiming, context);
        WaitEvent(borrowed);
    }

    /// <summary>Queues work of a known length, up to a minute.</summary>
    public void Delay(TimeSpan duration) =>
        Handle.Check(Native.evt_stream_delay(Handle.Value, long.CreateSaturating((Int128)duration.Ticks * TimeSpan.NanosecondsPerTick)));

    /// <summary>Releases the stream, without waiting for the GPU. Work already queued still runs.</summary>
    public void Dispose()
    {
        if (Handle != Handle.Default)
        {
            Handle.Dispose();
        }
    }
}
