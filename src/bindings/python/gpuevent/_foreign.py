"""Reads the streams and events of other libraries. It imports none of them.

The compiled module reads the three tables here, and calls the function that fills one on a miss.
"""

import functools
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any, NamedTuple, Protocol, TypeAlias

from ._abi import Status
from ._errors import check, make_error
from ._library import default_backend, lib
from ._values import address

ANY_DEVICE = -1
LAST_DEFAULT_STREAM = 2  # after 0 come the legacy and the per-thread stream


class _SupportsCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


StreamLike: TypeAlias = _SupportsCudaStream | Any
"""`torch.Stream` and older PyTorch and CuPy streams work too, and have no protocol to name."""

EventLike: TypeAlias = Any
"""An event of ours, PyTorch's, CuPy's or cuda.core's."""


def imported(module: str, *names: str) -> tuple[Any, ...]:
    """Those of the module's names that exist, if the program has imported it."""
    loaded = sys.modules.get(module)
    return tuple(getattr(loaded, name) for name in names if hasattr(loaded, name))


def _check_on_cuda(value: Any, kind: str) -> None:
    if value.device.type != "cuda":
        raise TypeError(f"this torch.{kind} is on the device '{value.device}', not a CUDA one")


def _is_for_rocm(name: str) -> bool:
    """Such a build of "torch" or "cupy.cuda" has CUDA's names, for objects that are HIP's."""
    module = sys.modules.get(name)
    if name == "torch":
        return bool(getattr(getattr(module, "version", None), "hip", None))
    return bool(getattr(getattr(module, "runtime", None), "is_hip", False))


def _refuse_rocm(name: str) -> None:
    if _is_for_rocm(name):
        framework = "PyTorch" if name == "torch" else "CuPy"
        message = (
            f"this {framework} is built for ROCm, whose streams and events gpuevent cannot use"
        )
        raise make_error(Status.UNSUPPORTED, message)


stream_attributes: dict[type, tuple[str, str]] = {}
"""For the stream classes met so far, the attributes that hold the CUstream and the device."""

_STREAM_ATTRIBUTES = {
    "torch.cuda": ("cuda_stream", "device_index"),
    "cupy.cuda": ("ptr", "device_id"),
}


def locate_stream(stream: Any) -> tuple[int, int]:
    """Its CUstream, and for a default stream its device, since each device has a stream 0."""
    for module, attributes in _STREAM_ATTRIBUTES.items():
        classes = imported(module, "Stream", "ExternalStream")
        if isinstance(stream, classes):
            _refuse_rocm("torch" if module == "torch.cuda" else module)
            if type(stream) in classes:
                stream_attributes[type(stream)] = attributes
            pointer = address(getattr(stream, attributes[0]))
            is_default = pointer <= LAST_DEFAULT_STREAM
            return pointer, getattr(stream, attributes[1]) if is_default else ANY_DEVICE
    if isinstance(stream, imported("torch", "Stream")):
        _check_on_cuda(stream, "Stream")
        fields = {n: getattr(stream, n) for n in ("stream_id", "device_index", "device_type")}
        return locate_stream(sys.modules["torch.cuda"].Stream(**fields))
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        version, pointer = protocol() if callable(protocol) else protocol
        if version != 0:
            raise ValueError(f"unknown version {version!r} of the __cuda_stream__ protocol")
        return address(pointer), ANY_DEVICE
    if isinstance(stream, int):
        raise TypeError(f"{stream} is not a stream; give a raw handle to gpuevent.Stream.wrap")
    raise TypeError(
        "expected a gpuevent, PyTorch or CuPy stream, or an object with __cuda_stream__, not "
        f"{type(stream).__name__}; give a raw handle to gpuevent.Stream.wrap"
    )


def locate_event(event: Any) -> tuple[int, int]:
    """Its CUevent and its device. PyTorch makes no CUevent until the first record: that gives 0."""
    if isinstance(event, imported("torch.cuda", "Event") + imported("torch", "Event")):
        _refuse_rocm("torch")
    if isinstance(event, imported("torch.cuda", "Event")):
        return (address(event.cuda_event), event.device.index) if event.cuda_event else (0, 0)
    if isinstance(event, imported("torch", "Event")):
        _check_on_cuda(event, "Event")
        return (address(event.event_id), event.device.index) if event.event_id else (0, 0)
    if isinstance(event, imported("cupy.cuda", "Event")):
        _refuse_rocm("cupy.cuda")
        return address(event.ptr), ANY_DEVICE
    if isinstance(
        event, imported("cuda.core", "Event") + imported("cuda.core.experimental", "Event")
    ):
        if not (pointer := int(event.handle or 0)):
            raise ValueError("operation on a closed cuda.core event")
        return address(pointer), ANY_DEVICE if event.device is None else event.device.device_id
    raise TypeError(
        "expected a gpuevent.Event or a PyTorch, CuPy or cuda.core event, not "
        f"{type(event).__name__}; give a raw handle to gpuevent.Event.wrap"
    )


class Probe(NamedTuple):
    """How to ask a framework for its current stream."""

    module: object
    current_device: Callable[[], int]
    current_stream: Callable[[int], Any]
    """Takes a device or ANY_DEVICE. PyTorch's gives a CUstream, CuPy's the object that owns one."""


def _public_torch_stream(device: int) -> Any:
    current = sys.modules["torch"].cuda.current_stream(None if device == ANY_DEVICE else device)
    return current.cuda_stream


def _probe_torch(torch: Any) -> Probe | None:
    if not torch.cuda.is_initialized():
        return None
    try:
        # What Triton uses too: the public calls take longer than a record.
        return Probe(torch, torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream)
    except AttributeError:
        return Probe(torch, torch.cuda.current_device, _public_torch_stream)


def _probe_cupy(cuda: Any) -> Probe | None:
    try:
        cuda.get_current_stream()
    except RuntimeError:  # CuPy finds no device, so none of the work is its
        return None
    return Probe(cuda, cuda.runtime.getDevice, cuda.get_current_stream)


def _probe(name: str) -> Probe | None:
    try:
        return (_probe_torch if name == "torch" else _probe_cupy)(sys.modules.get(name))
    except AttributeError:  # it is not imported, or not yet wholly
        return None


probes: dict[str, Probe] = {}
"""By the module's name, for the frameworks that have started CUDA."""
os.register_at_fork(after_in_child=probes.clear)


@functools.cache
def _follows_frameworks() -> bool:
    return default_backend() in ("cuda", "auto")


def find_probe(name: str) -> Probe | None:
    """None unless the framework has started CUDA and no other backend was asked for."""
    probe = _probe(name) if _follows_frameworks() else None
    if probe is not None:
        _refuse_rocm(name)  # or work would be timed on a stream that has none of it
        probes[name] = probe
    return probe


lasting_streams: dict[int, int | None] = {}
"""By CUstream: our handle for one of PyTorch's pool, which is never destroyed; else None."""
os.register_at_fork(after_in_child=lasting_streams.clear)


def keep_if_lasting(pointer: int, stream: Any) -> int | None:
    """`stream` is the object that gave the pointer, or None for the current stream."""
    if stream is None and "torch" in probes and imported("torch.cuda", "Stream"):
        stream = sys.modules["torch.cuda"].current_stream()
    is_pooled = (
        isinstance(stream, imported("torch", "Stream") + imported("torch.cuda", "Stream"))
        and getattr(stream, "stream_id", pointer) != pointer  # as it is outside the pool
        and locate_stream(stream)[0] == pointer
    )
    handle = c_void_p()
    if is_pooled:
        check(lib.evt_stream_wrap(None, pointer, byref(handle)))
    lasting_streams[pointer] = handle.value
    return handle.value


def _cuda_probe(name: str) -> Probe | None:
    return None if _is_for_rocm(name) else _probe(name)


TORCH_POOL = [priority for priority in (0, -1, -2, -3) for _ in range(32)]
"""The priority of each stream that PyTorch has on a device."""


def has_torch_pool() -> bool:
    return bool(_cuda_probe("torch") and imported("torch.cuda", "Stream"))


def keep_torch_pool(device: int) -> None:
    """PyTorch hands out each priority's 32 streams in turn, so a whole lap changes nothing."""
    for priority in TORCH_POOL:
        stream = sys.modules["torch.cuda"].Stream(device, priority=priority)
        if not lasting_streams.get(stream.cuda_stream):
            keep_if_lasting(stream.cuda_stream, stream)


def current_stream_of(name: str) -> int | None:
    """The current CUstream of "torch" or "cupy.cuda", if it has started CUDA."""
    if (probe := _cuda_probe(name)) is None:
        return None
    stream = probe.current_stream(ANY_DEVICE)
    return stream if isinstance(stream, int) else locate_stream(stream)[0]


def current_streams() -> set[int]:
    """Both PyTorch's and CuPy's current CUstreams."""
    return {p for p in map(current_stream_of, ("torch", "cupy.cuda")) if p is not None}
