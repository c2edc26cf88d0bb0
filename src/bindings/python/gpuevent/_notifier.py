"""The library's notifier: completions through a descriptor. Each has one user at a time."""

import os
import select
from collections.abc import Callable
from ctypes import byref, c_int32, c_size_t
from typing import NamedTuple

from . import _abi
from ._abi import Status
from ._errors import Error, check, last_error, make_error
from ._handle import Handle
from ._library import lib

_BATCH = 256
_MAX_IDLE = 4

Watch = Callable[[int, int, int], int]
"""evt_notifier_watch or evt_notifier_watch_stream."""

Attempt = Callable[[int], int]
"""The library's own wait: takes a timeout in nanoseconds and returns a status."""


class Completion(NamedTuple):
    tag: int
    status: int
    driver_error: int

    def error(self, attempt: Attempt) -> Error:
        # A completion has no message, but asking again usually fails in the same way.
        if attempt(0) == self.status:
            return last_error(self.status)
        name = next((known.name for known in Status if known == self.status), self.status)
        return make_error(self.status, f"the wait ended with status {name}", self.driver_error)


class Notifier(Handle):
    _destroy = lib.evt_notifier_destroy

    def __init__(self) -> None:
        self._open(lib.evt_notifier_create)
        fd = c_int32()
        check(lib.evt_notifier_fd(self._handle, byref(fd)))
        self.fd = fd.value
        self.pending: set[int] = set()
        self._batch = (_abi.Completion * _BATCH)()

    def watch(self, function: Watch, target: int, tag: int) -> bool:
        """False if the target is an event that was never recorded."""
        self.pending.add(tag)  # first, so that no interrupt can leave a watch untracked
        status = function(self._handle, target, tag)
        if status:
            self.pending.discard(tag)
            if status != Status.NOT_RECORDED:
                raise last_error(status)
        return not status

    def cancel(self, tag: int) -> None:
        if tag in self.pending:
            lib.evt_notifier_cancel(self._handle, tag)
            self.pending.discard(tag)

    def drain(self) -> list[Completion]:
        taken: list[Completion] = []
        count = c_size_t(_BATCH)
        while count.value == _BATCH:
            check(lib.evt_notifier_drain(self._handle, self._batch, _BATCH, byref(count)))
            taken += (
                Completion(c.tag, c.status, c.driver_error) for c in self._batch[: count.value]
            )
        self.pending.difference_update(completion.tag for completion in taken)
        return taken

    def collect(self, timeout_ns: int) -> list[Completion]:
        poller = select.poll()
        poller.register(self.fd, select.POLLIN)
        poller.poll(timeout_ns / 1e6)
        return self.drain()


# Kept between waits, since the library's thread ends with its last notifier.
_idle: list[Notifier] = []
os.register_at_fork(after_in_child=_idle.clear)


def acquire() -> Notifier:
    try:
        return _idle.pop()
    except IndexError:
        return Notifier()


def release(notifier: Notifier) -> None:
    """Ends its watches, and keeps it for another wait."""
    for tag in list(notifier.pending):
        notifier.cancel(tag)
    notifier.drain()
    if len(_idle) < _MAX_IDLE:
        _idle.append(notifier)
    else:
        notifier.close()
