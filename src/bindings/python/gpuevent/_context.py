"""Backends, devices and contexts."""

from __future__ import annotations

import time
from contextlib import contextmanager
from ctypes import byref, c_int32
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _abi, _blocking, _native
from ._errors import check
from ._handle import handle_of
from ._identity import Identified
from ._library import default_backend, lib
from ._values import address, filled, int32, name_of, native_of, timeout_ns, to_record

if TYPE_CHECKING:
    from collections.abc import Generator, Hashable, Iterator

    from typing_extensions import Self

    from ._event import Event

Backend = Literal["auto", "cuda", "opencl", "host"]
_LEAST_TIME_TO_RECORD = 0.01  # seconds: a thread may take that long to start


@dataclass(frozen=True)
class BackendInfo:
    backend: str
    driver_version: int
    """1000 * major + 10 * minor; 0 if unknown."""
    device_count: int
    library: str
    """The driver file that was opened."""


@dataclass(frozen=True)
class DeviceInfo:
    backend: str
    device: int
    driver_version: int
    name: str


_Info = TypeVar("_Info", BackendInfo, DeviceInfo)


def _backend_number(backend: Backend | None) -> int:
    name = default_backend() if backend is None else backend
    if name not in _abi.BACKEND:
        raise ValueError(f"the backend must be one of {', '.join(_abi.BACKEND)}, not {name!r}")
    return _abi.BACKEND[name]


def _to_info(kind: type[_Info], struct: _abi.BackendInfo | _abi.DeviceInfo) -> _Info:
    return to_record(kind, struct, backend=name_of(struct.backend, _abi.BACKEND))


def backend_info(backend: Backend | None = None) -> BackendInfo:
    """Describes a backend (by default $GPUEVENT_BACKEND, else CUDA), or raises why it fails."""
    number = _backend_number(backend)
    return _to_info(BackendInfo, filled(_abi.BackendInfo, lib.evt_backend_describe, number))


def devices(backend: Backend | None = None) -> list[DeviceInfo]:
    """Describes a backend's devices without making contexts on them, or raises why it has none."""
    number, count = _backend_number(backend), c_int32()
    check(lib.evt_device_count(number, byref(count)))
    return [
        _to_info(DeviceInfo, filled(_abi.DeviceInfo, lib.evt_device_describe, number, device))
        for device in range(count.value)
    ]


class Context(_native.Context, Identified):
    """A device's shared context: on CUDA the primary one, which PyTorch and CuPy use too.

    With no arguments, the default one: the thread's current CUDA context, else the one given
    to `set_default`, else device 0's.

    `await context`, `synchronize(timeout)`, `Event.record(context)` and `Timer(context)` cover
    the work queued so far on all its streams, such as JAX's, which have no name. On CUDA they
    need 12.5. They raise during a graph capture on a blocking stream, on one of ours, or on this
    thread's current PyTorch or CuPy stream. They break any other capture in the context.
    """

    _destroy = lib.evt_context_destroy

    def __init__(self, backend: Backend | None = None, device: int | None = None) -> None:
        if backend is None and device is None:
            self._open(lib.evt_stream_context, None)
        else:
            self._open(lib.evt_context_open, _backend_number(backend), int32("device", device or 0))

    @classmethod
    def wrap(cls, native: int, backend: Literal["cuda", "opencl"] = "cuda") -> Self:
        """Borrows a CUcontext or cl_context, which must outlive all that is made from it."""
        return cls._made_by(lib.evt_context_wrap, _backend_number(backend), address(native))

    @property
    def native(self) -> int:
        """The CUcontext or cl_context."""
        return native_of(lib.evt_context_native, self._handle)

    @property
    def info(self) -> DeviceInfo:
        return _to_info(DeviceInfo, filled(_abi.DeviceInfo, lib.evt_context_info, self._handle))

    @contextmanager
    def current(self) -> Iterator[Self]:
        """Makes it this thread's current CUDA context for the length of a `with` block."""
        check(lib.evt_context_push(self._handle))
        try:
            yield self
        finally:
            check(lib.evt_context_pop(self._handle))

    def set_default(self) -> None:
        """Makes it the default of every thread with no current context, even once it is closed."""
        check(lib.evt_context_set_default(self._handle))

    @staticmethod
    def clear_default() -> None:
        """Undoes `set_default`."""
        check(lib.evt_context_set_default(None))

    def synchronize(self, timeout: float | None = None) -> None:
        """Blocks until all the context's work is done, or raises TimeoutError after `timeout` s."""
        if timeout is None or timeout_ns(timeout) == _abi.FOREVER:  # this way needs no CUDA 12.5
            _blocking.call_aside(lambda: lib.evt_context_synchronize(self._handle))
            return
        from ._stream import showing_current_streams  # noqa: PLC0415 - that module imports this one

        deadline = time.monotonic() + timeout
        with self._new_event() as event:
            # Even a record waits while another thread is blocked in the driver.
            record = partial(lib.evt_record_context, event._handle, self._handle)
            with showing_current_streams(self):
                _blocking.call_aside(record, max(timeout, _LEAST_TIME_TO_RECORD))
            event.synchronize(max(0, deadline - time.monotonic()))

    def __await__(self) -> Generator[Any, None, None]:
        with self._new_event() as event:
            yield from event.record(self).__await__()

    def _identity(self) -> Hashable:
        backend = self.info.backend
        return backend if backend == "host" else self.native

    @cached_property
    def _on_cuda(self) -> bool:
        return self.info.backend == "cuda"

    def _new_event(self) -> Event:
        from ._event import Event  # noqa: PLC0415 - that module imports this one

        # Making an event in a CUDA context can block in the driver, past a timeout. Making one in
        # none would start the default backend, which a context of another kind does not need.
        return Event(enable_timing=False, context=None if self._on_cuda else self)


def context_handle(context: Context | None) -> int | None:
    return None if context is None else handle_of(context, Context)
