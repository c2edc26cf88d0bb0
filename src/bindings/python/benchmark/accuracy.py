"""The errors of gpuevent.bench and of Triton's do_bench, with the profiler as the truth."""

import statistics
from typing import Any

import torch
import triton.testing
from profiling import Operation, profiled_us
from report import table, verdict

import gpuevent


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


def measure() -> dict[str, tuple[Operation, gpuevent.BenchResult, float]]:
    """Both flush by writing."""
    measured = {}
    for name, operation in operations().items():
        operation()
        torch.cuda.synchronize()
        theirs_us = triton.testing.do_bench(operation, return_mode="median") * 1000
        measured[name] = (operation, gpuevent.bench(operation, flush="write"), theirs_us)
    return measured


def run() -> bool:
    measured = measure()
    row = table(
        "Operation", "Profiler, us", "gpuevent.bench error", "do_bench error", "Our warnings"
    )
    errors = []
    for name, (operation, result, theirs_us) in measured.items():
        (truth,) = profiled_us([operation])
        ours, theirs = result.median_ms * 1000 - truth, theirs_us - truth
        errors.append((abs(ours), abs(theirs)))
        row(name, f"{truth:.2f}", f"{ours:+.2f}", f"{theirs:+.2f}", " ".join(result.warnings))
    ours, theirs = (statistics.median(column) for column in zip(*errors, strict=True))
    met = bool(ours <= theirs / 10)
    row("median absolute error", "", f"{ours:.2f}", f"{theirs:.2f}", "")
    print(f"\nRatio of the errors: {ours / theirs:.3f}; target: at most 0.1; {verdict(met)}")
    return met
