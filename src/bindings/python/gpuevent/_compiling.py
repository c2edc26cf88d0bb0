"""Keeps zones and timers out of the way of torch.compile.

The compiler fuses and reorders operations across any point that we could mark, so there is nothing
true to time inside compiled code. Breaking its graph to find out would slow the program.
"""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def when_compiled(substitute: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Makes the compiler trace `substitute` wherever the decorated function is called."""

    def decorate(function: _Function) -> _Function:
        # PyTorch's public ways need it imported, and cost each eager call more than a zone's check.
        function._torchdynamo_inline = substitute  # type: ignore[attr-defined]
        return function

    return decorate
