using System.Runtime.InteropServices;
using GpuEvent;

namespace TimeKernel;

/// <summary>A kernel that runs until the GPU's clock has moved on by a given time.</summary>
internal sealed unsafe partial class SpinKernel : IDisposable
{
    private const string Driver = "libcuda.so.1";
    private const string Ptx = """
        .version 6.0
        .target sm_50
        .address_size 64
        .visible .entry spin(.param .u64 ns) {
            .reg .u64 %length, %now, %until;
            .reg .pred %early;
            ld.param.u64 %length, [ns];
            mov.u64 %now, %globaltimer;
            add.u64 %until, %now, %length;
        AGAIN:
            mov.u64 %now, %globaltimer;
            setp.lt.u64 %early, %now, %until;
            @%early bra AGAIN;
            ret;
        }
        """;

    private readonly GpuContext _context;
    private nint _module;
    private nint _function;

    // Calls the same driver as gpuevent, which GPUEVENT_CUDA_LIBRARY can choose.
    static SpinKernel() => NativeLibrary.SetDllImportResolver(
        typeof(SpinKernel).Assembly,
        (name, _, _) => name == Driver ? NativeLibrary.Load(Gpu.GetBackendInfo(GpuBackend.Cuda).Library) : 0);

    public SpinKernel(GpuContext context)
    {
        _context = context;
        Call(nameof(cuModuleLoadData), () => cuModuleLoadData(out _module, Ptx));
        Call(nameof(cuModuleGetFunction), () => cuModuleGetFunction(out _function, _module, "spin"));
    }

    public void Launch(CudaStream stream, TimeSpan length) => Call(nameof(cuLaunchKernel), () =>
    {
        ulong ns = (ulong)length.TotalNanoseconds;
        void* argument = &ns;
        return cuLaunchKernel(_function, 1, 1, 1, 1, 1, 1, 0, stream.Stream.Pointer, &argument, null);
    });

    public void Dispose() => Call(nameof(cuModuleUnload), () => cuModuleUnload(_module));

    [LibraryImport(Driver, StringMarshalling = StringMarshalling.Utf8)]
    private static partial int cuModuleLoadData(out nint module, string image);

    [LibraryImport(Driver, StringMarshalling = StringMarshalling.Utf8)]
    private static partial int cuModuleGetFunction(out nint function, nint module, string name);

    [LibraryImport(Driver)]
    private static partial int cuModuleUnload(nint module);

    [LibraryImport(Driver)]
    private static partial int cuLaunchKernel(
        nint function, uint gridX, uint gridY, uint gridZ, uint blockX, uint blockY, uint blockZ,
        uint sharedBytes, nint stream, void** arguments, void** extra);

    // The driver needs a current context, and after an await the program may be on another thread.
    private void Call(string name, Func<int> call)
    {
        _context.Push();
        try
        {
            int result = call();
            if (result != 0)
            {
                throw new InvalidOperationException($"{name} failed with CUresult {result}.");
            }
        }
        finally
        {
            _context.Pop();
        }
    }
}
