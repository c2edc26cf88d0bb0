using System.Diagnostics;

namespace GpuEvent.Bench;

/// <summary>Waits that are all pending at once and end over a second, beside a heartbeat on the thread pool.</summary>
internal static class ConcurrentWaits
{
    private const int Streams = 4;
    private const int Steps = 125;
    private const double ToleranceUs = 500;

    public static void Report(GpuContext context)
    {
        Measure(() => Wait(context, Streams * Steps, TimeSpan.FromMilliseconds(1))); // starts the threads and the JIT
        Sample idle = Measure(() => Thread.Sleep(1500));
        Console.WriteLine("| Concurrent waits | Threads outside the pool | In the pool | 1 ms heartbeat late, us: median | p99 | max | Fixed threads, p99 within 500 us of idle |");
        Console.WriteLine("|---|---|---|---|---|---|---|");
        Print("none", idle, "");
        foreach (int count in new[] { 1000, 10_000 })
        {
            Sample busy = Measure(() => Wait(context, count, TimeSpan.FromMilliseconds(8)));
            bool fixedThreads = busy.OtherThreads <= idle.OtherThreads + 1 && busy.PoolThreads <= 2 * Environment.ProcessorCount;
            Print($"{count:N0}", busy, fixedThreads && busy.Late(0.99) <= idle.Late(0.99) + ToleranceUs ? "ok" : "MISS");
        }

        static void Print(string name, Sample sample, string verdict) => Console.WriteLine(
            $"| {name} | {sample.OtherThreads} | {sample.PoolThreads} | {sample.Late(0.5):F0} | {sample.Late(0.99):F0} | {sample.Late(1):F0} | {verdict} |");
    }

    private static void Wait(GpuContext context, int count, TimeSpan step)
    {
        CudaStream[] streams = [.. Enumerable.Range(0, Streams).Select(_ => new CudaStream(CUStreamFlags.NonBlocking, context))];
        Array.ForEach(streams, stream => stream.Delay(TimeSpan.FromMilliseconds(700)));
        var waits = new List<Task>(count);
        for (int i = 0; i < Streams * Steps; i++)
        {
            CudaStream stream = streams[i % Streams];
            stream.Delay(step);
            waits.AddRange(Enumerable.Range(0, count / (Streams * Steps)).Select(_ => WaitForOneEvent(stream)));
        }
        if (waits.Count(wait => !wait.IsCompleted) != count || !Task.WhenAll(waits).Wait(TimeSpan.FromSeconds(10)))
        {
            throw new InvalidOperationException($"not {count} waits at once that all end: {waits.Count(wait => wait.IsCompleted)} have ended");
        }
        Array.ForEach(streams, stream => stream.Dispose());
    }

    private static async Task WaitForOneEvent(CudaStream stream)
    {
        using var mark = new CudaEvent(CUEventFlags.DisableTiming);
        mark.Record(stream);
        await mark.WaitAsync();
        if (!mark.Query())
        {
            throw new InvalidOperationException("a wait ended before its event");
        }
    }

    // .NET's timers are too coarse for 1 ms, so a thread sleeps and then has the pool run the beat.
    private static Sample Measure(Action load)
    {
        var late = new List<double>(20_000);
        (int others, int pool) = (0, 0);
        GC.Collect();
        Task work = Task.Factory.StartNew(load, TaskCreationOptions.LongRunning);
        while (!work.IsCompleted)
        {
            long before = Stopwatch.GetTimestamp();
            Thread.Sleep(1);
            long beat = Task.Run(Stopwatch.GetTimestamp).Result;
            late.Add(Stopwatch.GetElapsedTime(before, beat).TotalMicroseconds - 1000);
            if (late.Count % 100 == 0)
            {
                int all = Directory.GetDirectories("/proc/self/task").Length;
                (others, pool) = (Math.Max(others, all - ThreadPool.ThreadCount), Math.Max(pool, ThreadPool.ThreadCount));
            }
        }
        work.Wait();
        return new Sample([.. late.Order()], others, pool);
    }

    private sealed record Sample(double[] SortedUs, int OtherThreads, int PoolThreads)
    {
        public double Late(double share) => SortedUs[(int)(share * (SortedUs.Length - 1))];
    }
}
