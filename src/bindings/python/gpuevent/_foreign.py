"""Reads the streams and events of other libraries. It imports none of them."""

import functools
import sys
from typing import Any

from ._context import Context, default_backend
from ._values import address

_LAST_DEFAULT_STREAM = 2  # after 0 come the legacy and the per-thread stream


def _is_instance(value: object, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return isinstance(value, tuple(getattr(loaded, name, ()) for name in classes))


def is_torch_stream(value: object) -> bool:
    return _is_instance(value, "torch.cuda", "Stream")


def stream_pointer(stream: Any) -> int:
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is not None:
        version, pointer = protocol() if callable(protocol) else protocol
        if version != 0:
            raise ValueError(f"unknown version {version!r} of the __cuda_stream__ protocol")
        return address(pointer)
    if is_torch_stream(stream):
        return address(stream.cuda_stream)
    if _is_instance(stream, "cupy.cuda", "Stream", "ExternalStream"):
        return address(stream.ptr)
    raise TypeError(
        "expected a gpuevent, PyTorch or CuPy stream, or an object with __cuda_stream__, not "
        f"{type(stream).__name__}; give a raw handle to gpuevent.Stream.wrap"
    )


def event_pointer(event: Any) -> int:
    if _is_instance(event, "torch.cuda", "Event"):
        if not event.cuda_event:
            raise ValueError("a PyTorch event has no CUevent to wrap until it is first recorded")
        return address(event.cuda_event)
    if _is_instance(event, "cupy.cuda", "Event"):
        return address(event.ptr)
    raise TypeError(f"expected a PyTorch or CuPy event or an int, not {type(event).__name__}")


def torch_context(value: Any) -> Context | None:
    """The context of a PyTorch stream or event. Its pointer may not tell: each device has a 0."""
    if _is_instance(value, "torch.cuda", "Stream", "Event"):
        return Context("cuda", value.device.index)
    return None


@functools.cache
def _follows_torch() -> bool:
    return default_backend() in ("cuda", "auto")


def torch_current_stream(any_backend: bool = False) -> tuple[int, int] | None:
    """Its device and pointer, if PyTorch has started CUDA and no other backend was asked for."""
    torch: Any = sys.modules.get("torch")
    try:
        if torch is None or not torch.cuda.is_initialized():
            return None
        if not (any_backend or _follows_torch()):
            return None
        if torch.version.cuda is None:  # a ROCm build, whose streams are not CUDA's
            return None
    except AttributeError:  # it is still being imported
        return None
    try:
        # What Triton uses too: the public call takes longer than a record.
        device = torch._C._cuda_getDevice()
        return device, torch._C._cuda_getCurrentRawStream(device)
    except AttributeError:
        stream = torch.cuda.current_stream()
        return stream.device.index, stream.cuda_stream


def _cupy_current_stream() -> int:
    cuda: Any = sys.modules.get("cupy.cuda")
    try:
        return 0 if cuda.runtime.is_hip else address(cuda.get_current_stream().ptr)
    except AttributeError:  # it is not imported, or not yet wholly
        return 0


def current_streams() -> list[int]:
    """PyTorch's and CuPy's current CUDA streams, but for the default ones."""
    _, torch_pointer = torch_current_stream(any_backend=True) or (0, 0)
    return [p for p in (torch_pointer, _cupy_current_stream()) if p > _LAST_DEFAULT_STREAM]
