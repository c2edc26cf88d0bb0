using System.Diagnostics.Metrics;
#if !NET9_0_OR_GREATER
using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
#endif

namespace GpuEvent;

/// <summary>Makes the histogram of zones' times, with its bucket bounds.</summary>
internal static class DurationHistogram
{
    private const string Name = "gpuevent.zone.duration";
    private const string Unit = "s";
    private const string Description = "A zone's time on the GPU.";

#if NET9_0_OR_GREATER
    public static Histogram<double> Create(Meter meter, IReadOnlyList<double> bounds) =>
        meter.CreateHistogram(Name, Unit, Description, null, new InstrumentAdvice<double> { HistogramBucketBoundaries = bounds });
#else
    // Bounds came with version 9 of the metrics assembly. .NET 9 has that, and OpenTelemetry brings it to .NET 8.
    // This assembly is built against version 8, so it looks them up.
    [UnconditionalSuppressMessage("Trimming", "IL2060", Justification = "What is not found is done without.")]
    [UnconditionalSuppressMessage("AOT", "IL3050", Justification = "Native AOT does not get that far.")]
    public static Histogram<double> Create(Meter meter, IReadOnlyList<double> bounds)
    {
        Type? type = Type.GetType("System.Diagnostics.Metrics.InstrumentAdvice`1[[System.Double]], System.Diagnostics.DiagnosticSource");
        if (RuntimeFeature.IsDynamicCodeSupported
            && type?.GetProperty("HistogramBucketBoundaries") is { } property
            && Array.Find(typeof(Meter).GetMethods(), method => method.Name == nameof(Meter.CreateHistogram)
                && method.GetParameters() is [_, _, _, _, _]) is { } create)
        {
            object? advice = Activator.CreateInstance(type);
            property.SetValue(advice, bounds);
            return (Histogram<double>)create.MakeGenericMethod(typeof(double)).Invoke(meter, [Name, Unit, Description, null, advice])!;
        }
        return meter.CreateHistogram<double>(Name, Unit, Description);
    }
#endif
}
