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
        // Left alone, the pool tries out other sizes whatever it runs.
        ThreadPool.SetMaxThreads(Environment.ProcessorCount, Environment.ProcessorCount);
        // A rehearsal starts the threads and the JIT, and shows how long the streams must be held at first.
        long before = Stopwatch.GetTimestamp();
        Measure(() => Wait(context, 10_000, TimeSpan.Zero, TimeSpan.FromMicroseconds(10)));
        TimeSpan hold = TimeSpan.FromMilliseconds(200) + (2 * Stopwatch.GetElapsedTime(before));
        Sample idle = Measure(() =>
        {
            Thread.Sleep(1500);
            return 0;
        });
        Console.WriteLine("| Waits | Pending at once | Threads outside the pool | In the pool | 1 ms heartbeat late, us: median | p99 | max | Fixed threads, p99 within 500 us of idle |");
        Console.WriteLine("|---|---|---|---|---|---|---|---|");
        Print(0, idle, "");
        foreach (int count in new[] { 1000, 10_000 })
        {
            Sample busy = Measure(() => Wait(context, count, hold, TimeSpan.FromMilliseconds(8)));
            bool fixedThreads = busy.OtherThreads <= idle.OtherThreads + 1 && busy.PoolThreads <= Environment.ProcessorCount;
            bool undisturbed = busy.Late(0.99) <= idle.Late(0.99) + ToleranceUs;
            Print(count, busy, busy.Pending == count && fixedThreads && undisturbed ? "ok" : "MISS");
        }

        static void Print(int count, Sample sample, string verdict) => Console.WriteLine(
            $"| {count} | {sample.Pending} | {sample.OtherThreads} | {sample.PoolThreads} | {sample.Late(0.5):F0} | {sample.Late(0.99):F0} | {sample.Late(1):F0} | {verdict} |");
    }

    /// <returns>How many were pending when the last had begun.</returns>
    private static int Wait(GpuContext context, int count, TimeSpan hold, TimeSpan step)
    {
        CudaStream[] streams = [.. Enumerable.Range(0, Streams).Select(_ => new CudaStream(CUStreamFlags.NonBlocking, context))];
        Array.ForEach(streams, stream => stream.Delay(hold));
        var waits = new List<Task>(count);
        for (int i = 0; i < Streams * Steps; i++)
        {
            CudaStream stream = streams[i % Streams];
            stream.Delay(step);
            waits.AddRange(Enumerable.Range(0, count / (Streams * Steps)).Select(_ => WaitForOneEvent(stream)));
        }
        int pending = waits.Count(wait => !wait.IsCompleted);
        Task.WhenAll(waits).WaitAsync(TimeSpan.FromSeconds(20)).Wait();
        Array.ForEach(streams, stream => stream.Dispose());
        return pending;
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
    private static Sample Measure(Func<int> load)
    {
        var late = new List<double>(20_000);
        (int others, int pool) = (0, 0);
        GC.Collect();
        Task<int> work = Task.Factory.StartNew(load, TaskCreationOptions.LongRunning);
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
        return new Sample(work.Result, [.. late.Order()], others, pool);
    }

    private sealed record Sample(int Pending, double[] SortedUs, int OtherThreads, int PoolThreads)
    {
        public double Late(double share) => SortedUs[(int)(share * (SortedUs.Length - 1))];
    }
}
