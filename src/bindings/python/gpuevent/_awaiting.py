"""Waits for asyncio. All those of one loop share a notifier, which the loop itself reads."""

import asyncio
import itertools
import os
from weakref import WeakValueDictionary

from . import _notifier
from ._notifier import Attempt, Completion, Watch


class _LoopWaits:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._futures: dict[int, asyncio.Future[Completion]] = {}
        self._tags = itertools.count()
        self._notifier = _notifier.acquire()
        loop.add_reader(self._notifier.fd, self._deliver)

    def _deliver(self) -> None:
        for completion in self._notifier.drain():
            future = self._futures.get(completion.tag)
            if future is not None and not future.done():
                future.set_result(completion)

    async def wait(self, attempt: Attempt, watch: Watch, target: int) -> None:
        tag = next(self._tags)
        future = self._futures[tag] = self._loop.create_future()
        try:
            if self._notifier.watch(watch, target, tag):
                completion = await future
                if completion.status:
                    raise completion.error(attempt)
        finally:
            self._notifier.cancel(tag)
            del self._futures[tag]
            if not self._futures and _by_loop.get(id(self._loop)) is self:
                del _by_loop[id(self._loop)]
                self._loop.remove_reader(self._notifier.fd)
                _notifier.release(self._notifier)


# Weak, so that a loop abandoned in the middle of a wait is still collected.
_by_loop: WeakValueDictionary[int, _LoopWaits] = WeakValueDictionary()
os.register_at_fork(after_in_child=_by_loop.clear)


async def wait(attempt: Attempt, watch: Watch, target: int) -> None:
    loop = asyncio.get_running_loop()
    if attempt(0) == 0:
        return
    waits = _by_loop.get(id(loop))
    if waits is None:
        waits = _by_loop[id(loop)] = _LoopWaits(loop)
    await waits.wait(attempt, watch, target)
