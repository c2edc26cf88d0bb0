using GpuEvent.Interop;

namespace GpuEvent;

/// <summary>Whether OpenCL is there, and the switch for it. The questions load the OpenCL driver.</summary>
public static class OpenCL
{
    /// <summary>Whether a platform exists.</summary>
    public static bool HaveOpenCL() => Native.evt_have_opencl() != 0;

    /// <summary>Whether a device is usable and the switch is on.</summary>
    public static bool UseOpenCL() => Native.evt_use_opencl() != 0;

    /// <summary>Whether OpenCL is there, and clBLAS loads and sets up.</summary>
    public static bool HaveAmdBlas() => Native.evt_have_amd_blas() != 0;

    /// <summary>Whether OpenCL is there, and clFFT loads and gives its version.</summary>
    public static bool HaveAmdFft() => Native.evt_have_amd_fft() != 0;

    /// <summary>Sets the switch for the whole process. Existing objects work on.</summary>
    public static void SetUseOpenCL(bool flag) => Handle.Default.Check(Native.evt_set_use_opencl(flag ? 1 : 0));

    /// <summary>Blocks until every live queue that gpuevent made or wrapped is drained.</summary>
    public static void Finish() => Handle.Default.Check(Native.evt_opencl_finish());
}
