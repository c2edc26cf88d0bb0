using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

/// <summary>The backend of a call that names none. The library can tell its choice only by making a context.</summary>
internal static class DefaultBackend
{
    internal static GpuBackend Read()
    {
        // .NET keeps a copy of the environment, and the library does not see changes to that copy.
        string? chosen = Marshal.PtrToStringUTF8(Libc.secure_getenv("GPUEVENT_BACKEND"));
        return chosen?.ToLowerInvariant() switch
        {
            null or "" or "cuda" => GpuBackend.Cuda,
            "opencl" => GpuBackend.OpenCL,
            "host" => GpuBackend.Host,
            "auto" => GpuBackend.Auto,
            _ => throw new CudaException(GpuStatus.InvalidArgument, $"GPUEVENT_BACKEND is \"{chosen}\"; set it to auto, cuda, opencl or host"),
        };
    }
}
