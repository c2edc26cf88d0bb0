"""Waits that Ctrl-C ends. Python runs signal handlers on the main thread, and only between calls.

Repeating a short library wait would jump to each newer record of an event. So a longer wait puts
a watch on the current record, and sleeps on the notifier's descriptor.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence

from . import _abi, _notifier
from ._abi import Status
from ._errors import Error, check, last_error, make_error
from ._notifier import Attempt, Notifier, Watch
from ._values import timeout_ns

_BEFORE_WATCHING_NS = 100_000  # shorter work is not worth waking the notifier for
_UNINTERRUPTED_NS = 20_000_000  # the library's own wait returns sooner after the work ends
_SLEEP_NS = 100_000_000  # a signal that lands on another thread does not end the sleep


def _on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _ended(status: int) -> bool:
    if status == Status.TIMEOUT:
        return False
    check(status)
    return True


def wait(
    attempt: Attempt,
    watch: Watch,
    targets: Sequence[int],
    timeout: float | None,
    *,
    for_any: bool = False,
) -> int | None:
    """Returns the index of the target that ended it, or None if `attempt` did or all have."""
    limit = timeout_ns(timeout)
    if 0 <= limit <= _UNINTERRUPTED_NS or not _on_main_thread():
        check(attempt(limit))
        return None
    deadline = time.monotonic_ns() + (2**63 if limit == _abi.FOREVER else limit)
    if _ended(attempt(_BEFORE_WATCHING_NS)):
        return None
    notifier = _notifier.acquire()
    try:
        for index, target in enumerate(targets):
            notifier.watch(watch, target, index)
        if _ended(attempt(_left(deadline, _UNINTERRUPTED_NS))):
            return None
        while notifier.pending:
            index_done = _sleep(notifier, attempt, deadline)
            if for_any and index_done is not None:
                return index_done
            if notifier.pending and time.monotonic_ns() >= deadline:
                raise make_error(
                    Status.TIMEOUT, f"not done after {timeout:.3g} s; the work goes on"
                )
        return None
    finally:
        _notifier.release(notifier)


def _left(deadline: int, at_most: int) -> int:
    return max(0, min(deadline - time.monotonic_ns(), at_most))


def _sleep(notifier: Notifier, attempt: Attempt, deadline: int) -> int | None:
    """The lowest index that completed meanwhile, if any did."""
    completions = notifier.collect(_left(deadline, _SLEEP_NS))
    for completion in completions:
        if completion.status:
            raise completion.error(attempt)
    return min((completion.tag for completion in completions), default=None)


def call_aside(function: Callable[[], int], timeout: float = math.inf) -> None:
    """Makes a blocking call that has no watch. After Ctrl-C or the timeout, it runs on alone."""
    if timeout == math.inf and not _on_main_thread():
        check(function())
        return
    errors: list[Error] = []
    done = threading.Event()

    def run() -> None:
        if status := function():
            errors.append(last_error(status))
        done.set()

    try:
        threading.Thread(target=run, name="gpuevent", daemon=True).start()
    except RuntimeError:  # an exit handler may not start threads
        run()
    deadline = time.monotonic() + timeout
    while not done.wait(min(_SLEEP_NS / 1e9, deadline - time.monotonic())):
        if time.monotonic() >= deadline:
            raise make_error(
                Status.TIMEOUT, f"the driver gave no answer in {timeout} s; the work goes on"
            )
    if errors:
        raise errors[0]
