using System.Diagnostics;

namespace GpuEvent.Tests;

/// <summary>Collects the process's trace warnings until it is disposed of.</summary>
internal sealed class Warnings : TraceListener
{
    private readonly bool _throws;

    public Warnings(bool throws = false)
    {
        _throws = throws;
        Filter = new EventTypeFilter(SourceLevels.Warning);
        Trace.Listeners.Add(this);
    }

    public List<string> Seen { get; } = [];

    /// <summary>Only a warning's heading comes this way.</summary>
    public override void Write(string? message)
    {
    }

    public override void WriteLine(string? message)
    {
        Seen.Add(message ?? "");
        if (_throws)
        {
            throw new IOException("The log is full.");
        }
    }

    protected override void Dispose(bool disposing)
    {
        Trace.Listeners.Remove(this);
        base.Dispose(disposing);
    }
}
