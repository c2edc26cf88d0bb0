"""Events, and waits for several of them."""

from __future__ import annotations

from contextlib import ExitStack
from ctypes import (
    Array,
    byref,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
    create_string_buffer,
)
from typing import TYPE_CHECKING, Any

from . import _abi, _blocking, _foreign
from ._abi import Status
from ._context import Context, context_handle
from ._errors import check, last_error
from ._handle import Handle, as_argument, handle_array, wrong_type
from ._library import hot, lib
from ._stream import DEFAULT_STREAM, Stream, StreamLike, as_stream, torch_streams
from ._values import address, native_of

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterable

    from typing_extensions import Self

# The hot calls have no argtypes, whose conversions cost more than the library's own work. So
# every handle that they are given must be a c_void_p, an `_argument` or None, never an int.
_create = hot("evt_create")
_record = hot("evt_record")
_record_with_flags = hot("evt_record_with_flags")
_query = hot("evt_query")
_elapsed = hot("evt_elapsed_ms")
_known_stream = torch_streams.get
_StateCell = c_int32 * 1

# A PyTorch stream, the arguments that record an event on it, and the wrapper that they name.
_Route = tuple[object, tuple[object, ...], Stream | None]
_NO_ROUTE: _Route = (object(), (), None)


def _unless_unrecorded(status: int) -> int:
    return 0 if status == Status.NOT_RECORDED else status


class Event(Handle):
    """A point in a stream's work. `await event` waits for it.

    As in PyTorch and CuPy, an event that was never recorded has nothing to wait for. A wait spins
    briefly and then naps; with `blocking` it never spins, and with `spin` it does not nap.
    """

    _destroy = hot("evt_destroy")
    _has_context = False
    _route: _Route  # that of the last record on a PyTorch stream
    _state: Array[c_int32] | None

    def __init__(
        self,
        *,
        enable_timing: bool = True,
        blocking: bool = False,
        interprocess: bool = False,
        spin: bool = False,
        context: Context | None = None,
    ) -> None:
        flags = 0 if enable_timing else _abi.DISABLE_TIMING
        if blocking:
            flags |= _abi.BLOCKING_SYNC
        if interprocess:
            flags |= _abi.INTERPROCESS
        if spin:
            flags |= _abi.SPIN_SYNC
        parent = None
        if context is not None:
            parent = context_handle(context)
            self._has_context = True
        self._handle = handle = c_void_p()
        if status := _create(parent, flags, byref(handle)):
            raise last_error(status)
        self._argument = as_argument(handle.value)
        self._route = _NO_ROUTE
        self._state = None

    def _open(self, function: Callable[..., int], *arguments: object) -> Self:
        self._route = _NO_ROUTE
        self._state = None
        return super()._open(function, *arguments)

    def __del__(self) -> None:
        try:
            self._destroy(self._argument)
        except AttributeError:  # __init__ did not finish
            super().__del__()

    @classmethod
    def wrap(
        cls, native: Any, *, enable_timing: bool = True, context: Context | None = None
    ) -> Self:
        """Borrows a PyTorch or CuPy event and keeps it alive. `enable_timing` says how it was made.

        An int is a CUevent, or with an OpenCL context a cl_event. It must outlive the result.
        """
        pointer = address(native) if isinstance(native, int) else _foreign.event_pointer(native)
        parent = context or _foreign.torch_context(native)
        flags = 0 if enable_timing else _abi.DISABLE_TIMING
        event = cls._made_by(lib.evt_wrap, context_handle(parent), pointer, flags)
        event._owner = native
        event._has_context = context is not None
        return event

    @classmethod
    def from_ipc_handle(cls, handle: bytes, *, context: Context | None = None) -> Self:
        """Opens the event of another process's `ipc_handle()`, ours or PyTorch's."""
        data = bytes(memoryview(handle))
        if len(data) != _abi.IPC_HANDLE_SIZE:
            raise ValueError(f"an IPC handle has {_abi.IPC_HANDLE_SIZE} bytes, not {len(data)}")
        event = cls._made_by(lib.evt_ipc_open, context_handle(context), data)
        event._has_context = context is not None
        return event

    def ipc_handle(self) -> bytes:
        """Needs `interprocess=True`. Keep the event for as long as other processes use it."""
        data = create_string_buffer(_abi.IPC_HANDLE_SIZE)
        check(lib.evt_ipc_export(self._handle, data))
        return data.raw

    @property
    def native(self) -> int:
        """The CUevent, lent until this event is closed; or the current record's cl_event."""
        return native_of(lib.evt_native, self._handle)

    def record(self, stream: StreamLike | Context | None = None, external: bool = False) -> Self:
        """Marks the work queued so far on the stream, or on every stream of a `Context`.

        With no stream: the default one of the event's context if it was given one, else PyTorch's
        current stream, else the default stream. In a graph capture, `external` makes a node that
        records the real event at each replay.
        """
        # `external` is not keyword-only because that would put every call on a slower path.
        last_stream, arguments, target = self._route
        if stream is not last_stream:
            if type(stream) is Stream:
                arguments = (self._argument, stream._argument)
            elif (target := _known_stream(id(stream))) is not None:
                arguments = (self._argument, target._argument)
                self._route = (stream, arguments, target)
            elif isinstance(stream, Context):
                return self._record_context(stream, external)
            else:
                own_default = stream is None and self._has_context
                target = DEFAULT_STREAM if own_default else as_stream(stream)
                arguments = (self._argument, target._argument)
        if external:
            check(_record_with_flags(*arguments, _abi.EXTERNAL))
        elif status := _record(*arguments):
            raise last_error(status)
        return self

    def _record_context(self, context: Context, external: bool) -> Self:
        if external:
            raise ValueError("an external record needs a stream, not a context")
        # The library refuses to break a capture, but sees only those of streams with a handle.
        with ExitStack() as visible:
            for pointer in _foreign.current_streams() if context._on_cuda else ():
                visible.enter_context(Stream.wrap(pointer))
            check(lib.evt_record_context(self._handle, context._handle))
        return self

    def wait(self, stream: StreamLike | None = None, *, external: bool = False) -> None:
        """Later work on the stream runs after the event. The host does not wait.

        In a graph capture, `external` makes a node that waits for the real event at each replay.
        """
        target = as_stream(stream)
        flags = _abi.IF_RECORDED | (_abi.EXTERNAL if external else 0)
        check(lib.evt_stream_wait_event(target._handle, self._handle, flags))

    def query(self) -> bool:
        """False while recorded work is unfinished."""
        # Threads may share the cell: the call keeps the GIL, so it always holds a fresh answer.
        state = self._state
        if state is None:
            state = self._state = _StateCell()
        if status := _query(self._argument, state):
            raise last_error(status)
        pending: int = state[0]
        return pending != _abi.STATE_PENDING

    @property
    def recorded(self) -> bool:
        """Whether it was ever recorded. Always true for an event that others can record."""
        state = c_int32()
        check(lib.evt_query(self._handle, byref(state)))
        return state.value != _abi.STATE_UNRECORDED

    def synchronize(self, timeout: float | None = None) -> None:
        """Blocks until its current record is done, or raises TimeoutError after `timeout` s."""
        _blocking.wait(self._attempt, lib.evt_notifier_watch, (self._handle,), timeout)

    def __await__(self) -> Generator[Any, None, None]:
        from . import _awaiting  # noqa: PLC0415 - asyncio is slow to import

        return _awaiting.wait(self._attempt, lib.evt_notifier_watch, self._handle).__await__()

    def _attempt(self, timeout_ns: int) -> int:
        return _unless_unrecorded(lib.evt_synchronize_for(self._handle, timeout_ns))

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds from this event to the other. Both must be complete: it never waits."""
        if not isinstance(end_event, Event):
            raise wrong_type(end_event, Event)
        ms = c_double()
        if status := _elapsed(self._argument, end_event._argument, byref(ms)):
            raise last_error(status)
        return ms.value

    def timestamp_ns(self) -> int:
        """When it completed, on the clock of `time.monotonic_ns`."""
        ns = c_int64()
        check(lib.evt_timestamp_ns(self._handle, byref(ns)))
        return ns.value


def synchronize_any(events: Iterable[Event], timeout: float | None = None) -> int:
    """Blocks until one of the recorded events is complete, and returns its index."""
    kept = list(events)
    handles, index = handle_array(kept, Event), c_size_t()
    watched = _blocking.wait(
        lambda ns: lib.evt_synchronize_any(handles, len(kept), ns, byref(index)),
        lib.evt_notifier_watch,
        [event._handle for event in kept],
        timeout,
        for_any=True,
    )
    return index.value if watched is None else watched


def synchronize_all(events: Iterable[Event], timeout: float | None = None) -> None:
    """Blocks until all are complete, or raises TimeoutError after `timeout` seconds."""
    kept = list(events)
    handles = handle_array(kept, Event)
    _blocking.wait(
        lambda ns: _unless_unrecorded(lib.evt_synchronize_all(handles, len(kept), ns)),
        lib.evt_notifier_watch,
        [event._handle for event in kept],
        timeout,
    )
