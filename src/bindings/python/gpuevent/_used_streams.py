"""Tells a bench which streams its work uses, as PyTorch and CuPy switch between them.

So it also finds work on those that have no handle: CuPy's, and PyTorch's from outside its pool.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int32, c_void_p
from functools import partial
from typing import Any

from . import _foreign
from ._errors import check
from ._library import lib
from ._patches import Patches, Undo, replace_all


class _Run(threading.local):
    bench: int | None = None  # while this thread queues a run that is inspected


_run = _Run()


def _inspect_current(bench: int, framework: str) -> None:
    if (pointer := _foreign.current_stream_of(framework)) is None:
        return
    handle = c_void_p()
    try:
        check(lib.evt_stream_wrap(None, pointer, byref(handle)))
        check(lib.evt_bench_inspect_stream(bench, handle, byref(c_int32())))
    finally:
        lib.evt_stream_destroy(handle)


def _switch(framework: str, original: Any, /, *arguments: Any, **options: Any) -> Any:
    if (bench := _run.bench) is None:
        return original(*arguments, **options)
    _inspect_current(bench, framework)
    result = original(*arguments, **options)
    _inspect_current(bench, framework)
    return result


def _apply() -> list[Undo]:
    torch, cupy = partial(_switch, "torch"), partial(_switch, "cupy.cuda")
    setters, block = ("_cuda_setStream", "_accelerator_setStream"), ("__enter__", "__exit__")
    cupys_stream = _foreign.imported("cupy.cuda.stream", "_BaseStream")
    return [
        *replace_all(_foreign.imported("torch", "_C"), dict.fromkeys(setters, torch)),
        *replace_all(_foreign.imported("torch.cuda", "Stream"), dict.fromkeys(block, torch)),
        *replace_all(cupys_stream, dict.fromkeys((*block, "use"), cupy)),
    ]


_patches = Patches(_apply)


@contextmanager
def following(bench: int) -> Iterator[None]:
    """For one run that is inspected."""
    with ExitStack() as undo:
        undo.callback(_patches.hold(undo))
        undo.callback(setattr, _run, "bench", _run.bench)
        _run.bench = bench
        yield
