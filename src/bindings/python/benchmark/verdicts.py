"""Whether a bench harms its neighbours, finds escaped work, and gives verdicts that hold."""

import ctypes
import statistics
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial

import torch
from report import table, verdict

import gpuevent

TRIALS = 100
Work = Callable[[], object]
Row = tuple[str, str, str, bool]  # the case, its target, what was found, and whether that meets it


@cache
def cycles_per_us() -> float:
    cycles = 10_000_000
    torch.cuda._sleep(cycles)  # loads the kernel, and wakes the card
    with gpuevent.Timer() as timer:
        torch.cuda._sleep(cycles)
    return cycles / (timer.elapsed_ms * 1000)


def spin(microseconds: float) -> Work:
    return partial(torch.cuda._sleep, int(microseconds * cycles_per_us()))


def upload() -> Work:
    host = torch.empty(2_600_000, dtype=torch.uint8).pin_memory()  # 50 us over PCIe 5
    return partial(torch.empty_like(host, device="cuda").copy_, host, non_blocking=True)


def then_python(work: Work) -> Work:
    def run() -> None:
        work()
        end = time.perf_counter() + 500e-6
        while time.perf_counter() < end:
            pass

    return run


def in_turn(*works: Work) -> None:
    for work in works:
        work()


def pool() -> list[torch.cuda.Stream]:
    return [torch.cuda.Stream(priority=-level) for _ in range(32) for level in range(4)]


def is_flagged(work: Work, gate: bool = True) -> bool:
    found = "other_streams" in gpuevent.bench(work, gate=gate).warnings
    torch.cuda.synchronize()
    return found


def on_side(
    side: torch.cuda.Stream, work: Work, fork: bool, join: bool, unseen: bool = False
) -> Work:
    """With `unseen`, the stream is entered as C++ code would, where Python cannot follow."""
    small, main = spin(2), torch.cuda.current_stream()
    fields = {name: getattr(side, name) for name in ("stream_id", "device_index", "device_type")}
    plain = torch.Stream(**fields)

    def run() -> None:
        if fork:
            side.wait_stream(main)
        with plain if unseen else torch.cuda.stream(side):
            work()
        small()
        if join:
            main.wait_stream(side)

    return run


def escapes() -> Iterator[Row]:
    """It must come first, for its first row to be the first bench of the process."""
    first = is_flagged(on_side(torch.cuda.Stream(), spin(50), False, False))
    yield "50 us on an unjoined stream, in the first bench", "flagged", str(first), first
    streams = pool()[:TRIALS]
    for name, work in (
        ("a 50 us kernel", spin(50)),
        ("a 2.6 MB upload", upload()),
        ("that, then 500 us of Python", then_python(upload())),
    ):
        for way, fork, join, wanted in (
            ("neither forked nor joined", False, False, TRIALS),
            ("joined, not forked", False, True, TRIALS),
            ("forked, not joined", True, False, TRIALS),
            ("forked and joined", True, True, 0),
        ):
            for unseen, how in ((False, ""), (True, ", unseen by Python")):
                count = sum(is_flagged(on_side(s, work, fork, join, unseen)) for s in streams)
                yield f"{name}, {way}{how}", f"{wanted} flagged", str(count), count == wanted
    short = on_side(streams[0], then_python(upload()), False, False, unseen=True)
    forked = [on_side(side, spin(20), True, True, unseen=True) for side in pool()[-TRIALS:]]
    count = sum(is_flagged(partial(in_turn, short, other)) for other in forked)
    yield "the last, unseen, beside forked work", f"{TRIALS} flagged", str(count), count == TRIALS
    square = torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16)
    alone: list[Work] = [spin(2), spin(300), upload(), lambda: square @ square]
    count = sum(is_flagged(alone[trial % len(alone)]) for trial in range(TRIALS))
    yield "work on the bench's own stream", "0 flagged", str(count), count == 0


def waiting_work() -> Iterator[Row]:
    """Work that waits on the host: for the other stream, or for all, so that it has no gate."""
    streams, kept = pool()[-TRIALS:], 0
    for side in streams:
        found = gpuevent.bench(
            partial(in_turn, on_side(side, upload(), False, False), side.synchronize)
        )
        kept += "other_streams" in found.warnings and "gate" in found.applied
    case = "an upload that the host waits for"
    yield case, f"{TRIALS} flagged, and gated", str(kept), kept == TRIALS
    for name, work, join, wanted in (
        ("a 50 us kernel", spin(50), False, TRIALS),
        ("a 100 us kernel", spin(100), False, TRIALS),
        ("a 2.6 MB upload", upload(), False, TRIALS),
        ("two such uploads", partial(in_turn, *[upload()] * 2), False, TRIALS),
        ("three such uploads", partial(in_turn, *[upload()] * 3), False, TRIALS),
        ("a 50 us kernel that is joined", spin(50), True, 0),
    ):
        runs = (partial(in_turn, s.synchronize, on_side(s, work, True, join)) for s in streams)
        count = sum(is_flagged(run, gate=False) for run in runs)
        yield f"with no gate, {name}", f"{wanted} flagged", str(count), count == wanted


def captures() -> Iterator[Row]:
    """The other thread begins and ends captures all the time, on streams that the bench knows."""
    driver, done, outcomes = ctypes.CDLL("libcuda.so.1"), threading.Event(), Counter[bool]()
    timed, busy, *captured = (torch.cuda.Stream() for _ in range(6))
    short, long = spin(10), spin(10_000)

    def capture() -> None:
        while not done.is_set():
            stream = captured[outcomes.total() % len(captured)]
            native, graph = ctypes.c_void_p(stream.cuda_stream), ctypes.c_void_p()
            with torch.cuda.stream(stream), suppress(RuntimeError):
                driver.cuStreamBeginCapture_v2(native, 0)  # in global mode, the strictest
                short()
            outcomes[driver.cuStreamEndCapture(native, ctypes.byref(graph)) == 0] += 1
            driver.cuGraphDestroy(graph)

    thread = threading.Thread(target=capture)
    torch.cuda.synchronize()
    thread.start()
    try:
        for trial in range(TRIALS):
            with torch.cuda.stream(busy):
                long()
            with torch.cuda.stream(timed):
                gpuevent.bench(short, cold=trial % 4 == 0, max_samples=12)
    finally:
        done.set()
        thread.join()
        torch.cuda.synchronize()
    found = f"{outcomes[False]} of {outcomes.total()} captures"
    met = outcomes[False] == 0 and outcomes[True] >= TRIALS
    yield "100 benches beside another thread's captures, GPU busy", "0 broken", found, met


def tally(baseline: Work, candidate: Work, trials: int = TRIALS) -> Counter[str]:
    found = [gpuevent.compare(baseline, candidate) for _ in range(trials)]
    warned = [name for c in found for name in c.warnings if name in ("uneven", "host_bound")]
    return Counter([*(c.verdict for c in found), *warned])


def uneven_work() -> Iterator[Row]:
    usual, slow, calls = spin(16), spin(800), Counter[str]()

    def uneven() -> None:
        calls["made"] += 1
        (slow if calls["made"] % 8 == 0 else usual)()

    found = tally(spin(21), uneven, TRIALS // 2)
    met = found["faster"] + found["same"] == 0
    yield "16 us, but 800 on every eighth call, against 21", "never faster", str(dict(found)), met


def slow_host() -> Iterator[Row]:
    work = spin(30)
    found = tally(work, then_python(work), 20)
    yield "500 us of added Python", "20 host_bound", str(dict(found)), found["host_bound"] == 20  # noqa: PLR2004
    copy = upload()
    moved = on_side(torch.cuda.Stream(), copy, False, False, unseen=True)
    found = tally(then_python(copy), then_python(moved), 20)
    met = found["faster"] == 0
    yield "an upload that escapes, then that Python", "never faster", str(dict(found)), met
    square = torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16)
    found = tally(lambda: square @ square, lambda: square @ square)
    met = found["faster"] + found["slower"] + found["host_bound"] <= 2  # noqa: PLR2004
    yield "a 1024³ product against itself", "2 false at most", str(dict(found)), met


def memory() -> Iterator[Row]:
    def free_mib() -> int:
        torch.cuda.synchronize()
        return int(torch.cuda.mem_get_info()[0] >> 20)

    with gpuevent.Stream() as stream:
        gpuevent.bench(lambda: stream.delay(1e-5), stream)
        before = free_mib()
        gpuevent.bench(lambda: stream.delay(1e-5), stream, cold=True)
        kept = before - free_mib()
    yield "memory that a cold bench keeps", "under 8 MiB", f"{kept} MiB", kept < 8  # noqa: PLR2004
    torch.empty((free_mib() - 48) << 20, dtype=torch.uint8, device="cuda")  # stays in the cache
    us = statistics.median(gpuevent.do_bench(spin(10), return_mode="all")) * 1000
    yield f"do_bench with {free_mib()} MiB free", "a time", f"{us:.1f} us", us > 0
    torch.cuda.empty_cache()


def run() -> bool:
    print_row = table("Case", "Target", "Found", "")
    all_met = True
    for rows in (escapes, waiting_work, uneven_work, slow_host, memory, captures):
        try:
            for *cells, met in rows():
                print_row(*cells, verdict(met))
                all_met &= met
        except Exception:  # the other rows are still worth having
            traceback.print_exc()
            all_met = False
    return all_met
