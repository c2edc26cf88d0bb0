"""A pair of events around a `with` block."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._event import Event
from ._stream import DEFAULT_STREAM, StreamLike, as_stream

if TYPE_CHECKING:
    from typing_extensions import Self


class Timer:
    """Times the GPU work that a `with` block queues on a stream. For short kernels, use `bench`."""

    def __init__(self, stream: StreamLike | None = None) -> None:
        self._given = stream
        self._stream = DEFAULT_STREAM
        self._events: tuple[Event, Event] | None = None

    def __enter__(self) -> Self:
        self._stream = as_stream(self._given)
        context = self._stream.context
        end = Event(context=context)
        self._events = (Event(context=context).record(self._stream), end)
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is None and self._events:
            self._events[1].record(self._stream)

    @property
    def elapsed_ms(self) -> float:
        """Waits for the work. Leaving the block does not."""
        if self._events is None:
            raise RuntimeError("a Timer has no time until its `with` block has run")
        start, end = self._events
        end.synchronize()
        return start.elapsed_time(end)
