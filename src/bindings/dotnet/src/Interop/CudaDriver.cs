using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

/// <summary>The stream calls that ManagedCuda has and the library has not, made on the driver that the library opened.</summary>
internal static unsafe class CudaDriver
{
    private const int RelaxedCaptureMode = 2;
    private const int CaptureImplicit = 906;

    private static nint s_library;

    /// <summary>Calls a function that takes a stream and gives a value of up to 64 bits.</summary>
    internal static ulong Ask(CudaStream stream, string name)
    {
        var ask = (delegate* unmanaged<nint, ulong*, int>)Function(name);
        var isCapturing = (delegate* unmanaged<nint, int*, int>)Function("cuStreamIsCapturing");
        var exchangeCaptureMode = (delegate* unmanaged<int*, int>)Function("cuThreadExchangeStreamCaptureMode");
        (ulong answer, int capturing, int mode, bool held) = (0, 0, RelaxedCaptureMode, false);
        using GpuContext context = stream.GetContext();
        context.Push(); // which refuses a destroyed context, whose streams would crash the driver
        _ = exchangeCaptureMode(&mode);
        try
        {
            stream.Handle.DangerousAddRef(ref held);
            nint native = stream.Stream.Pointer;
            int result = isCapturing(native, &capturing);
            if (capturing != 0 || result == CaptureImplicit)
            {
                throw new CudaException(GpuStatus.Captured, $"{name} could break the stream's graph capture; ask before or after it");
            }
            result = result == 0 ? ask(native, &answer) : result;
            return result == 0 ? answer : throw new CudaException(GpuStatus.Driver, $"{name} failed with CUresult {result}", result);
        }
        finally
        {
            _ = exchangeCaptureMode(&mode);
            context.Pop();
            if (held)
            {
                stream.Handle.DangerousRelease();
            }
        }
    }

    /// <summary>Releases a wrapped stream's handle, then destroys the driver's stream unless its context has already done so.</summary>
    internal static GpuStatus DestroyAdopted(nint stream, nint native)
    {
        // Bare handles, since this runs in finalization too. On failure, `context` is one that every call refuses.
        _ = Native.evt_stream_context(stream, out nint context);
        GpuStatus status = Native.evt_stream_destroy(stream);
        if (Native.evt_context_push(context) == GpuStatus.Ok)
        {
            _ = ((delegate* unmanaged<nint, int>)Function("cuStreamDestroy_v2"))(native);
            _ = Native.evt_context_pop(context);
        }
        _ = Native.evt_context_destroy(context);
        return status;
    }

    private static nint Function(string name)
    {
        if (s_library == 0)
        {
            s_library = NativeLibrary.Load(Gpu.GetBackendInfo(GpuBackend.Cuda).Library);
        }
        return NativeLibrary.TryGetExport(s_library, name, out nint function)
            ? function
            : throw new CudaException(GpuStatus.Unsupported, $"this CUDA driver has no {name}");
    }
}
