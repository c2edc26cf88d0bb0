using System.Globalization;
using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>A candidate against a baseline. Times are milliseconds.</summary>
public sealed class BenchComparison
{
    private readonly evt_comparison _found;

    internal BenchComparison(in evt_comparison found) => _found = found;

    /// <summary>What can be said of the candidate.</summary>
    public BenchVerdict Verdict => _found.verdict;

    /// <summary>The candidate's time over the baseline's; NaN if either had no work.</summary>
    public double Ratio => _found.ratio;

    /// <summary>The low end of the ratio's 99% confidence interval.</summary>
    public double RatioLow => _found.ratio_low;

    /// <summary>The high end of that interval.</summary>
    public double RatioHigh => _found.ratio_high;

    /// <summary>The baseline's median.</summary>
    public double BaselineMs => _found.baseline_ms;

    /// <summary>The candidate's median.</summary>
    public double CandidateMs => _found.candidate_ms;

    /// <summary>The number of samples of each side.</summary>
    public int Rounds => (int)_found.rounds;

    /// <summary>Which corrections applied.</summary>
    public BenchCorrections Applied => _found.applied;

    /// <summary>Reasons to doubt either side's time.</summary>
    public BenchWarnings Warnings => _found.warnings;

    /// <summary>Why it stopped; converged means that it was sure.</summary>
    public BenchStopReason StopReason => _found.stop_reason;

    /// <summary>The SM clock during the samples, where it can be read.</summary>
    public double? ClockMHz => _found.clock_mhz > 0 ? _found.clock_mhz : null;

    /// <summary>The verdict, the ratio with its interval, and any warnings.</summary>
    public override string ToString() => string.Create(
        CultureInfo.InvariantCulture,
        $"{Verdict}: ratio {Ratio:F4} ({RatioLow:F4} to {RatioHigh:F4}), {Rounds} rounds, warnings: {Warnings}");
}

/// <summary>What a comparison says of the candidate.</summary>
public enum BenchVerdict
{
    /// <summary>It cannot tell; allow more time or a wider margin.</summary>
    Unsure = 0,
    /// <summary>It takes less time than the baseline.</summary>
    Faster = 1,
    /// <summary>It takes more.</summary>
    Slower = 2,
    /// <summary>Any difference is within the margin.</summary>
    Same = 3,
}
