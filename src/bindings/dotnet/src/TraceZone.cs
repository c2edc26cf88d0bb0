using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>An open zone of a <see cref="GpuTrace"/>.</summary>
public sealed class TraceZone : IDisposable
{
    private readonly ZoneGuard _guard;
    private Handle? _stream;

    internal TraceZone(ZoneGuard guard, Handle stream, ulong id) => (_guard, _stream, Id) = (guard, stream, id);

    /// <summary>The same as the finished zone's <see cref="FinishedZone.Id"/>, or 0 if the zone was refused.</summary>
    public ulong Id { get; }

    /// <summary>Ends the zone. It never throws, which would hide the block's own exception: the trace counts a failure as dropped.</summary>
    public void Dispose()
    {
        Handle? stream = Interlocked.Exchange(ref _stream, null);
        if (stream is not null && Id != 0)
        {
            _guard.End(Id);
            GC.KeepAlive(stream);
        }
    }
}
