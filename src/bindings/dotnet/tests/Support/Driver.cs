using System.Runtime.InteropServices;

namespace GpuEvent.Tests;

/// <summary>The CUDA driver, real or not, called as another library would call it.</summary>
internal static unsafe class Driver
{
    private static readonly Lazy<nint> Library = new(() => NativeLibrary.Load(Gpu.GetBackendInfo().Library));

    /// <summary>Calls a function whose parameters are all integers or pointers, with the thread's context as it is.</summary>
    public static int CallBare(string name, nint a = 0, nint b = 0, nint c = 0, nint d = 0) =>
        ((delegate* unmanaged<nint, nint, nint, nint, int>)NativeLibrary.GetExport(Library.Value, name))(a, b, c, d);

    /// <summary>Makes a context that is not the primary one, and leaves it current, as ManagedCuda and ILGPU do.</summary>
    public static nint CreateContext()
    {
        nint context = 0;
        Equal(0, CallBare("cuCtxCreate_v2", (nint)(&context)));
        return context;
    }

    /// <summary>Calls a function whose parameters are all integers or pointers, with our context current.</summary>
    public static void Call(string name, nint a = 0, nint b = 0, nint c = 0, nint d = 0)
    {
        Target.Context.Push();
        int result = CallBare(name, a, b, c, d);
        Target.Context.Pop();
        True(result == 0, $"{name} gave {result}");
    }

    /// <summary>Calls a function whose first parameter receives the result.</summary>
    public static nint Get(string name, nint b = 0, nint c = 0)
    {
        nint result = 0;
        Call(name, (nint)(&result), b, c);
        return result;
    }

    /// <summary>Captures what <paramref name="work"/> queues on the stream, and runs that to its end so many times.</summary>
    public static void Replay(CudaStream stream, int times, Action work)
    {
        (nint native, nint graph) = (stream.Stream.Pointer, 0);
        Call("cuStreamBeginCapture_v2", native);
        work();
        Call("cuStreamEndCapture", native, (nint)(&graph));
        nint runnable = Get("cuGraphInstantiateWithFlags", graph);
        for (int i = 0; i < times; i++)
        {
            Call("cuGraphLaunch", runnable, native);
        }
        True(stream.Synchronize(Target.Patience));
    }

    public static nint LoadFaultingKernel()
    {
        const string Ptx = """
            .version 7.0
            .target sm_50
            .address_size 64
            .visible .entry fault() { trap; }
            """;
        nint module = Get("cuModuleLoadData", Marshal.StringToCoTaskMemUTF8(Ptx));
        return Get("cuModuleGetFunction", module, Marshal.StringToCoTaskMemUTF8("fault"));
    }

    /// <summary>Launches one thread of a kernel that has no parameters.</summary>
    public static void Launch(nint kernel, CudaStream stream)
    {
        var launch = (delegate* unmanaged<nint, uint, uint, uint, uint, uint, uint, uint, nint, nint, nint, int>)
            NativeLibrary.GetExport(Library.Value, "cuLaunchKernel");
        Target.Context.Push();
        int result = launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream.Stream.Pointer, 0, 0);
        Target.Context.Pop();
        Equal(0, result);
    }
}
