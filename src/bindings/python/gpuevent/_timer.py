"""A pair of events around a `with` block."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._context import Context
from ._event import Event
from ._stream import DEFAULT_STREAM, Stream, StreamLike, as_stream

if TYPE_CHECKING:
    from typing_extensions import Self


class Timer:
    """Times the GPU work that a `with` block queues on a stream. For short kernels, use `bench`.

    Given a `Context`, it times the work on all its streams, and reads some microseconds high.
    """

    def __init__(self, stream: StreamLike | Context | None = None) -> None:
        self._given = stream
        self._target: Stream | Context = DEFAULT_STREAM
        self._events: tuple[Event, Event] | None = None

    def __enter__(self) -> Self:
        if isinstance(self._given, Context):
            self._target = context = self._given
        else:
            self._target = as_stream(self._given)
            context = self._target.context
        end = Event(context=context)
        self._events = (Event(context=context).record(self._target), end)
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is None and self._events:
            self._events[1].record(self._target)

    @property
    def elapsed_ms(self) -> float:
        """Waits for the work. Leaving the block does not."""
        if self._events is None:
            raise RuntimeError("a Timer has no time until its `with` block has run")
        start, end = self._events
        end.synchronize()
        return start.elapsed_time(end)
