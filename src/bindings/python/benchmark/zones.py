"""What a zone costs the host from Python, beside the same zone from C."""

import ctypes
import gc
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from report import table, verdict

import gpuevent
from gpuevent._errors import check
from gpuevent._library import lib

HERE = Path(__file__).resolve().parent
ZONES = 250  # between synchronizations: fewer than fill the driver's queue
ROUNDS = 101
READS = 11


def zones_from_c(trace: gpuevent.Trace, stream: gpuevent.Stream) -> Callable[[], float]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["-O2", "-shared", "-fPIC", f"-I{HERE.parents[3] / 'include'}"]
        subprocess.run(["cc", *options, HERE / "zones.c", "-o", f"{folder}/zones.so"], check=True)
        make_zones = ctypes.CDLL(f"{folder}/zones.so").make_zones
    make_zones.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int]
    given = lib.evt_trace_begin, lib.evt_trace_end, trace._handle, stream._handle, ZONES
    return lambda: timeit.timeit(lambda: check(make_zones(*given)), number=1)


def read_ns(trace: gpuevent.Trace) -> float:
    """The whole history, with the garbage collector on, as in a program."""
    gc.collect()
    before = time.perf_counter()
    zones, _ = trace.read()
    return (time.perf_counter() - before) / len(zones) * 1e9


def run() -> bool:
    trace, off, of_torch = gpuevent.Trace(), gpuevent.Trace(), torch.cuda.Stream()
    off.enabled = False
    ours = gpuevent.Stream.wrap(of_torch)
    names = {"trace": trace, "off": off, "ours": ours, "of_torch": of_torch}

    def zones_from(statement: str) -> Callable[[], float]:
        timer = timeit.Timer(f"with {statement}: pass", globals=names)
        return lambda: timer.timeit(ZONES)

    sides = {
        "C": zones_from_c(trace, ours),
        "our stream": zones_from("trace.zone('zone', ours)"),
        "a PyTorch stream": zones_from("trace.zone('zone', of_torch)"),
        "the current stream": zones_from("trace.zone('zone')"),
        "off": zones_from("off.zone('zone')"),
    }
    times: dict[str, list[float]] = {name: [] for name in sides}
    with torch.cuda.stream(of_torch):
        for name, side in list(sides.items()) * ROUNDS:
            times[name].append(side() / ZONES * 1e9)
            torch.cuda.synchronize()
            trace.counts()  # collects the finished zones, so that no side pays for another's
    ns = {name: statistics.median(found) for name, found in times.items()}
    from_c, while_off = ns.pop("C"), ns.pop("off")
    rows = [(f"a zone on {name}, over C's {from_c:.0f}", ns[name] - from_c, 1500) for name in ns]
    rows.append(("a zone while the trace is off", while_off, 300))
    rows.append(
        ("reading a zone back", statistics.median(read_ns(trace) for _ in range(READS)), 1000)
    )

    print_row = table("Case", "ns", "At most", "")
    for name, found, target in rows:
        print_row(name, f"{found:.0f}", target, verdict(found <= target))
    return all(found <= target for _, found, target in rows)
