"""Covering a whole context breaks any graph capture in it. The library refuses rather than do so,
but sees only the streams that have a handle. A bench looks for escaped work on those streams too.
This gives a handle to those of PyTorch and CuPy.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ctypes import byref, c_void_p

from . import _abi, _foreign
from ._blocking import start_aside
from ._errors import check
from ._library import lib
from ._values import filled

_pools_known: dict[int, threading.Event] = {}  # by device
os.register_at_fork(after_in_child=_pools_known.clear)


def _cuda_device(context: int) -> int | None:
    info = filled(_abi.DeviceInfo, lib.evt_context_info, context)
    return int(info.device) if info.backend == _abi.BACKEND["cuda"] else None


def _learn_pool(context: int, device: int) -> None:
    # PyTorch may make its streams now, and would hold the GIL if the driver made that wait. So as
    # many are first made here, without it. That takes the wait, and leaves the driver with room.
    with ExitStack() as streams:
        for priority in _foreign.TORCH_POOL:
            stream = c_void_p()
            lib.evt_stream_create(context, _abi.STREAM_NON_BLOCKING, priority, byref(stream))
            streams.callback(lib.evt_stream_destroy, stream)
    with suppress(RuntimeError):  # the device has failed, which the wait itself reports
        _foreign.keep_torch_pool(device)


def unknown_pool(context: int) -> threading.Event | None:
    """None if PyTorch's streams all have handles. Else an event that is set once they do."""
    device = _cuda_device(context) if _foreign.has_torch_pool() else None
    if device is None:
        return None
    if device not in _pools_known:
        _pools_known[device] = start_aside(lambda: _learn_pool(context, device))
    return None if _pools_known[device].is_set() else _pools_known[device]


@contextmanager
def showing_current_streams(context: int) -> Iterator[None]:
    """This thread's current streams may be from no pool, so they have a handle only meanwhile."""
    pointers = [p for p in _foreign.current_streams() if p > _foreign.LAST_DEFAULT_STREAM]
    with ExitStack() as handles:
        for pointer in pointers if pointers and _cuda_device(context) is not None else ():
            handle = c_void_p()
            check(lib.evt_stream_wrap(None, pointer, byref(handle)))
            handles.callback(lib.evt_stream_destroy, handle)
        yield


@contextmanager
def showing_all_streams(context: int) -> Iterator[None]:
    """PyTorch's whole pool, and the default and current streams. It may wait for the driver."""
    if pool := unknown_pool(context):
        pool.wait()
    with showing_current_streams(context), ExitStack() as handles:
        if (current := _foreign.current_streams()) and _cuda_device(context) is not None:
            for pointer in {0, *(p for p in current if p <= _foreign.LAST_DEFAULT_STREAM)}:
                default = c_void_p()
                check(lib.evt_stream_wrap(context, pointer, byref(default)))
                handles.callback(lib.evt_stream_destroy, default)
        yield
