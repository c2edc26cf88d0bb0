namespace GpuEvent;

/// <summary>Why a call failed: the library's statuses, one for each cause.</summary>
public enum GpuStatus
{
    /// <summary>Success.</summary>
    Ok = 0,
    /// <summary>An argument was refused.</summary>
    InvalidArgument = 1,
    /// <summary>The handle names nothing live.</summary>
    InvalidHandle = 2,
    /// <summary>No memory, thread or descriptor was left.</summary>
    OutOfMemory = 3,
    /// <summary>One of the library's limits was passed.</summary>
    Limit = 4,
    /// <summary>The backend or the device has no such thing.</summary>
    Unsupported = 5,
    /// <summary>No driver could be loaded.</summary>
    NoDriver = 6,
    /// <summary>The CUDA toolkit's link-time stub was found instead of a driver.</summary>
    StubDriver = 7,
    /// <summary>The driver is older than CUDA 12.0.</summary>
    DriverTooOld = 8,
    /// <summary>There is no such device.</summary>
    NoDevice = 9,
    /// <summary>OpenCL is switched off.</summary>
    Disabled = 10,
    /// <summary>The object or the driver belongs to the parent process.</summary>
    Forked = 11,
    /// <summary>The process is exiting.</summary>
    ShutDown = 12,
    /// <summary>Someone reset or destroyed the context.</summary>
    ContextLost = 13,
    /// <summary>The objects are of different contexts or backends.</summary>
    ContextMismatch = 14,
    /// <summary>GPU work failed.</summary>
    DeviceFault = 15,
    /// <summary>The event was never recorded.</summary>
    NotRecorded = 16,
    /// <summary>The work has not finished.</summary>
    NotReady = 17,
    /// <summary>The event or its queue keeps no times.</summary>
    TimingDisabled = 18,
    /// <summary>Not possible in a graph capture, which is unharmed.</summary>
    Captured = 19,
    /// <summary>The time ran out; the work goes on.</summary>
    Timeout = 20,
    /// <summary>The wait or the zone was given up.</summary>
    Cancelled = 21,
    /// <summary>A file could not be written.</summary>
    IO = 22,
    /// <summary>Any other failure of the driver.</summary>
    Driver = 23,
}
