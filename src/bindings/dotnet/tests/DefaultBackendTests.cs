using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

/// <summary>A call that names no backend follows GPUEVENT_BACKEND.</summary>
internal static class DefaultBackendTests
{
    public static void EveryCallTakesTheVariablesBackend()
    {
        Equal("Host\nHost\nHost\n1\n", Defaults("HOST"));
        using var context = GpuContext.Open();
        Equal((Context.Info, Context.Info), (context.Info, Gpu.GetDeviceInfo()));
        Fails(GpuStatus.NoDevice, () => GpuContext.Open(device: 1000));
    }

    public static void WithoutTheVariableItIsCuda() => Equal(4, Defaults("").Split("NoDriver").Length - 1);

    public static void ABadValueIsNamed() =>
        Equal(4, Defaults("metal").Split("GPUEVENT_BACKEND is \"metal\"; set it to auto, cuda, opencl or host").Length - 1);

    public static void TheSignaturesThatOlderProgramsWereCompiledAgainstRemain()
    {
        Func<GpuBackend, int, GpuContext> open = GpuContext.Open;
        Func<GpuBackend, int, DeviceInfo> describe = Gpu.GetDeviceInfo;
        using GpuContext host = open(GpuBackend.Host, 0);
        Equal(describe(GpuBackend.Host, 0), host.Info);
    }

    private static string Defaults(string backend) =>
        Run(["env", $"GPUEVENT_BACKEND={backend}", "GPUEVENT_CUDA_LIBRARY=/no.so", .. Child(nameof(Children.PrintDefaultBackends))]);
}
