namespace GpuEvent;

/// <summary>The CUDA driver's codes, under ManagedCuda's names. Codes without a name here pass through.</summary>
public enum CUResult
{
    /// <summary>No failure.</summary>
    Success = 0,
    /// <summary>An argument was refused.</summary>
    ErrorInvalidValue = 1,
    /// <summary>No memory was left.</summary>
    ErrorOutOfMemory = 2,
    /// <summary>There is no usable driver.</summary>
    ErrorNotInitialized = 3,
    /// <summary>The driver is shutting down.</summary>
    ErrorDeinitialized = 4,
    /// <summary>There is no such device.</summary>
    ErrorNoDevice = 100,
    /// <summary>The context is the wrong one.</summary>
    ErrorInvalidContext = 201,
    /// <summary>The event or stream cannot be used so.</summary>
    ErrorInvalidHandle = 400,
    /// <summary>The work has not finished.</summary>
    ErrorNotReady = 600,
    /// <summary>A kernel used a bad address.</summary>
    ErrorIllegalAddress = 700,
    /// <summary>The context is gone.</summary>
    ErrorContextIsDestroyed = 709,
    /// <summary>A kernel failed.</summary>
    ErrorLaunchFailed = 719,
    /// <summary>The device has no such thing.</summary>
    ErrorNotSupported = 801,
    /// <summary>Not possible in a graph capture.</summary>
    ErrorCapturedEvent = 907,
    /// <summary>CUDA has no code for this failure.</summary>
    ErrorUnknown = 999,
}
