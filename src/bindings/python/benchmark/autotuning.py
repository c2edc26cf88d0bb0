"""Triton's autotuner with gpuevent.do_bench and with its own. Compiling is in neither time."""

import statistics
import time
from functools import partial
from typing import Any

import torch
import triton
from product import CONFIGS, grid, product
from profiling import profiled_us
from report import table, verdict

import gpuevent

SIZES = (1024, 2048, 4096)
OUR_RUNS = 3
LEAST_GAIN, MOST_LOSS = 6, 0.01


def tune(arguments: tuple[Any, ...], do_bench: Any) -> tuple[float, int]:
    """The seconds that it took, and the index of its pick."""
    tuned = triton.autotune(CONFIGS, ["size"], do_bench=do_bench)(product)
    torch.cuda.synchronize()
    before = time.perf_counter()
    tuned[grid](*arguments)
    torch.cuda.synchronize()
    return time.perf_counter() - before, CONFIGS.index(tuned.best_config)


def run() -> bool:
    results = []
    for size in SIZES:
        a, b, out = (torch.randn(size, size, device="cuda", dtype=torch.float16) for _ in range(3))
        arguments = a, b, out, size
        launches = [partial(product[grid], *arguments, **c.all_kwargs()) for c in CONFIGS]
        for launch in launches:
            launch()
        torch.testing.assert_close(out, a @ b, atol=0.1, rtol=0.01)
        ours = [tune(arguments, gpuevent.do_bench) for _ in range(OUR_RUNS)]
        results.append((size, launches, ours, tune(arguments, None)))

    print_row = table(
        "fp16 product",
        "Best, us",
        "Default, s",
        "Ours, s",
        "Gain; at least 6",
        "Default's pick",
        "Our picks; within 1%",
        "",
    )
    all_met = True
    for size, launches, ours, (their_seconds, their_pick) in results:
        truth = profiled_us(launches)
        losses = [truth[pick] / min(truth) - 1 for _, pick in ours]
        seconds = statistics.median(seconds for seconds, _ in ours)
        met = their_seconds / seconds >= LEAST_GAIN and max(losses) <= MOST_LOSS
        all_met &= met
        print_row(
            size,
            f"{min(truth):.1f}",
            f"{their_seconds:.2f}",
            f"{seconds:.2f}",
            f"{their_seconds / seconds:.1f}",
            f"{truth[their_pick] / min(truth) - 1:+.1%}",
            " ".join(f"{loss:+.1%}" for loss in losses),
            verdict(met),
        )
    return all_met
