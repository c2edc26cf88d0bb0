"""Equality of handles that stand for the same stream or context."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ._errors import Error
from ._handle import SharedHandle

if TYPE_CHECKING:
    from collections.abc import Hashable

    from typing_extensions import Self


class Identified(SharedHandle):
    def _identity(self) -> Hashable:
        """The same for all handles to one object. It may raise `Error` if there is no telling."""
        raise NotImplementedError

    def _is_same(self, other: Self) -> bool:
        """Tells apart objects that have the same identity."""
        return True

    @cached_property
    def _hash(self) -> int:
        """Kept, so that the object can still be found in a dictionary once it is closed."""
        try:
            return hash(self._identity())
        except Error:
            return id(self)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identified) or type(other)._destroy is not type(self)._destroy:
            return NotImplemented
        if self is other or (self._handle == other._handle and not self.closed):
            return True
        try:
            return self._identity() == other._identity() and self._is_same(other)
        except Error:  # closed, or on a backend that has no native objects
            return False
