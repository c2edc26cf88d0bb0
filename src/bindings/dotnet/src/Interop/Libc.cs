using System.Runtime.InteropServices;

namespace GpuEvent.Interop;

internal static partial class Libc
{
    internal const int RTLD_NOW = 2;
    internal const int RTLD_NOLOAD = 4;
    internal const short POLLIN = 1;

    [LibraryImport("libdl.so.2", StringMarshalling = StringMarshalling.Utf8)]
    internal static partial nint dlopen(string file, int mode);

    [LibraryImport("libc.so.6", StringMarshalling = StringMarshalling.Utf8)]
    internal static partial nint secure_getenv(string name);

    [LibraryImport("libc.so.6")]
    internal static partial int poll(ref PollFd descriptors, nuint count, int timeoutMs);

    internal record struct PollFd(int Fd, short Events, short ReturnedEvents = 0);
}
