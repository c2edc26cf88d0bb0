using System.Diagnostics.CodeAnalysis;

namespace GpuEvent;

/// <summary>A driver's event: a CUevent or cudaEvent_t, or on OpenCL a cl_event. It owns nothing.</summary>
/// <param name="Pointer">The driver's handle.</param>
[SuppressMessage("Naming", "CA1720", Justification = "ManagedCuda's name.")]
public record struct CUevent(nint Pointer);

/// <summary>A driver's stream: a CUstream or cudaStream_t, or on OpenCL a cl_command_queue. It owns nothing.</summary>
/// <param name="Pointer">The driver's handle.</param>
[SuppressMessage("Naming", "CA1711", Justification = "ManagedCuda's name.")]
[SuppressMessage("Naming", "CA1720", Justification = "ManagedCuda's name.")]
public record struct CUstream(nint Pointer)
{
    /// <summary>The default stream.</summary>
    public static CUstream NullStream => default;

    /// <summary>CUDA's legacy stream.</summary>
    public static CUstream LegacyStream => new(1);

    /// <summary>CUDA's per-thread stream.</summary>
    public static CUstream StreamPerThread => new(2);

    /// <summary>Whether it is one of those three, which stand for a stream and are no object.</summary>
    internal readonly bool IsSpecial => Pointer is 0 or 1 or 2;
}
