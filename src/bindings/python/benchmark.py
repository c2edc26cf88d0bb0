#!/usr/bin/env python3
"""Compares gpuevent with PyTorch's events and Triton's do_bench on a real GPU.

Prints Markdown. Exits 1 if a target is missed, and 77 without a GPU, PyTorch or Triton.
"""

import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import gpuevent

try:
    import torch
    import triton.testing
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

CALLS = 400  # between synchronizations: fewer than fill the driver's queue
ROUNDS = 101
PROFILED_RUNS = 60
FLUSH_BYTES = 256 << 20  # what do_bench writes

Operation = Callable[[], object]

# Name, statement, and whether we must be faster. `Event` is ours, then PyTorch's.
CALL_ROWS = [
    ("record, timed", "timed.record(stream)", True),
    ("record, untimed", "untimed.record(stream)", True),
    ("record on the current stream, timed", "timed.record()", True),
    ("create + record, timed", "Event(enable_timing=True).record(stream)", True),
    ("create + record, untimed", "Event(enable_timing=False).record(stream)", True),
    ("query, complete", "done.query()", False),
    ("query, pending", "pending.query()", False),
    ("elapsed", "done.elapsed_time(done)", False),
]


def verdict(met: bool) -> str:
    return "ok" if met else "MISS"


def names_for(kind: Any, stream: Any) -> dict[str, Any]:
    names = {name: kind(enable_timing=True) for name in ("timed", "done", "pending")}
    names["done"].record(stream)
    return {**names, "untimed": kind(enable_timing=False), "Event": kind, "stream": stream}


def call_ns(statement: str, names: dict[str, Any]) -> float:
    torch.cuda.synchronize()
    asks_pending = statement.startswith("pending")
    if asks_pending:
        gpuevent.Stream.wrap(names["stream"]).delay(0.005)
        names["pending"].record(names["stream"])
    seconds = timeit.timeit(statement, globals=names, number=CALLS)
    if asks_pending and names["pending"].query():
        return call_ns(statement, names)  # the thread was held up, so not all were pending
    return seconds / CALLS * 1e9


def compare_calls() -> bool:
    """Both sides get the same PyTorch stream, and take turns."""
    stream = torch.cuda.Stream()
    sides = [names_for(kind, stream) for kind in (gpuevent.Event, torch.cuda.Event)]
    print("| Call | gpuevent, ns | torch.cuda.Event, ns | Ratio | Target: faster |")
    print("|---|---|---|---|---|")
    all_met = True
    with torch.cuda.stream(stream):
        for name, statement, has_target in CALL_ROWS:
            rounds = [[call_ns(statement, side) for side in sides] for _ in range(ROUNDS)]
            ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
            result = verdict(ours < theirs) if has_target else "(none)"
            all_met &= ours < theirs or not has_target
            print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} | {result} |")
    return all_met


def operations() -> dict[str, Operation]:
    def random(*shape: int, dtype: Any = torch.float32) -> Any:
        return torch.randn(*shape, device="cuda", dtype=dtype)

    def add(count: int) -> Operation:
        a, b, out = (random(count) for _ in range(3))
        return lambda: torch.add(a, b, out=out)

    def product(size: int) -> Operation:
        a, b, out = (random(size, size, dtype=torch.float16) for _ in range(3))
        return lambda: torch.mm(a, b, out=out)

    rows = random(1024, 1024)
    return {
        "add, 4 KiB": add(1 << 10),
        "add, 1 MiB": add(1 << 18),
        "add, 8 MiB": add(1 << 21),
        "gelu, 1024 x 1024": lambda: torch.nn.functional.gelu(rows),
        "softmax, 1024 x 1024": lambda: torch.softmax(rows, dim=1),
        "layer norm, 1024 x 1024": lambda: torch.nn.functional.layer_norm(rows, (1024,)),
        "row sums, 1024 x 1024": lambda: rows.sum(dim=1),
        "fp16 product, 256": product(256),
        "fp16 product, 1024": product(1024),
        "fp16 product, 2048": product(2048),
    }


def profiled_us(operation: Operation, cache: Any) -> float:
    """The median time from the start of its first kernel to the end of its last."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(PROFILED_RUNS):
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
    if len(spans) < PROFILED_RUNS // 2:
        raise RuntimeError(f"the profiler saw {len(spans)} runs in { {e.name for e in on_gpu} }")
    return float(statistics.median(spans))


def compare_benches() -> bool:
    """All three flush by writing. The profiler comes last: once attached, it slows launches."""
    work = operations()
    measured = {}
    for name, operation in work.items():
        operation()
        torch.cuda.synchronize()
        theirs_us = triton.testing.do_bench(operation, return_mode="median") * 1000
        measured[name] = (gpuevent.bench(operation, flush="write"), theirs_us)
    cache = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
    print("| Operation | Profiler, us | gpuevent.bench error | do_bench error | Our warnings |")
    print("|---|---|---|---|---|")
    errors = []
    for name, (result, theirs_us) in measured.items():
        truth = profiled_us(work[name], cache)
        ours, theirs = result.median_ms * 1000 - truth, theirs_us - truth
        errors.append((abs(ours), abs(theirs)))
        print(
            f"| {name} | {truth:.2f} | {ours:+.2f} | {theirs:+.2f} | {' '.join(result.warnings)} |"
        )
    ours, theirs = (statistics.median(column) for column in zip(*errors, strict=True))
    met = bool(ours <= theirs / 10)
    print(f"| median absolute error | | {ours:.2f} | {theirs:.2f} | |")
    print(f"\nRatio of the errors: {ours / theirs:.3f}; target: at most 0.1; {verdict(met)}")
    return met


def main() -> int:
    if not torch.cuda.is_available():
        print("skipped: PyTorch finds no GPU")
        return 77
    print(
        f"{torch.cuda.get_device_name()}, Python {sys.version.split()[0]}, "
        f"PyTorch {torch.__version__}, Triton {triton.__version__}\n"
    )
    calls_met = compare_calls()
    print(flush=True)
    return 0 if compare_benches() and calls_met else 1


if __name__ == "__main__":
    sys.exit(main())
