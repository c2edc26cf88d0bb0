"""The ownership of one library handle."""

from __future__ import annotations

from ctypes import Array, byref, c_void_p
from typing import TYPE_CHECKING, ClassVar, NoReturn

from . import _abi
from ._errors import check

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from typing_extensions import Self

# The library refuses this handle, so no call has to test for a closed object itself.
_CLOSED = c_void_p(_abi.INVALID_HANDLE)

as_argument = c_void_p.from_param


class Handle:
    # On the class, because a module's globals may be gone when __del__ runs at exit.
    _destroy: ClassVar[Callable[[c_void_p], int]]
    _handle = _CLOSED
    # The same, converted in advance: ctypes would otherwise do that at each hot call. It has no
    # default, because the interpreter is slower to read an attribute that the class has too.
    _argument: object
    _owner: object = None  # keeps a borrowed native object alive

    def _open(self, function: Callable[..., int], *arguments: object) -> Self:
        handle = c_void_p(_abi.INVALID_HANDLE)
        self._handle = handle
        check(function(*arguments, byref(handle)))
        self._argument = as_argument(handle.value)
        return self

    @classmethod
    def _made_by(cls, function: Callable[..., int], *arguments: object) -> Self:
        return cls.__new__(cls)._open(function, *arguments)

    @property
    def closed(self) -> bool:
        return self._handle.value == _abi.INVALID_HANDLE

    def close(self) -> None:
        """Releases it without waiting for the GPU. Any later use raises ValueError."""
        handle, self._handle = self._handle, _CLOSED
        self._argument = _CLOSED
        type(self)._destroy(handle)
        self._owner = None

    def __del__(self) -> None:
        type(self)._destroy(self._handle)

    def __enter__(self) -> Self:
        if self.closed:
            raise ValueError(f"operation on a closed {type(self).__name__}")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot copy or pickle a gpuevent.{type(self).__name__}")

    def __repr__(self) -> str:
        state = "closed" if self.closed else hex(self._handle.value or 0)
        return f"<gpuevent.{type(self).__name__} {state}>"


def wrong_type(value: object, kind: type[Handle]) -> TypeError:
    return TypeError(f"expected a gpuevent.{kind.__name__}, not {type(value).__name__}")


def handle_of(value: object, kind: type[Handle]) -> c_void_p:
    if not isinstance(value, kind):
        raise wrong_type(value, kind)
    return value._handle


def handle_array(values: Sequence[Handle], kind: type[Handle]) -> Array[c_void_p]:
    return (c_void_p * len(values))(*(handle_of(value, kind) for value in values))
