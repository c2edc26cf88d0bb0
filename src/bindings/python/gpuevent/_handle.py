"""The ownership of one library handle."""

from __future__ import annotations

from ctypes import Array, byref, c_void_p, cast
from typing import TYPE_CHECKING, Any, ClassVar

from . import _abi, _native
from ._errors import check

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from typing_extensions import Self


class Handle(_native.Handle):
    """Its base destroys the handle, without the GIL, when it is closed or collected."""

    _destroy: ClassVar[Any]
    """The library's function for that."""

    def _open(self, function: Callable[..., int], *arguments: object, owner: object = None) -> Self:
        """Takes the handle that `function` makes, and keeps `owner` alive for as long."""
        handle = c_void_p()
        check(function(*arguments, byref(handle)))
        return self._take(handle.value or 0, owner)

    def _take(self, handle: int, owner: object = None) -> Self:
        self._adopt(handle, cast(type(self)._destroy, c_void_p).value or 0, owner)
        return self

    @classmethod
    def _made_by(
        cls, function: Callable[..., int], *arguments: object, owner: object = None
    ) -> Self:
        return cls.__new__(cls)._open(function, *arguments, owner=owner)

    @property
    def closed(self) -> bool:
        return self._handle == _abi.INVALID_HANDLE

    def __enter__(self) -> Self:
        if self.closed:
            raise ValueError(f"operation on a closed {type(self).__name__}")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"cannot copy or pickle a gpuevent.{type(self).__name__}")

    def __repr__(self) -> str:
        state = "closed" if self.closed else hex(self._handle)
        return f"<gpuevent.{type(self).__name__} {state}>"


class SharedHandle(Handle):
    """A deep copy of an object that holds it, such as a model, shares it, as it would a logger."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def handle_of(value: object, kind: type[Handle]) -> int:
    if not isinstance(value, kind):
        raise TypeError(f"expected a gpuevent.{kind.__name__}, not {type(value).__name__}")
    return value._handle


def handle_array(values: Sequence[Handle]) -> Array[c_void_p]:
    return (c_void_p * len(values))(*(value._handle for value in values))
