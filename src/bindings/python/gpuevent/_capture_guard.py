"""Keeps PyTorch and CuPy from beginning a capture while a bench holds or marks other streams.

The library touches none during a capture. But the driver cannot check for one and act in one
step, and a capture that began between the two would break.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ._errors import check
from ._foreign import imported
from ._patches import Patches, Undo, replace_all


class Guard:
    def __init__(self) -> None:
        self.turn = threading.RLock()  # without it, a busy bench would always be first at `calling`
        self.calling = threading.RLock()

    def call(self, function: Callable[..., int], *arguments: object) -> None:
        """No capture begins during this call of the library."""
        with self.turn:
            pass
        with self.calling:
            check(function(*arguments))


_guards: set[Guard] = set()
os.register_at_fork(after_in_child=_guards.clear)


def _begin_capture(original: Any, /, *arguments: Any, **options: Any) -> Any:
    with ExitStack() as held:
        for guard in sorted(_guards.copy(), key=id):  # one order, for captures on two threads
            held.enter_context(guard.turn)
            held.enter_context(guard.calling)
        return original(*arguments, **options)


def _apply() -> list[Undo]:
    owners = imported("torch.cuda", "CUDAGraph") + imported("cupy.cuda.stream", "_BaseStream")
    return replace_all(owners, dict.fromkeys(("capture_begin", "begin_capture"), _begin_capture))


_patches = Patches(_apply)


@contextmanager
def guarding() -> Iterator[Guard]:
    guard = Guard()
    with ExitStack() as undo:
        _guards.add(guard)
        undo.callback(_guards.discard, guard)
        undo.callback(_patches.hold(guard))
        yield guard
