using System.Diagnostics.CodeAnalysis;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

[assembly: DisableRuntimeMarshalling]

namespace GpuEvent.Interop;

/// <summary>Finds the library at the first call into it.</summary>
internal static class Loader
{
    internal const string Name = "libgpuevent.so.1";
    internal const uint MinimumVersion = (Native.EVT_VERSION_MAJOR << 16) | (Native.EVT_VERSION_MINOR << 8);

    private const string Cure = $"Install gpuevent, or set GPUEVENT_LIBRARY to the path of {Name}.";

    private static nint s_library;

    [ModuleInitializer]
    [SuppressMessage("Usage", "CA2255", Justification = "The JIT may bind an import before any static constructor runs.")]
    internal static void Register() => NativeLibrary.SetDllImportResolver(typeof(Loader).Assembly, Resolve);

    internal static Version Decode(uint version) => new((int)(version >> 16), (byte)(version >> 8), (byte)version);

    private static nint Resolve(string name, Assembly assembly, DllImportSearchPath? searchPath)
    {
        if (name == Name && s_library == 0)
        {
            s_library = Load(assembly);
        }
        return name == Name ? s_library : 0;
    }

    private static nint Load(Assembly assembly)
    {
        string? chosen = Environment.GetEnvironmentVariable("GPUEVENT_LIBRARY");
        string file = string.IsNullOrEmpty(chosen) ? Name : chosen;
        nint library;
        try
        {
            library = string.IsNullOrEmpty(chosen) ? Search(assembly) : NativeLibrary.Load(chosen);
        }
        catch (Exception error) when (error is DllNotFoundException or BadImageFormatException)
        {
            throw new DllNotFoundException($"Cannot load {file}. {Cure}\n{error.Message}", error);
        }
        CheckVersion(library, file);
        return library;
    }

    // A copy already loaded, then the package's, then the system's.
    private static nint Search(Assembly assembly)
    {
        nint loaded = Libc.dlopen(Name, Libc.RTLD_NOW | Libc.RTLD_NOLOAD);
        return loaded != 0 || NativeLibrary.TryLoad(Name, assembly, DllImportSearchPath.AssemblyDirectory, out loaded)
            ? loaded
            : NativeLibrary.Load(Name);
    }

    private static unsafe void CheckVersion(nint library, string file)
    {
        if (!NativeLibrary.TryGetExport(library, "evt_version", out nint function))
        {
            throw new DllNotFoundException($"{file} is not the gpuevent library. {Cure}");
        }
        Version found = Decode(((delegate* unmanaged<uint>)function)());
        Version needed = Decode(MinimumVersion);
        if (found < needed || found.Major != needed.Major)
        {
            string fault = found < needed ? "too old" : "too new";
            throw new DllNotFoundException(
                $"{file} is version {found}, which is {fault}: this package needs {needed} or a later {needed.Major}.x. {Cure}");
        }
    }
}
