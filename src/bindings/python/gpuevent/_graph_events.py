"""A graph records its timers' events at each replay, so they must outlive it.

PyTorch's and CuPy's graphs take over their own when their capture ends. Of any other graph, there
is no telling when it has gone, so its events stay.
"""

import threading
from typing import Any

from ._event import Event
from ._foreign import imported
from ._patches import replace_all

_kept: dict[int, Event] = {}  # by id
_patched: set[type] = set()
_lock = threading.Lock()


class _Capture(threading.local):
    def __init__(self) -> None:
        self.events: dict[int, list[Event]] = {}  # by the CUstream that recorded them


_capture = _Capture()


def _hand_over(events: list[Event], graphs_list: list[Any]) -> None:
    graphs_list += events
    for event in events:
        del _kept[id(event)]


def _torch_begin(original: Any, /, *arguments: Any, **options: Any) -> None:
    original(*arguments, **options)
    _capture.events.clear()


def _torch_end(original: Any, graph: Any, /, *arguments: Any, **options: Any) -> None:
    if _capture.events:
        graph._gpuevent_events = []
    while _capture.events:
        _hand_over(_capture.events.popitem()[1], graph._gpuevent_events)
    original(graph, *arguments, **options)


def _cupy_begin(original: Any, stream: Any, /, *arguments: Any, **options: Any) -> None:
    original(stream, *arguments, **options)
    _capture.events.pop(stream.ptr, None)


def _cupy_end(original: Any, stream: Any, /) -> Any:
    """A thread may have several captures open, so only this stream's events are sure to be its."""
    events = _capture.events.pop(stream.ptr, [])
    graph = original(stream)
    # The graph takes no attribute or weak reference. From CuPy 14, it keeps this list alive.
    if isinstance(kept_alive := getattr(graph, "host_funcargs", None), list):
        _hand_over(events, kept_alive)
    return graph


_HOOKS = {
    ("torch.cuda", "CUDAGraph"): {"capture_begin": _torch_begin, "capture_end": _torch_end},
    ("cupy.cuda.stream", "_BaseStream"): {"begin_capture": _cupy_begin, "end_capture": _cupy_end},
}


def keep_with_graph(stream: int, *events: Event) -> None:
    """For events that this thread's capture records on that CUstream."""
    with _lock:
        for place, hooks in _HOOKS.items():
            if owners := set(imported(*place)) - _patched:
                _patched.update(owners)
                replace_all(owners, hooks)  # for good, since another timer may follow
                _capture.events.clear()  # of earlier captures, as this one began unseen
    _kept.update({id(event): event for event in events})
    _capture.events.setdefault(stream, []).extend(events)
