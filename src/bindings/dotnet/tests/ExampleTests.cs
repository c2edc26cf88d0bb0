using System.Globalization;
using System.Text.RegularExpressions;
using static GpuEvent.Tests.Target;

namespace GpuEvent.Tests;

internal static class ExampleTests
{
    public static void TheKernelIsTimedAwaitedAndTraced()
    {
        NeedCuda();
        using var scratch = new Scratch();
        string output = Run(Environment.ProcessPath!, Path.Combine(AppContext.BaseDirectory, "TimeKernel.dll"), scratch["trace.json"]);
        Console.Write(output);
        foreach (string method in new[] { "events", "bench", "trace" })
        {
            Match line = Regex.Match(output, $"^{method}: ([0-9.]+) ms", RegexOptions.Multiline);
            True(line.Success && double.Parse(line.Groups[1].Value, CultureInfo.InvariantCulture) > 1.95, output);
        }
        Contains("of 3 zones", output);
        Contains("\"name\":\"spin\"", File.ReadAllText(scratch["trace.json"]));
    }
}
