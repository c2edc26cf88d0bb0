// Launches a PTX kernel through the CUDA driver, then times it, awaits it and traces it.
// It needs an NVIDIA driver, but no CUDA toolkit. Its argument is where to write the trace.

using GpuEvent;
using TimeKernel;

string path = args is [string given] ? given : "trace.json";
using var context = GpuContext.Open(GpuBackend.Cuda);
using var stream = new CudaStream(CUStreamFlags.NonBlocking, context);
using var kernel = new SpinKernel(context);
void Work() => kernel.Launch(stream, TimeSpan.FromMilliseconds(2));

Console.WriteLine($"A kernel that spins for 2 ms, on {context.Info.Name}");
Work(); // the first launch is slow
await stream.WaitAsync();

using CudaEvent start = new(), stop = new();
start.Record(stream);
Work();
stop.Record(stream);
await stop.WaitAsync();
Console.WriteLine($"events: {CudaEvent.ElapsedTime(start, stop):F3} ms");

Console.WriteLine($"bench: {GpuBench.Run(Work, stream).MedianMs:F3} ms");

using var trace = new GpuTrace();
for (int step = 0; step < 3; step++)
{
    using TraceZone zone = trace.Zone("spin", stream);
    Work();
}
trace.Write(path); // waits for the zones
ZoneSummary spin = trace.GetSummary()[0];
Console.WriteLine($"trace: {spin.MedianMs:F3} ms, the median of {spin.Count} zones in {path}");
