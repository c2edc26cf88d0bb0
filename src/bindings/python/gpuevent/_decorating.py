"""Puts a zone around each run of a function, of any of Python's four kinds."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, aclosing
from typing import Any

_NewZone = Callable[[], AbstractContextManager[None]]


def decorate(function: Callable[..., Any], new_zone: _NewZone) -> Callable[..., Any]:
    """Calling a coroutine or a generator function runs none of it, so the zone covers its run."""

    def call(*arguments: Any, **options: Any) -> Any:
        with new_zone():
            return function(*arguments, **options)

    async def call_coroutine(*arguments: Any, **options: Any) -> Any:
        with new_zone():
            return await function(*arguments, **options)

    def call_generator(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
        with new_zone():
            return (yield from function(*arguments, **options))

    async def call_async_generator(*arguments: Any, **options: Any) -> AsyncGenerator[Any, Any]:
        with new_zone():
            async with aclosing(function(*arguments, **options)) as inner:
                step = inner.asend(None)  # there is no `yield from` here, so this spells it out
                while True:
                    try:
                        item = await step
                    except StopAsyncIteration:
                        return
                    try:
                        step = inner.asend((yield item))
                    except GeneratorExit:
                        raise
                    except BaseException as error:
                        step = inner.athrow(error)

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = call_generator
    elif inspect.isasyncgenfunction(function):
        wrapper = call_async_generator
    return functools.wraps(function)(wrapper)
