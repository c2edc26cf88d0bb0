"""Changes to PyTorch and CuPy, which last only while something needs them."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Undo = Callable[[], object]


def replace(owner: object, name: str, method: Callable[..., Any]) -> Undo:
    """Calls of the owner's function go to `method`, which gets the original as first argument."""
    original, is_inherited = getattr(owner, name), name not in vars(owner)
    is_undone = False

    @functools.wraps(original)
    def replacement(*arguments: Any, **options: Any) -> Any:
        if is_undone:
            return original(*arguments, **options)
        return method(original, *arguments, **options)

    def undo() -> None:
        nonlocal is_undone
        is_undone = True
        if getattr(owner, name) is not replacement:  # something else has since wrapped it
            return
        if is_inherited:
            delattr(owner, name)
        else:
            setattr(owner, name, original)

    setattr(owner, name, replacement)
    return undo


def replace_all(owners: Iterable[object], methods: Mapping[str, Callable[..., Any]]) -> list[Undo]:
    """As `replace`, for the methods that each owner has in this version."""
    return [
        replace(owner, name, method)
        for owner in owners
        for name, method in methods.items()
        if hasattr(owner, name)
    ]


class Patches:
    """Made by `apply` for the first holder, and undone after the last."""

    def __init__(self, apply: Callable[[], list[Undo]]) -> None:
        self._apply = apply
        self._undo: list[Undo] = []
        self._holders = 0
        self._lock = threading.RLock()  # the garbage collector may release a hold at any point

    def hold(self, holder: object) -> Undo:
        """The hold lasts until the result is called, or the holder is collected."""
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._undo = self._apply()
        return weakref.finalize(holder, self._release)

    def _release(self) -> None:
        with self._lock:
            self._holders -= 1
            while self._holders == 0 and self._undo:
                self._undo.pop()()
