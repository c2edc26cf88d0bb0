using System.Collections.Concurrent;
using System.Diagnostics;

namespace GpuEvent.Interop;

/// <summary>Serves every asynchronous wait of the process, from one thread that starts at the first.</summary>
internal sealed class Notifier
{
    private static readonly ConcurrentDictionary<ulong, TaskCompletionSource<evt_completion>> Watches = new();
    private static Notifier? s_shared;
    private static object? s_creating;
    private static ulong s_lastTag;

    private readonly nint _notifier; // lasts as long as the process

    private Notifier()
    {
        Handle.Default.Check(Native.evt_notifier_create(out _notifier));
        Handle.Default.Check(Native.evt_notifier_fd(_notifier, out int fd));
        new Thread(() => Deliver(fd)) { IsBackground = true, Name = "gpuevent waits" }.UnsafeStart();
    }

    /// <summary>The watches whose one completion the library still owes.</summary>
    internal static int WatchCount => Watches.Count;

    /// <summary>Waits for an event or a stream, given its evt_notifier_watch and its evt_synchronize_for.</summary>
    internal static Task<bool> WaitAsync(
        Handle target,
        Func<nint, nint, ulong, GpuStatus> watch,
        Func<nint, long, GpuStatus> synchronize,
        TimeSpan timeout,
        CancellationToken cancellationToken)
    {
        // Misuse is thrown at once; what the GPU says goes into the task.
        nint value = target.Value;
        bool unlimited = Marshalling.Limit(timeout) == Native.EVT_FOREVER;
        return Run();

        async Task<bool> Run()
        {
            cancellationToken.ThrowIfCancellationRequested();
            if (timeout == TimeSpan.Zero)
            {
                return target.CheckInTime(synchronize(value, 0));
            }
            Notifier shared = LazyInitializer.EnsureInitialized(ref s_shared, ref s_creating, () => new Notifier());
            (ulong tag, Task<evt_completion> watched) = shared.Watch(target, watch);
            using CancellationTokenRegistration onCancel = cancellationToken.UnsafeRegister(_ => shared.Cancel(tag), null);
            bool timedOut = !unlimited && !await EndsWithin(watched, timeout).ConfigureAwait(false);
            if (timedOut)
            {
                shared.Cancel(tag);
            }

            // Even a cancelled wait ends through its completion, so no watch outlives its task.
            evt_completion completion = await watched.ConfigureAwait(false);
            GC.KeepAlive(target); // finalizing a wrapped event or stream would cancel the watch
            if (completion.status == GpuStatus.Cancelled)
            {
                cancellationToken.ThrowIfCancellationRequested();
                if (timedOut)
                {
                    return false;
                }
            }
            if (completion.status != GpuStatus.Ok)
            {
                // A completion has no message, but a lasting failure repeats itself with one.
                throw synchronize(value, 0) == completion.status
                    ? CudaException.FromLastError(completion.status)
                    : CudaException.FromCompletion(completion);
            }
            return true;
        }
    }

    // .NET's timers count whole milliseconds on a coarse clock, so they can fire early.
    private static async Task<bool> EndsWithin(Task watched, TimeSpan timeout)
    {
        long began = Stopwatch.GetTimestamp();
        for (TimeSpan left = timeout; left > TimeSpan.Zero && !watched.IsCompleted; left = timeout - Stopwatch.GetElapsedTime(began))
        {
            var nap = TimeSpan.FromMilliseconds(Math.Ceiling(Math.Min(left.TotalMilliseconds, int.MaxValue)));
            await watched.WaitAsync(nap).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }
        return watched.IsCompleted;
    }

    private (ulong Tag, Task<evt_completion> Watched) Watch(Handle target, Func<nint, nint, ulong, GpuStatus> watch)
    {
        ulong tag = Interlocked.Increment(ref s_lastTag);
        // Callers' code must not run on the delivering thread, where it would hold up other waits.
        var source = new TaskCompletionSource<evt_completion>(TaskCreationOptions.RunContinuationsAsynchronously);
        Watches[tag] = source;
        try
        {
            target.Check(watch(_notifier, target.Value, tag));
        }
        catch
        {
            Watches.TryRemove(tag, out _);
            throw;
        }
        return (tag, source.Task);
    }

    private void Cancel(ulong tag) => _ = Native.evt_notifier_cancel(_notifier, tag);

    private void Deliver(int fd)
    {
        var readable = new Libc.PollFd(fd, Libc.POLLIN);
        Span<evt_completion> batch = stackalloc evt_completion[256];
        // A drain fails only once the process is exiting.
        while (Native.evt_notifier_drain(_notifier, batch, (nuint)batch.Length, out nuint count) == GpuStatus.Ok)
        {
            foreach (evt_completion completion in batch[..(int)count])
            {
                Watches.TryRemove(completion.tag, out TaskCompletionSource<evt_completion>? source);
                source?.SetResult(completion);
            }
            _ = Libc.poll(ref readable, 1, -1); // an interrupted poll costs one empty drain
        }
    }
}
