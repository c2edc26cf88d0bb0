namespace GpuEvent.Tests;

/// <summary>
/// Holds a stream's later work back. The host backend has no gate, so there it is a delay that
/// outlasts the test and cannot be opened.
/// </summary>
internal sealed unsafe class Gate : IDisposable
{
    private const nint DeviceMap = 2;
    private static readonly Lazy<nint> Page = new(() => Driver.Get("cuMemHostAlloc", 4096, DeviceMap));
    private static int s_used;

    private readonly int* _word;
    private readonly Timer? _watchdog;

    public Gate(CudaStream stream)
    {
        if (Target.Backend == GpuBackend.Host)
        {
            stream.Delay(TimeSpan.FromMinutes(1));
            return;
        }
        Target.NeedCuda();
        stream.Delay(TimeSpan.FromTicks(1)); // loading its kernel behind a closed gate would block
        int offset = sizeof(int) * s_used++;
        _word = (int*)(Page.Value + offset);
        *_word = 0;
        Driver.Call("cuStreamWaitValue32_v2", stream.Stream.Pointer, Driver.Get("cuMemHostGetDevicePointer_v2", Page.Value) + offset, 1);
        _watchdog = new Timer(_ => Open(), null, Target.Patience, Timeout.InfiniteTimeSpan);
    }

    public void Open() => Volatile.Write(ref *_word, 1);

    public void Dispose()
    {
        if (_watchdog is not null)
        {
            _watchdog.Dispose();
            Open();
        }
    }
}
