"""A pair of events around a `with` block."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING

from ._abi import Status
from ._captures import is_captured
from ._compiling import when_compiled
from ._context import Context
from ._errors import Error
from ._event import Event
from ._graph_events import keep_with_graph
from ._stream import Stream, StreamLike, as_stream

if TYPE_CHECKING:
    from typing_extensions import Self


class Timer:
    """Times the GPU work that a `with` block queues on a stream. For short kernels, use `bench`.

    Given a `Context`, it times the work on all its streams, and reads some microseconds high.
    In a graph capture, it times each replay. Inside `torch.compile`, it compiles away.
    """

    def __init__(self, stream: StreamLike | Context | None = None) -> None:
        self._given = stream
        self._target: Stream | Context | None = None
        self._events: tuple[Event, Event] | None = None
        self._captured = False
        self._compiled_away = False

    def _enter_compiled(self) -> Self:
        self._compiled_away = True
        return self

    @when_compiled(_enter_compiled)
    def __enter__(self) -> Self:
        if isinstance(self._given, Context):
            self._target = context = self._given
        else:
            self._target = as_stream(self._given)
            context = self._target.context
        self._events = start, _ = Event(context=context), Event(context=context)
        self._compiled_away = False
        self._captured = is_captured(start.record(self._target))
        if self._captured and isinstance(self._target, Stream):
            keep_with_graph(self._target.native, *self._events)
            start.record(self._target, external=True)
        return self

    @when_compiled(lambda self, kind, *rest: None)
    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        target, self._target = self._target, None
        if kind is None and self._events and target is not None:
            self._events[1].record(target, self._captured)

    @property
    @when_compiled(lambda self: math.nan)
    def elapsed_ms(self) -> float:
        """Waits for the work, or for a graph's latest replay. Leaving the block does not."""
        if self._compiled_away:
            message = "a Timer inside torch.compile has no time; put it around the compiled call"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return math.nan
        if self._events is None:
            raise RuntimeError("a Timer has no time until its `with` block has run")
        start, end = self._events
        try:
            end.synchronize()
            return start.elapsed_time(end)
        except Error as error:
            if self._captured and error.status in (Status.CAPTURED, Status.NOT_RECORDED):
                error.args = ("a Timer in a graph has no time until the graph has been replayed",)
            raise

    def __deepcopy__(self, memo: object) -> Self:
        """A timer for the same stream that has not run yet."""
        return type(self)(self._given)
