using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

/// <summary>Conversions between .NET's values and the library's.</summary>
internal static class Marshalling
{
    /// <summary>A limit in nanoseconds. One too long to count is no limit.</summary>
    internal static long Limit(TimeSpan value, [CallerArgumentExpression(nameof(value))] string? name = null)
    {
        if (value == Timeout.InfiniteTimeSpan)
        {
            return Native.EVT_FOREVER;
        }
        ArgumentOutOfRangeException.ThrowIfLessThan(value, TimeSpan.Zero, name);
        return value.Ticks > long.MaxValue / TimeSpan.NanosecondsPerTick
            ? Native.EVT_FOREVER
            : value.Ticks * TimeSpan.NanosecondsPerTick;
    }

    internal static uint Count(int value, [CallerArgumentExpression(nameof(value))] string? name = null)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(value, name);
        return (uint)value;
    }

    /// <summary>Refuses text that C would cut short.</summary>
    internal static string Text(string value, [CallerArgumentExpression(nameof(value))] string? name = null)
    {
        ArgumentNullException.ThrowIfNull(value, name);
        return value.Contains('\0') ? throw new ArgumentException("The text holds a NUL character.", name) : value;
    }

    internal static unsafe string Read(byte* text) => Marshal.PtrToStringUTF8((nint)text)!;

    internal static Version DriverVersion(int version) => new(version / 1000, version % 1000 / 10);

    internal static Handle[] Handles<T>(
        IEnumerable<T> items, Func<T, Handle> handleOf, [CallerArgumentExpression(nameof(items))] string? name = null)
    {
        ArgumentNullException.ThrowIfNull(items, name);
        return [.. items.Select(item => handleOf(item ?? throw new ArgumentException("An element is null.", name)))];
    }
}
