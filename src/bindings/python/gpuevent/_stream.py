"""Streams, ours and borrowed."""

from __future__ import annotations

import functools
from ctypes import byref, c_int32, c_void_p
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from . import _abi, _blocking, _foreign
from ._context import Context, context_handle
from ._errors import check
from ._handle import Handle, handle_array, wrong_type
from ._library import lib
from ._values import address, encode, int32, nanoseconds, native_of

if TYPE_CHECKING:
    from collections.abc import Generator, Iterable

    from typing_extensions import Self

    from ._event import Event


class _SupportsCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


StreamLike: TypeAlias = _SupportsCudaStream | Any
"""Older PyTorch and CuPy streams work too, and have no protocol to name."""


class Stream(Handle):
    """A queue of GPU work. `await stream` waits for the work queued so far.

    A non-blocking stream is not ordered with the default one. A lower priority runs first.
    """

    _destroy = lib.evt_stream_destroy

    def __init__(
        self, *, non_blocking: bool = False, priority: int = 0, context: Context | None = None
    ) -> None:
        flags = _abi.STREAM_NON_BLOCKING if non_blocking else 0
        self._open(
            lib.evt_stream_create, context_handle(context), flags, int32("priority", priority)
        )

    @classmethod
    def default(cls) -> Self:
        """The default context's default stream, whatever PyTorch's current one is."""
        stream = cls.__new__(cls)
        stream._handle = stream._argument = c_void_p()
        return stream

    @classmethod
    def wrap(cls, native: StreamLike | int, *, context: Context | None = None) -> Self:
        """Borrows another library's stream and keeps it alive.

        An int is a CUstream, or with an OpenCL context a cl_command_queue. It must outlive the
        result.
        """
        pointer = address(native) if isinstance(native, int) else _foreign.stream_pointer(native)
        if context is None and pointer == 0:
            context = _foreign.torch_context(native)
        stream = cls._made_by(lib.evt_stream_wrap, context_handle(context), pointer)
        stream._owner = native
        return stream

    @property
    def native(self) -> int:
        """The CUstream or cl_command_queue, lent until this stream is closed."""
        return native_of(lib.evt_stream_native, self._handle)

    @property
    def context(self) -> Context:
        return Context._made_by(lib.evt_stream_context, self._handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        backend = self.context.info.backend
        if backend != "cuda":
            raise TypeError(f"a stream of the {backend} backend is not a CUDA stream")
        return 0, self.native

    def set_name(self, name: str) -> None:
        """Names its track in traces."""
        check(lib.evt_stream_set_name(self._handle, encode(name)))

    def delay(self, seconds: float) -> None:
        """Queues work of a known length."""
        check(lib.evt_stream_delay(self._handle, nanoseconds("a delay", seconds)))

    def query(self) -> bool:
        """Whether all the work queued so far is done."""
        idle = c_int32()
        check(lib.evt_stream_query(self._handle, byref(idle)))
        return bool(idle)

    def synchronize(self, timeout: float | None = None) -> None:
        """Blocks until the work queued so far is done, or raises TimeoutError after `timeout` s."""
        _blocking.wait(self._attempt, lib.evt_notifier_watch_stream, (self._handle,), timeout)

    def __await__(self) -> Generator[Any, None, None]:
        from . import _awaiting  # noqa: PLC0415 - asyncio is slow to import

        return _awaiting.wait(
            self._attempt, lib.evt_notifier_watch_stream, self._handle
        ).__await__()

    def _attempt(self, timeout_ns: int) -> int:
        status: int = lib.evt_stream_synchronize_for(self._handle, timeout_ns)
        return status

    def wait_event(self, event: Event, *, external: bool = False) -> None:
        """Later work on this stream runs after the event. See `Event.wait`."""
        from ._event import Event  # noqa: PLC0415 - that module imports this one

        if not isinstance(event, Event):
            raise wrong_type(event, Event)
        event.wait(self, external=external)

    def wait_stream(self, stream: StreamLike) -> None:
        """Later work on this stream runs after the work queued so far on the other."""
        wait_streams([self], [stream])


def wait_streams(waiters: Iterable[StreamLike], sources: Iterable[StreamLike]) -> None:
    """Later work on every waiter runs after the work queued so far on every source."""
    later, earlier = [as_stream(s) for s in waiters], [as_stream(s) for s in sources]
    check(
        lib.evt_stream_wait_streams(
            handle_array(later, Stream), len(later), handle_array(earlier, Stream), len(earlier)
        )
    )


DEFAULT_STREAM = Stream.default()

# By id(): each entry keeps its key's object alive. That is harmless for PyTorch's stream objects,
# which own nothing, so only they are kept.
torch_streams: dict[int, Stream] = {}
_MAX_TORCH_STREAMS = 128


@functools.cache
def _default_stream_of(device: int) -> Stream:
    return Stream.wrap(0, context=Context("cuda", device))


def as_stream(stream: StreamLike | None) -> Stream:
    """Keep the result for as long as its handle is in use."""
    if isinstance(stream, Stream):
        return stream
    if stream is None:
        current = _foreign.torch_current_stream()
        if current is None:
            return DEFAULT_STREAM
        device, pointer = current
        return Stream.wrap(pointer) if pointer else _default_stream_of(device)
    if known := torch_streams.get(id(stream)):
        return known
    if isinstance(stream, int):
        raise TypeError(f"{stream} is not a stream; give a raw handle to gpuevent.Stream.wrap")
    wrapped = Stream.wrap(stream)
    if _foreign.is_torch_stream(stream):
        if len(torch_streams) >= _MAX_TORCH_STREAMS:
            torch_streams.clear()
        torch_streams[id(stream)] = wrapped
    return wrapped
