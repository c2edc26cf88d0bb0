using System.Runtime.InteropServices;

namespace GpuEvent.Tests;

/// <summary>What tests run in a process of its own.</summary>
internal static class Children
{
    public static void PrintVersionAndMappedFiles(string preload)
    {
        if (preload.Length > 0)
        {
            NativeLibrary.Load(preload);
        }
        try
        {
            Console.WriteLine($"version {Gpu.LibraryVersion}");
            Console.WriteLine(File.ReadAllText("/proc/self/maps"));
        }
        catch (DllNotFoundException error)
        {
            Console.WriteLine(error.Message);
        }
    }

    public static void PrintWhyNoCuda() => Console.WriteLine(Fails(GpuStatus.NoDriver, () => _ = new CudaEvent()).Message);

    public static void ExitWithEverythingInFlight()
    {
        CudaStream stream = Target.NewStream();
        var trace = new GpuTrace();
        trace.Zone("never ended", stream);
        _ = stream.Mark(TimeSpan.FromMilliseconds(200)).WaitAsync();
        _ = stream.WaitAsync();
        Console.WriteLine("leaving");
    }

    public static void SynchronizeContext()
    {
        using CudaStream stream = Target.NewStream();
        using CudaEvent mark = stream.Mark(Target.Moment);
        Target.Context.Synchronize();
        Console.WriteLine(mark.State);
    }

    public static void AwaitExportedEvent(string hex)
    {
        using var opened = CudaEvent.OpenIpcHandle(Convert.FromHexString(hex));
        Await(opened.WaitAsync());
        Console.WriteLine(opened.State);
    }

    public static void AwaitFaultingKernel()
    {
        const string Ptx = """
            .version 7.0
            .target sm_50
            .address_size 64
            .visible .entry fault() { trap; }
            """;
        using CudaStream stream = Target.NewStream();
        nint module = Driver.Get("cuModuleLoadData", Marshal.StringToCoTaskMemUTF8(Ptx));
        nint kernel = Driver.Get("cuModuleGetFunction", module, Marshal.StringToCoTaskMemUTF8("fault"));
        Task wait;
        using (new Gate(stream))
        {
            Driver.Launch(kernel, stream);
            wait = stream.Mark().WaitAsync();
        }
        CudaException error = Fails(GpuStatus.DeviceFault, () => Await(wait));
        Equal(error.DriverError, (int)error.CudaError);
        Console.WriteLine(error.Message);
    }
}
