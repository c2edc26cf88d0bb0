"""What an event's calls cost, beside PyTorch's and CuPy's. All three take turns."""

import statistics
import timeit
from typing import Any, NamedTuple

import cupy
import torch
from report import table, verdict

import gpuevent

CALLS = 400  # between synchronizations: fewer than fill the driver's queue
ROUNDS = 101


class Row(NamedTuple):
    name: str
    statement: str
    """Ours, and PyTorch's."""
    in_cupy: str
    share: float | None = None
    """The most that we may take of PyTorch's time. Without one, we must beat both."""


ROWS = [
    Row("query, complete", "done.query()", "done.done", 0.3),
    Row("create + destroy", "Event(enable_timing=True)", "Event()", 0.3),
    Row("record on the current stream", "timed.record()", "timed.record()", 0.3),
    Row("query, pending", "pending.query()", "pending.done"),
    Row("elapsed", "done.elapsed_time(done)", "get_elapsed_time(done, done)"),
    Row("record on a given stream, timed", "timed.record(stream)", "timed.record(stream)"),
    Row("record on a given stream, untimed", "untimed.record(stream)", "untimed.record(stream)"),
    Row(
        "create + record + destroy",
        "Event(enable_timing=True).record(stream)",
        "Event().record(stream)",
    ),
]


def names_for(kind: Any, stream: Any) -> dict[str, Any]:
    def make(timed: bool) -> Any:
        return (
            kind(disable_timing=not timed) if kind is cupy.cuda.Event else kind(enable_timing=timed)
        )

    names = {name: make(name != "untimed") for name in ("timed", "untimed", "done", "pending")}
    names["done"].record(stream)
    return {
        **names,
        "Event": kind,
        "stream": stream,
        "get_elapsed_time": cupy.cuda.get_elapsed_time,
    }


def call_ns(statement: str, names: dict[str, Any]) -> float | None:
    """None if the thread was held up, so that a pending event completed."""
    torch.cuda.synchronize()
    asks_pending = statement.startswith("pending")
    if asks_pending:
        gpuevent.Stream.wrap(names["stream"]).delay(0.002)
        names["pending"].record(names["stream"])
    seconds = timeit.timeit(statement, globals=names, number=CALLS)
    return None if asks_pending and eval(statement, names) else seconds / CALLS * 1e9


def run() -> bool:
    """Against each library, ours is given that library's own stream object."""
    of_torch, of_cupy = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
    sides = [
        names_for(gpuevent.Event, of_torch),
        names_for(torch.cuda.Event, of_torch),
        names_for(gpuevent.Event, of_cupy),
        names_for(cupy.cuda.Event, of_cupy),
    ]
    print_row = table(
        "Call", "ours, ns", "PyTorch", "Ratio", "ours, ns", "CuPy", "Ratio", "Target", ""
    )
    all_met = True

    def one_round(row: Row) -> list[float | None]:
        with torch.cuda.stream(of_torch):
            times = [call_ns(row.statement, side) for side in sides[:2]]
        with of_cupy:
            return [*times, call_ns(row.statement, sides[2]), call_ns(row.in_cupy, sides[3])]

    for row in ROWS:
        columns = zip(*(one_round(row) for _ in range(ROUNDS)), strict=True)
        ns = [statistics.median(filter(None, column)) for column in columns]
        ratios = ns[0] / ns[1], ns[2] / ns[3]
        met = ratios[0] <= row.share if row.share else max(ratios) < 1
        all_met &= met
        cells = [
            f"{ns[0]:.0f}",
            f"{ns[1]:.0f}",
            f"{ratios[0]:.2f}",
            f"{ns[2]:.0f}",
            f"{ns[3]:.0f}",
            f"{ratios[1]:.2f}",
        ]
        target = f"{row.share} of PyTorch" if row.share else "faster than both"
        print_row(row.name, *cells, target, verdict(met))
    return all_met
