using System.Globalization;
using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>What a bench measured. Times are milliseconds, since a TimeSpan is too coarse for short kernels.</summary>
public sealed class BenchResult
{
    private readonly evt_bench_stats _stats;

    internal BenchResult(in evt_bench_stats stats, double[] samples)
    {
        _stats = stats;
        SamplesMs = samples;
    }

    /// <summary>The samples in the order taken.</summary>
    public IReadOnlyList<double> SamplesMs { get; }

    /// <summary>The number of samples.</summary>
    public int Count => (int)_stats.count;

    /// <summary>Which corrections applied.</summary>
    public BenchCorrections Applied => _stats.applied;

    /// <summary>Reasons to doubt the result.</summary>
    public BenchWarnings Warnings => _stats.warnings;

    /// <summary>Why sampling stopped.</summary>
    public BenchStopReason StopReason => _stats.stop_reason;

    /// <summary>The median.</summary>
    public double MedianMs => _stats.median_ms;

    /// <summary>The low end of the median's 95% confidence interval.</summary>
    public double MedianLowMs => _stats.median_low_ms;

    /// <summary>The high end of that interval.</summary>
    public double MedianHighMs => _stats.median_high_ms;

    /// <summary>The mean.</summary>
    public double MeanMs => _stats.mean_ms;

    /// <summary>The shortest sample.</summary>
    public double MinMs => _stats.min_ms;

    /// <summary>The longest sample.</summary>
    public double MaxMs => _stats.max_ms;

    /// <summary>The lower quartile.</summary>
    public double Q1Ms => _stats.q1_ms;

    /// <summary>The upper quartile.</summary>
    public double Q3Ms => _stats.q3_ms;

    /// <summary>The 99th percentile.</summary>
    public double P99Ms => _stats.p99_ms;

    /// <summary>The median as the events read, before calibration.</summary>
    public double RawMedianMs => _stats.raw_median_ms;

    /// <summary>What calibration took off each sample.</summary>
    public double OffsetMs => _stats.offset_ms;

    /// <summary>The SM clock during the samples, where it can be read.</summary>
    public double? ClockMHz => _stats.clock_mhz > 0 ? _stats.clock_mhz : null;

    /// <summary>The step of the clock that times events.</summary>
    public double ClockStepMs => _stats.clock_step_ms;

    /// <summary>The median with its interval, and any warnings.</summary>
    public override string ToString() => string.Create(
        CultureInfo.InvariantCulture,
        $"{MedianMs * 1000:F2} us ({MedianLowMs * 1000:F2} to {MedianHighMs * 1000:F2}), {Count} samples, applied: {Applied}, warnings: {Warnings}");
}

/// <summary>The corrections that a bench could make on its backend.</summary>
[Flags]
public enum BenchCorrections
{
    /// <summary>Plain event pairs.</summary>
    None = 0,
    /// <summary>The host's launch time was kept out.</summary>
    Gate = 1,
    /// <summary>The events' own cost was taken off.</summary>
    Calibration = 2,
    /// <summary>The L2 cache was flushed before each sample.</summary>
    Flush = 4,
}

/// <summary>Reasons to doubt a bench's result.</summary>
[Flags]
public enum BenchWarnings
{
    /// <summary>No reason.</summary>
    None = 0,
    /// <summary>Times moved during the run, as under throttling.</summary>
    Drift = 1,
    /// <summary>The median is less certain than was asked.</summary>
    Noise = 2,
    /// <summary>The interval was empty: is the work on another stream?</summary>
    NoWork = 4,
    /// <summary>The work blocked behind the gate, so the run went ungated.</summary>
    GateOpened = 8,
    /// <summary>The SM clock fell, or was held below the device's best.</summary>
    Throttled = 16,
    /// <summary>Work on other streams ran outside the timed interval.</summary>
    OtherStreams = 32,
    /// <summary>CUDA could not make a correction that was asked for.</summary>
    Uncorrected = 64,
}

/// <summary>Why a bench stopped sampling.</summary>
public enum BenchStopReason
{
    /// <summary>It has not stopped.</summary>
    None = 0,
    /// <summary>The median was certain enough.</summary>
    Converged = 1,
    /// <summary>It had the most samples allowed.</summary>
    SampleLimit = 2,
    /// <summary>Its time was up.</summary>
    TimeLimit = 3,
    /// <summary>A call failed.</summary>
    Failed = 4,
}
