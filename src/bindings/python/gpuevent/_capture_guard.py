"""Keeps PyTorch and CuPy from beginning a capture while a bench asks about other streams.

The library asks about none during a capture. But the driver cannot check for one and ask in one
step, and a capture that began between the two would break.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ._patches import Patches, Undo, framework_class, replace_all


class Guard:
    """A bench passes through `turn`, and then holds `asking` for one call of the library."""

    def __init__(self) -> None:
        self.turn = threading.RLock()  # without it, a busy bench would always be first at `asking`
        self.asking = threading.RLock()


_guards: set[Guard] = set()
os.register_at_fork(after_in_child=_guards.clear)


def _begin_capture(original: Any, /, *arguments: Any, **options: Any) -> Any:
    with ExitStack() as held:
        for guard in sorted(_guards.copy(), key=id):  # one order, for captures on two threads
            held.enter_context(guard.turn)
            held.enter_context(guard.asking)
        return original(*arguments, **options)


def _apply() -> list[Undo]:
    graph = framework_class("torch.cuda", "CUDAGraph")
    stream = framework_class("cupy.cuda.stream", "_BaseStream")
    return [
        *replace_all(graph, {"capture_begin": _begin_capture}),
        *replace_all(stream, {"begin_capture": _begin_capture}),
    ]


_patches = Patches(_apply)


@contextmanager
def guarding() -> Iterator[Guard]:
    guard = Guard()
    with ExitStack() as undo:
        _guards.add(guard)
        undo.callback(_guards.discard, guard)
        undo.callback(_patches.hold(guard))
        yield guard
