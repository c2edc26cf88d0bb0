using System.Collections.Concurrent;

namespace GpuEvent.Interop;

/// <summary>
/// A driver's object that a live handle has lent out. A pointer does not say which driver made it, and a
/// driver crashes on another's, so the ones that we lend are remembered. CUstream and CUevent cannot carry
/// the backend themselves, since programs pass them to the driver as they are.
/// </summary>
internal sealed class LentPointer
{
    private static readonly ConcurrentDictionary<(Handle.Kind, nint), LentPointer> All = new();
    private static readonly object Changing = new();

    private readonly (Handle.Kind Kind, nint Pointer) _key;
    private int _lenders;
    private nint _owner;

    private LentPointer((Handle.Kind, nint) key, GpuBackend backend) => (_key, Backend) = (key, backend);

    internal nint Pointer => _key.Pointer;

    internal GpuBackend Backend { get; }

    /// <summary>An OpenCL queue's context, which it cannot be borrowed without.</summary>
    internal GpuContext? QueueContext { get; private set; }

    /// <summary>Whether one of its lenders is going to destroy it.</summary>
    internal bool HasOwner => _owner != 0;

    internal static LentPointer? Find(Handle.Kind kind, nint pointer) => All.GetValueOrDefault((kind, pointer));

    /// <summary>Remembers the pointer until the lender is released or lends another.</summary>
    internal static void Remember(
        Handle lender, Handle.Kind kind, nint pointer, GpuBackend backend, GpuContext? queueContext = null, bool owns = false)
    {
        lock (Changing)
        {
            Forget(lender);
            nint value = lender.Value; // refuses a released lender, which would never be forgotten
            LentPointer? lent = Find(kind, pointer);
            if (lent?.Backend != backend)
            {
                All[(kind, pointer)] = lent = new LentPointer((kind, pointer), backend);
            }
            lent._lenders++;
            lent._owner = owns ? value : lent._owner;
            lent.QueueContext = queueContext;
            lender.Lent = lent;
        }
    }

    internal static void Forget(Handle lender)
    {
        lock (Changing)
        {
            if (lender.Lent is not { } lent)
            {
                return;
            }
            lender.Lent = null;
            lent._owner = lent._owner == lender.DangerousGetHandle() ? 0 : lent._owner;
            if (--lent._lenders == 0)
            {
                All.TryRemove(KeyValuePair.Create(lent._key, lent));
            }
        }
    }

    /// <summary>Throws if the pointer is known to be another backend's.</summary>
    internal static void CheckBackend(Handle.Kind kind, nint pointer, GpuBackend backend)
    {
        if (Find(kind, pointer) is { } lent && lent.Backend != backend)
        {
            throw new CudaException(
                GpuStatus.ContextMismatch,
                $"0x{pointer:x} is from a {kind} of the {lent.Backend} backend, and cannot be used with {backend}; name its own context or backend");
        }
    }
}
