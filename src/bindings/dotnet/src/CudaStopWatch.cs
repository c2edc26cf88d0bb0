namespace GpuEvent;

/// <summary>A pair of events on one stream or context. For short kernels, <see cref="GpuBench"/> is more exact.</summary>
public sealed class CudaStopWatch : IDisposable
{
    private readonly CudaStream? _stream;
    private readonly CUstream _native;
    private readonly bool _wholeContext;

    /// <summary>Times the default stream.</summary>
    public CudaStopWatch()
        : this(CUEventFlags.Default)
    {
    }

    /// <summary>Times someone else's CUDA stream.</summary>
    public CudaStopWatch(CUstream stream)
        : this(CUEventFlags.Default, stream)
    {
    }

    /// <summary>Times another library's CUDA stream, given its pointer.</summary>
    public CudaStopWatch(nint stream)
        : this(new CUstream(stream))
    {
    }

    /// <summary>Times someone else's CUDA stream, or the default one, with events made by <paramref name="flags"/>.</summary>
    public CudaStopWatch(CUEventFlags flags, CUstream stream = default)
    {
        _native = stream;
        GpuContext? context = CudaStream.ContextToBorrowIn(stream);
        StartEvent = new CudaEvent(flags, context);
        StopEvent = new CudaEvent(flags, context);
    }

    /// <summary>Times a stream of any backend.</summary>
    public CudaStopWatch(CudaStream stream, CUEventFlags flags = CUEventFlags.Default)
    {
        ArgumentNullException.ThrowIfNull(stream);
        using GpuContext context = stream.GetContext();
        _stream = stream;
        StartEvent = new CudaEvent(flags, context);
        StopEvent = new CudaEvent(flags, context);
    }

    /// <summary>Times every stream of a context, and reads some microseconds high. See <see cref="CudaEvent.RecordContext"/>.</summary>
    public CudaStopWatch(GpuContext context, CUEventFlags flags = CUEventFlags.Default)
    {
        ArgumentNullException.ThrowIfNull(context);
        _wholeContext = true;
        StartEvent = new CudaEvent(flags, context);
        StopEvent = new CudaEvent(flags, context);
    }

    /// <summary>The event that <see cref="Start"/> records.</summary>
    public CudaEvent StartEvent { get; }

    /// <summary>The event that <see cref="Stop"/> records.</summary>
    public CudaEvent StopEvent { get; }

    /// <summary>The stream that is timed; the null stream if a context is.</summary>
    public CUstream Stream => _stream?.Stream ?? _native;

    /// <summary>Marks the beginning, after the work queued so far.</summary>
    public void Start() => Record(StartEvent);

    /// <summary>Marks the end, after the work queued so far.</summary>
    public void Stop() => Record(StopEvent);

    /// <summary>Blocks until the end is reached, then gives the milliseconds.</summary>
    public float GetElapsedTime()
    {
        StopEvent.Synchronize();
        return GetElapsedTimeNoSync();
    }

    /// <summary>The milliseconds, or <see cref="CUResult.ErrorNotReady"/> if the end has not been reached.</summary>
    public float GetElapsedTimeNoSync() => CudaEvent.ElapsedTime(StartEvent, StopEvent);

    /// <summary>Releases both events.</summary>
    public void Dispose()
    {
        StartEvent.Dispose();
        StopEvent.Dispose();
    }

    private void Record(CudaEvent mark)
    {
        if (_wholeContext)
        {
            mark.RecordContext();
        }
        else if (_stream is null)
        {
            mark.Record(_native);
        }
        else
        {
            mark.Record(_stream);
        }
    }
}
