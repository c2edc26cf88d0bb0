"""Whether the dump names the right one of 50 layers after a fault or a hang."""

import json
import multiprocessing
import os
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import gpuevent
import torch

LAYERS = 50
TRIALS = 20
STALL_SECONDS = 0.1
HANG_CYCLES = 600_000_000  # about a third of a second


def blamed(dump):
    events = json.loads(dump.read_text())["traceEvents"] if dump.exists() else []
    return [event["name"] for event in events if event["ph"] == "B"]


def trial(trouble, in_graph, bad_layer):
    x, indices = torch.ones(1024, device="cuda"), torch.zeros(LAYERS, 1, dtype=torch.long).cuda()

    def layer(number):
        x.add_(x[indices[number]]).tanh_()
        if number == bad_layer and trouble == "hang":
            torch.cuda._sleep(HANG_CYCLES)

    def model():
        for number in range(LAYERS):
            with trace.zone(f"layer {number}"):
                layer(number)

    layer(0 if bad_layer else 1)
    torch.cuda._sleep(1)
    indices[bad_layer] = 2**20 if trouble == "fault" else 0
    torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "dump.json"
        stall = STALL_SECONDS if trouble == "hang" else None
        # Only the library's own thread writes the dump, at the latest when the trace is closed.
        with gpuevent.Trace(stall=stall, dump=dump, survive_faults=True) as trace:
            graph = torch.cuda.CUDAGraph()
            if in_graph:
                with torch.cuda.graph(graph):
                    model()
            with suppress(RuntimeError):
                graph.replay() if in_graph else model()
                torch.cuda.synchronize()
        return blamed(dump) == [f"layer {bad_layer}"]


def fault_trial(in_graph, bad_layer):
    """A fault ends its process's use of the GPU, and is noisy."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    return trial("fault", in_graph, bad_layer)


def main():
    layers, results = random.Random(1), {}
    print("| Case | The right layer named |\n|---|---|")
    # The children are forked before this process uses CUDA.
    for in_graph in (True, False):
        cases = [(in_graph, layers.randrange(LAYERS)) for _ in range(TRIALS)]
        with multiprocessing.get_context("fork").Pool(7, maxtasksperchild=1) as pool:
            trials = pool.starmap_async(fault_trial, cases, chunksize=1)
            results["fault", in_graph] = sum(trials.get(timeout=60))
    for in_graph in (True, False):
        hangs = (trial("hang", in_graph, layers.randrange(LAYERS)) for _ in range(TRIALS))
        results["hang", in_graph] = sum(hangs)
    for (trouble, in_graph), right in results.items():
        print(f"| a {trouble}, {'graph' if in_graph else 'plain stream'} | {right} of {TRIALS} |")
    return 0 if all(right == TRIALS for right in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
