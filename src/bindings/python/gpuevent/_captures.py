"""Follows the CUDA graphs that PyTorch captures. It never imports PyTorch itself."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from . import _native
from ._abi import Status
from ._errors import Error
from ._event import Event
from ._foreign import imported
from ._patches import Patches, Undo, replace_all

_COMPILERS = ("torch._inductor.", "torch._dynamo.")

# Each watcher's value gives the trace that wants a compiled graph's kernels just now, or None.
_watchers: weakref.WeakKeyDictionary[Any, Callable[[Any], _native.Trace | None]]
_watchers = weakref.WeakKeyDictionary()
_lock = threading.Lock()


class _Capture(threading.local):
    """What this thread's capture holds."""

    def __init__(self) -> None:
        self.zones: list[_native.OpenZone] = []


_capture = _Capture()


def is_captured(event: Event) -> bool:
    """Whether its latest record was made in a capture."""
    try:
        event.query()
    except Error as error:
        if error.status != Status.CAPTURED:
            raise
        return True
    return False


def _compiler_is_capturing() -> bool:
    """The program's own captures have the zones that it puts there, and get no others."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("gpuevent.", "torch.cuda.")
    ):
        frame = frame.f_back
    # Inductor's constructor captures an empty graph, only to keep a memory pool alive.
    is_compiler = frame.f_globals.get("__name__", "").startswith(_COMPILERS)
    return bool(is_compiler) and frame.f_code.co_name != "__init__"


def _capture_begin(original: Any, graph: Any, /, *arguments: Any, **options: Any) -> None:
    original(graph, *arguments, **options)
    if _compiler_is_capturing():
        with _lock:
            traces = {trace_of(watcher) for watcher, trace_of in _watchers.items()}
        _capture.zones = [t._new_zone("compiled graph", None, 0, True) for t in traces if t]
        for zone in _capture.zones:
            zone.__enter__()


def _capture_end(original: Any, graph: Any, /, *arguments: Any, **options: Any) -> None:
    while _capture.zones:
        _capture.zones.pop().__exit__()
    original(graph, *arguments, **options)


def _apply() -> list[Undo]:
    hooks = {"capture_begin": _capture_begin, "capture_end": _capture_end}
    return replace_all(imported("torch.cuda", "CUDAGraph"), hooks)


_patches = Patches(_apply)


def watch(watcher: object, trace_of: Callable[[Any], _native.Trace | None]) -> Undo:
    """Puts a zone per kernel in the graphs that torch.compile captures, while the watcher lives."""
    with _lock:
        if watcher in _watchers or not imported("torch.cuda", "CUDAGraph"):
            return lambda: None
        _watchers[watcher] = trace_of
    return _patches.hold(watcher)
