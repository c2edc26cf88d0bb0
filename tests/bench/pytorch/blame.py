"""Whether the dump names the right one of 50 layers after a fault or a hang.

A fault's trial runs in a forked worker, which raises and so leaves without any clean-up. Workers
with no trace run too, since the driver itself now and then loses an assert and leaves one hanging.
"""

import argparse
import faulthandler
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import gpuevent
import torch

LAYERS = 50
WORKER_SECONDS = 15
STALL_SECONDS = 0.1
HANG_CYCLES = 400_000_000  # about a fifth of a second
LAYER_CYCLES = 100_000
FAULT_ROWS = (  # the case, whether it is in a graph, the trace's thread, and what may come of it
    ("a fault", False, "usual", {"right"}),
    ("a fault with no trace", False, "none", {"ended"}),
    ("a fault", True, "usual", {"right"}),
    ("a fault with the watcher starved", False, "starved", {"right", "candidate"}),
)


def verdict(dump, bad_layer):
    if not dump.exists():
        return "no dump"
    events = json.loads(dump.read_text())["traceEvents"]
    running, unknown = (
        [event["name"] for event in events if event["args"].get("state") == state]
        for state in ("running", "unknown")
    )
    if running == [f"layer {bad_layer}"]:
        return "right"
    return "candidate" if not running and f"layer {bad_layer}" in unknown else "wrong"


@contextmanager
def starved_watcher():
    """The trace's thread gets the lowest priority, and one CPU, on which a process spins."""
    cpu = {random.Random(os.getpid()).choice(sorted(os.sched_getaffinity(0)))}
    tasks = Path("/proc/self/task").iterdir()
    (thread,) = (int(t.name) for t in tasks if (t / "comm").read_text() == "gpuevent-trace\n")
    spin = "import time; print(flush=True); end = time.time() + 20\nwhile time.time() < end: pass"
    with subprocess.Popen([sys.executable, "-Sc", spin], stdout=subprocess.PIPE) as hog:
        os.sched_setaffinity(hog.pid, cpu)
        hog.stdout.readline()
        os.sched_setaffinity(thread, cpu)
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        try:
            yield
        finally:
            hog.kill()


def run_model(zone, trouble, in_graph, bad_layer, conditions=nullcontext):
    x, indices = torch.ones(1024, device="cuda"), torch.zeros(LAYERS, 1, dtype=torch.long).cuda()

    def layer(number):
        x.add_(x[indices[number]]).tanh_()
        hangs = number == bad_layer and trouble == "hang"
        torch.cuda._sleep(HANG_CYCLES if hangs else LAYER_CYCLES)

    def model():
        for number in range(LAYERS):
            with zone(f"layer {number}"):
                layer(number)

    layer(0 if bad_layer else 1)
    with zone("set-up"):
        indices[bad_layer] = 2**20 if trouble == "fault" else 0
    graph = torch.cuda.CUDAGraph()
    if in_graph:
        with torch.cuda.graph(graph):
            model()
    torch.cuda.synchronize()
    with conditions():
        graph.replay() if in_graph else model()
        torch.cuda.synchronize()


def faulting_worker(dump, in_graph, bad_layer, watcher):
    os.dup2(os.open(dump.with_name("errors"), os.O_WRONLY | os.O_CREAT), 2)
    faulthandler.dump_traceback_later(WORKER_SECONDS - 1)
    conditions = starved_watcher if watcher == "starved" else nullcontext
    zone = nullcontext if watcher == "none" else gpuevent.Trace(dump=dump).zone
    run_model(zone, "fault", in_graph, bad_layer, conditions)


def show_stuck(pid):
    """What each thread is doing, and what the trace last saw."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        facts = ((task / name).read_text().strip()[:80] for name in ("comm", "wchan", "stat"))
        print(*facts, file=sys.stderr)
    with suppress(gpuevent.Error), gpuevent.Trace.attach(pid) as trace:
        print(trace.report(), file=sys.stderr)


def outcome(worker, deadline, dump, bad_layer, watcher):
    worker.join(max(deadline - time.monotonic(), 0))
    if worker.is_alive():
        show_stuck(worker.pid)
        worker.kill()
        found = "hung"
    else:
        found = "ended" if watcher == "none" else verdict(dump, bad_layer)
    if found in ("hung", "no dump"):
        print(dump.with_name("errors").read_text()[-4000:], file=sys.stderr)
    return found


def fault_trials(in_graph, bad_layers, watcher):
    """One thread forks them all, so that none inherits a lock that another thread holds."""
    with tempfile.TemporaryDirectory() as folder:
        dumps = [Path(tempfile.mkdtemp(dir=folder)) / "dump.json" for _ in bad_layers]
        trials = list(zip(dumps, bad_layers, strict=True))
        fork = multiprocessing.get_context("fork").Process
        workers = [
            fork(target=faulting_worker, args=(dump, in_graph, layer, watcher))
            for dump, layer in trials
        ]
        for worker in workers:
            worker.start()
        deadline = time.monotonic() + WORKER_SECONDS
        return [
            outcome(worker, deadline, *trial, watcher)
            for worker, trial in zip(workers, trials, strict=True)
        ]


def hang_trial(in_graph, bad_layer):
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "dump.json"
        with gpuevent.Trace(stall=STALL_SECONDS, dump=dump) as trace:
            run_model(trace.zone, "hang", in_graph, bad_layer)
        return verdict(dump, bad_layer)


def row(case, in_graph, verdicts, allowed):
    counts = Counter(verdicts)
    met = set(counts) <= allowed
    found = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    where = "graph" if in_graph else "plain stream"
    target = "all " + " or ".join(sorted(allowed, reverse=True))
    print(f"| {case}, {where} | {found} | {target} | {'ok' if met else '**miss**'} |", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="for each row")
    parser.add_argument("--at-once", type=int, default=7, help="workers that fault")
    options = parser.parse_args()
    trials = range(options.trials)
    draws, met = random.Random(1), []
    print("| Case | The layer in the dump | Target | |\n|---|---|---|---|", flush=True)
    # The workers are forked before this process uses CUDA.
    for case, in_graph, watcher, allowed in FAULT_ROWS:
        layers, verdicts = [draws.randrange(LAYERS) for _ in trials], []
        for first in trials[:: options.at_once]:
            verdicts += fault_trials(in_graph, layers[first : first + options.at_once], watcher)
        met.append(row(case, in_graph, verdicts, allowed))
    for in_graph in (False, True):
        verdicts = [hang_trial(in_graph, draws.randrange(LAYERS)) for _ in trials]
        met.append(row("a hang", in_graph, verdicts, {"right"}))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
