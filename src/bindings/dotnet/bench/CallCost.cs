using System.Diagnostics;
using System.Runtime.InteropServices;
using GpuEvent.Interop;

namespace GpuEvent.Bench;

/// <summary>Each call from C# beside the same call from C, on the same objects, in alternating batches.</summary>
internal static partial class CallCost
{
    private const string Baseline = "baseline.so";
    private const int RTLD_GLOBAL = 0x100;
    private const int Batch = 500; // fits the driver's queue
    private const double TargetNs = 30;

    public static void Report(GpuContext context)
    {
        // Lets the baseline bind to the copy of the library that is already loaded.
        _ = Libc.dlopen(Loader.Name, Libc.RTLD_NOW | Libc.RTLD_NOLOAD | RTLD_GLOBAL);
        using var stream = new CudaStream(CUStreamFlags.NonBlocking, context);
        using CudaEvent start = new(), stop = new(), untimed = new(CUEventFlags.DisableTiming);
        (nint queue, nint first, nint last) = (stream.Handle.Value, start.Handle.Value, stop.Handle.Value);

        Console.WriteLine("| Call | C, ns | C#, ns | Over C, ns | At most 30 |\n|---|---|---|---|---|");
        Row("record, untimed", () => loop_record(untimed.Handle.Value, queue, Batch), () => Record(untimed, stream), stream.Synchronize);
        Row("record, timed", () => loop_record(first, queue, Batch), () => Record(start, stream), stream.Synchronize);
        stop.Record(stream);
        stop.Synchronize();
        Row("query, complete", () => loop_query(last, Batch), () => Query(stop, true));
        Row("elapsed", () => loop_elapsed(first, last, Batch), () => Elapsed(start, stop));
        Row("create + dispose", () => loop_create(context.Handle.Value, Batch), () => Create(context), judged: false);
        stream.Delay(TimeSpan.FromSeconds(1.5));
        stop.Record(stream);
        Row("query, pending", () => loop_query(last, Batch), () => Query(stop, false));
        stream.Synchronize();
    }

    private static void Row(string name, Func<int> inC, Func<int> inCSharp, Action? settle = null, bool judged = true)
    {
        var pairs = new List<(double C, double CSharp)>();
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 800;)
        {
            pairs.Add((Time(inC), Time(inCSharp)));
            (double csharp, double c) = (Time(inCSharp), Time(inC));
            pairs.Add((c, csharp));
        }
        pairs.RemoveRange(0, pairs.Count / 2); // while the JIT was still optimizing
        double over = Median(pair => pair.CSharp - pair.C);
        string verdict = !judged ? "no target" : over <= TargetNs ? "ok" : "MISS";
        Console.WriteLine($"| {name} | {Median(pair => pair.C):F1} | {Median(pair => pair.CSharp):F1} | {over:F1} | {verdict} |");

        double Median(Func<(double C, double CSharp), double> value) => pairs.Select(value).Order().ElementAt(pairs.Count / 2);

        double Time(Func<int> loop)
        {
            settle?.Invoke();
            long before = Stopwatch.GetTimestamp();
            int failures = loop();
            double ns = (Stopwatch.GetTimestamp() - before) * 1e9 / Stopwatch.Frequency / Batch;
            return failures == 0 ? ns : throw new InvalidOperationException($"{name}: {failures} calls gave the wrong answer");
        }
    }

    private static int Record(CudaEvent mark, CudaStream stream)
    {
        for (int i = 0; i < Batch; i++)
        {
            mark.Record(stream);
        }
        return 0;
    }

    private static int Query(CudaEvent mark, bool expected)
    {
        int failures = 0;
        for (int i = 0; i < Batch; i++)
        {
            failures += mark.Query() == expected ? 0 : 1;
        }
        return failures;
    }

    private static int Elapsed(CudaEvent start, CudaEvent stop)
    {
        int failures = 0;
        for (int i = 0; i < Batch; i++)
        {
            failures += CudaEvent.ElapsedTime(start, stop) >= 0 ? 0 : 1;
        }
        return failures;
    }

    private static int Create(GpuContext context)
    {
        for (int i = 0; i < Batch; i++)
        {
            new CudaEvent(CUEventFlags.Default, context).Dispose();
        }
        return 0;
    }

    [LibraryImport(Baseline)]
    private static partial int loop_record(nint mark, nint stream, int count);

    [LibraryImport(Baseline)]
    private static partial int loop_query(nint mark, int count);

    [LibraryImport(Baseline)]
    private static partial int loop_elapsed(nint start, nint stop, int count);

    [LibraryImport(Baseline)]
    private static partial int loop_create(nint context, int count);
}
