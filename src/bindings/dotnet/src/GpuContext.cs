using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>
/// A device's context. Where one is optional, null means the thread's current CUDA context, else
/// device 0's primary one. What was made from a context works on after it is disposed of.
/// </summary>
public sealed class GpuContext : IDisposable
{
    internal GpuContext(nint context) => Handle = new Handle(context, Handle.Kind.GpuContext);

    /// <summary>Lends the CUcontext or cl_context. The host backend has none.</summary>
    public nint Context
    {
        get
        {
            Handle.Check(Native.evt_context_native(Handle.Value, out nint native));
            return native;
        }
    }

    /// <summary>The context's device.</summary>
    public DeviceInfo Info
    {
        get
        {
            var info = new evt_device_info();
            Handle.Check(Native.evt_context_info(Handle.Value, ref info));
            return DeviceInfo.From(info);
        }
    }

    internal Handle Handle { get; }

    /// <summary>Opens the device's shared context: on CUDA the primary one, which the CUDA runtime uses too.</summary>
    public static GpuContext Open(GpuBackend backend = GpuBackend.Cuda, int device = 0)
    {
        Handle.Default.Check(Native.evt_context_open(backend, device, out nint context));
        return new GpuContext(context);
    }

    /// <summary>Borrows a CUcontext or cl_context, which must outlive all that is made from it.</summary>
    public static GpuContext Wrap(nint native, GpuBackend backend = GpuBackend.Cuda)
    {
        Handle.Default.Check(Native.evt_context_wrap(backend, native, out nint context));
        return new GpuContext(context);
    }

    /// <summary>Makes the context current on this thread, for your own CUDA calls. Do not await before <see cref="Pop"/>.</summary>
    public void Push() => Handle.Check(Native.evt_context_push(Handle.Value));

    /// <summary>Undoes this thread's <see cref="Push"/>.</summary>
    public void Pop() => Handle.Check(Native.evt_context_pop(Handle.Value));

    /// <summary>Blocks until all the context's work is done.</summary>
    public void Synchronize() => Handle.Check(Native.evt_context_synchronize(Handle.Value));

    /// <summary>Releases the handle, without waiting for the GPU.</summary>
    public void Dispose() => Handle.Dispose();

    internal static Handle HandleOf(GpuContext? context) => context?.Handle ?? Handle.Default;
}
