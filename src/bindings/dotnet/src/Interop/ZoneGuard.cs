using System.Diagnostics;

namespace GpuEvent.Interop;

/// <summary>
/// Opens and ends one trace's zones, and keeps their failures from the program: the library counts
/// them, and the first is warned of. Disposed handles are passed on too, for the library to refuse.
/// </summary>
internal sealed class ZoneGuard(Handle trace)
{
    private int _warned;

    /// <summary>The zone's id, or 0 if it was refused.</summary>
    internal ulong Begin(Handle stream, string? name, ulong tag, uint flags)
    {
        // C would cut such a name short. A begin with no name is counted as dropped, unless the trace is off.
        bool holdsNul = name is not null && name.Contains('\0');
        GpuStatus status = Native.evt_trace_begin_tagged(
            trace.DangerousGetHandle(), stream.DangerousGetHandle(), holdsNul ? null! : name!, tag, flags, out ulong id);
        Report(status, holdsNul ? "its name holds a NUL character" : null);
        GC.KeepAlive(trace);
        GC.KeepAlive(stream);
        return id;
    }

    internal void End(ulong id)
    {
        Report(Native.evt_trace_end(trace.DangerousGetHandle(), id));
        GC.KeepAlive(trace);
    }

    internal void WarnOnce(string message)
    {
        try
        {
            if (Interlocked.Exchange(ref _warned, 1) == 0)
            {
                Trace.TraceWarning($"gpuevent: {message}");
            }
        }
        catch (Exception)
        {
            // A listener's failure must not reach the program through a zone either.
        }
    }

    private unsafe void Report(GpuStatus status, string? reason = null)
    {
        if (status != GpuStatus.Ok && _warned == 0)
        {
            reason ??= Marshalling.Read(Native.evt_last_error());
            WarnOnce($"could not trace a zone (a trace warns once; see GetCounts().Dropped): {reason}");
        }
    }
}
