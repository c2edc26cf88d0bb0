"""Kernel times from PyTorch's profiler, each after the cache has been flushed by writing."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch

RUNS = 60
FLUSH_BYTES = 256 << 20  # what Triton's do_bench writes

Operation = Callable[[], object]


def profiled_us(operations: Sequence[Operation]) -> list[float]:
    """Each one's median time from its first kernel's start to its last one's end, in turns."""
    cache = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for operation in list(operations) * RUNS:
            cache.fill_(0)
            operation()
        torch.cuda.synchronize()
    on_gpu = [e for e in profiler.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    runs: list[list[Any]] = []
    for event in sorted(on_gpu, key=lambda e: e.time_range.start):
        if "FillFunctor" in event.name:  # the flush
            runs.append([])
        elif runs:
            runs[-1].append(event.time_range)
    spans = [run[-1].end - run[0].start for run in runs if run]
    # The profiler can miss a few kernels, and then there is no telling whose turn a run was.
    count = len(operations)
    if len(spans) < (RUNS * count if count > 1 else RUNS // 2):
        raise RuntimeError(f"the profiler saw {len(spans)} runs in { {e.name for e in on_gpu} }")
    return [float(statistics.median(spans[index::count])) for index in range(count)]
