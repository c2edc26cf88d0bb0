using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

/// <summary>
/// Owns one of the library's handles. The library checks every handle and survives a destroy during
/// a call, so calls pass <see cref="Value"/> and skip SafeHandle's reference count.
/// <see cref="Check"/> keeps the owner from being finalized until the call has returned.
/// </summary>
internal sealed class Handle : SafeHandle
{
    /// <summary>NULL: the default context or stream.</summary>
    internal static readonly Handle Default = new(0, Kind.None);

    private readonly Kind _kind;

    internal Handle(nint value, Kind kind)
        : base(0, ownsHandle: true)
    {
        _kind = kind;
        SetHandle(value);
    }

    /// <summary>Named after the public classes, for ObjectDisposedException.</summary>
    internal enum Kind { None, GpuContext, CudaStream, CudaEvent, GpuBench, GpuTrace }

    public override bool IsInvalid => handle == 0;

    /// <summary>The driver's object that it last lent out.</summary>
    internal LentPointer? Lent { get; set; }

    /// <summary>A wrapped CUstream that is to be destroyed with this handle, or 0.</summary>
    internal nint Adopted { get; init; }

    internal nint Value
    {
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        get
        {
            if (IsClosed)
            {
                ThrowDisposed();
            }
            return handle;
        }
    }

    internal static nint[] Values(Handle[] handles) => Array.ConvertAll(handles, each => each.Value);

    /// <summary>Throws unless the call succeeded. Must follow the call on the same thread.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    internal void Check(GpuStatus status, Handle? other = null)
    {
        if (status != GpuStatus.Ok)
        {
            Throw(status, other);
        }
        GC.KeepAlive(this);
        GC.KeepAlive(other);
    }

    /// <summary>As <see cref="Check"/>, but a timeout is the answer false.</summary>
    internal bool CheckInTime(GpuStatus status)
    {
        Check(status == GpuStatus.Timeout ? GpuStatus.Ok : status);
        return status == GpuStatus.Ok;
    }

    protected override bool ReleaseHandle()
    {
        if (Lent is not null)
        {
            LentPointer.Forget(this);
        }
        return Destroy() == GpuStatus.Ok;
    }

    private GpuStatus Destroy() => _kind switch
    {
        Kind.GpuContext => Native.evt_context_destroy(handle),
        Kind.CudaStream when Adopted != 0 => CudaDriver.DestroyAdopted(handle, Adopted),
        Kind.CudaStream => Native.evt_stream_destroy(handle),
        Kind.CudaEvent => Native.evt_destroy(handle),
        Kind.GpuBench => Native.evt_bench_destroy(handle),
        Kind.GpuTrace => Native.evt_trace_destroy(handle),
        _ => GpuStatus.Ok,
    };

    [DoesNotReturn]
    private void ThrowDisposed() => throw new ObjectDisposedException($"GpuEvent.{_kind}");

    [DoesNotReturn]
    private void Throw(GpuStatus status, Handle? other)
    {
        Handle suspect = other is { IsClosed: true } ? other : this;
        if (status == GpuStatus.InvalidHandle && suspect.IsClosed)
        {
            suspect.ThrowDisposed(); // by another thread, just now
        }
        throw CudaException.FromLastError(status);
    }
}
