using System.Diagnostics;

namespace GpuEvent.Tests;

/// <summary>The backend that the environment chose, and other processes on it.</summary>
internal static class Target
{
    public static readonly TimeSpan Patience = TimeSpan.FromSeconds(20);
    public static readonly TimeSpan Moment = TimeSpan.FromMilliseconds(5);

    private static readonly Lazy<GpuContext> DefaultContext = new(CudaStream.Default.GetContext);

    public static GpuContext Context => DefaultContext.Value;

    public static GpuBackend Backend => Context.Info.Backend;

    public static void NeedCuda() => SkipUnless(Backend == GpuBackend.Cuda, "needs CUDA");

    public static void NeedTestDriver() =>
        SkipUnless(Gpu.GetBackendInfo(Backend).Library.Contains("fakecuda", StringComparison.Ordinal), "needs the test driver");

    public static CudaStream NewStream() => new(CUStreamFlags.NonBlocking);

    /// <summary>An event that is complete after <paramref name="delay"/> more of the stream's time.</summary>
    public static CudaEvent Mark(this CudaStream stream, TimeSpan delay = default)
    {
        if (delay != default)
        {
            stream.Delay(delay);
        }
        var mark = new CudaEvent();
        mark.Record(stream);
        return mark;
    }

    /// <summary>The command that runs a method of <see cref="Children"/>.</summary>
    public static string[] Child(params string[] roleAndArguments) =>
        [Environment.ProcessPath!, typeof(Target).Assembly.Location, "--child", .. roleAndArguments];

    /// <summary>Runs a command that must succeed, and gives its output.</summary>
    public static string Run(params string[] command)
    {
        using var scratch = new Scratch();
        // Through a file, since pipes need System.Net, which a trimmed runtime lacks.
        using var process = Process.Start("sh", ["-c", "exec \"$@\" >\"$0\" 2>&1", scratch["output"], .. command]);
        if (!process.WaitForExit(Patience))
        {
            process.Kill();
            process.WaitForExit();
        }
        string output = File.ReadAllText(scratch["output"]);
        True(process.ExitCode == 0, $"{string.Join(' ', command)} gave {process.ExitCode}:\n{output}");
        return output;
    }
}

/// <summary>A temporary folder.</summary>
internal sealed class Scratch : IDisposable
{
    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory("gpuevent");

    public string this[string name] => Path.Combine(_folder.FullName, name);

    public void Dispose() => _folder.Delete(recursive: true);
}
