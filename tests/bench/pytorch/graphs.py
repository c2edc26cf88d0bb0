"""What zones cost in a transformer's CUDA graphs, and how close they come to CUPTI.

Usage: graphs.py [TRACE.json], which gets one replay with a zone for each layer and kernel.
"""

import random
import resource
import sys
import time
from statistics import median, quantiles

import gpuevent
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.profiler import ProfilerActivity, profile
from transformer import DECODE, PREFILL, SMALL_DECODE, Transformer

ROUNDS = 25
PROFILED_REPLAYS = 15
missed = []


def row(case, result, target="", met=True):
    if not met:
        missed.append(case)
    verdict = ("ok" if met else "**miss**") if target else ""
    print(f"| {case} | {result} | {target} | {verdict} |", flush=True)


def back_to_back(graph, replays=8):
    """Device time per replay, in microseconds."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(3_000_000)
    graph.replay()
    start.record()
    for _ in range(replays):
        graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1000 / replays


def lone(graph):
    """Host time until the launch returns and until the replay is over, in microseconds."""
    torch.cuda.synchronize()
    began = time.perf_counter()
    graph.replay()
    launched = time.perf_counter()
    torch.cuda.synchronize()
    return (launched - began) * 1e6, (time.perf_counter() - began) * 1e6


def interleaved(graphs):
    """For each graph, the medians of back to back, launch and lone replay."""
    samples = {name: [] for name in graphs}
    order = random.Random(1)
    for _ in range(ROUNDS):
        for name in order.sample(list(graphs), len(graphs)):
            each = back_to_back(graphs[name])
            samples[name] += [(each, *lone(graphs[name])) for _ in range(3)]
    return {name: [median(c) for c in zip(*rows, strict=True)] for name, rows in samples.items()}


def profiled(graph):
    """The kernels of each replay in order, and the time of a lone replay under the profiler."""
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        lengths = [lone(graph)[1] for _ in range(PROFILED_REPLAYS)]
    kernels = sorted(
        (
            event
            for event in profiler.profiler.kineto_results.events()
            if event.device_type() == torch.autograd.DeviceType.CUDA
            and not event.name().startswith(("Memset", "Memcpy"))
        ),
        key=lambda event: event.start_ns(),
    )
    # The trace reads the device's clock with marks on streams of its own.
    streams = {event.device_resource_id() for event in kernels if event.name() != "evt_mark"}
    kernels = [event for event in kernels if event.device_resource_id() in streams]
    return in_replays(kernels), median(lengths)


def in_replays(items):
    each, left_over = divmod(len(items), PROFILED_REPLAYS)
    assert each and not left_over, f"{len(items)} do not divide into replays"
    return [items[first : first + each] for first in range(0, len(items), each)]


def zones_of(trace, source, replay):
    cursor = trace.counts().finished
    result = replay()
    zones = [zone for zone in trace.read(cursor)[0] if zone.source == source]
    return in_replays(zones), result


def medians(replays):
    return [median(column) for column in zip(*replays, strict=True)]


def layer_spans(kernels):
    """From each layer's first kernel's start to its last one's end, in microseconds."""
    marks = [index for index, kernel in enumerate(kernels) if kernel.name() == "evt_mark"]
    layers = [kernels[after + 1 : before] for after, before in zip(marks, marks[1:], strict=False)]
    return [(max(k.end_ns() for k in layer) - layer[0].start_ns()) / 1000 for layer in layers]


def layer_rows(trace, graph, costs):
    bare, zoned = costs["bare"], costs["layers"]
    slower, launch = 100 * (zoned[0] / bare[0] - 1), 100 * (zoned[1] / bare[1] - 1)
    row("a zone per layer", f"{slower:+.2f}% on {bare[0]:.0f} µs", "≤ 1%", slower <= 1)
    row("its launch", f"{launch:+.1f}% on {bare[1]:.1f} µs", "≤ 10%", launch <= 10)
    zones, (kernels, _) = zones_of(trace, "graph", lambda: profiled(graph))
    ours = medians([zone.duration_ms * 1000 for zone in replay] for replay in zones)
    truth = medians(layer_spans(replay) for replay in kernels)
    pairs = list(zip(ours, truth, strict=True))
    errors = [mine - true for mine, true in pairs]
    met = all(abs(mine - true) <= max(2, true / 100) for mine, true in pairs)
    result = f"{min(errors):+.2f} to {max(errors):+.2f} µs on {median(truth):.0f}"
    row("their lengths", result, "2 µs or 1%", met)


def kernel_rows(shape, trace, graphs, costs):
    bare, zoned = costs["bare"], costs["kernels"]
    zones, _ = zones_of(
        trace, "kernel", lambda: [lone(graphs["kernels"]) for _ in range(PROFILED_REPLAYS)]
    )
    kernels, under_profiler = profiled(graphs["bare"])
    ours = medians([z.duration_ms * 1000 for z in sorted(r, key=lambda z: z.id)] for r in zones)
    truth = medians([kernel.duration_ns() / 1000 for kernel in replay] for replay in kernels)
    pairs = list(zip(ours, truth, strict=True))
    errors = [mine - true for mine, true in pairs]

    name = f"{shape.name}, {len(pairs)} kernels"
    slower = 100 * (zoned[0] / bare[0] - 1)
    row(f"{name}: a zone per kernel", f"{slower:+.2f}% on {bare[0]:.0f} µs", "≤ 3%", slower <= 3)
    row(f"{name}: its launch", f"{zoned[1]:.0f} µs against {bare[1]:.0f}")
    cuts = quantiles(errors, n=20)
    row(f"{name}: error, 5% to 95%", f"{cuts[0]:+.2f} to {cuts[-1]:+.2f} µs")
    if shape is PREFILL:
        within = sum(abs(mine - true) <= 5 + true / 20 for mine, true in pairs)
        row(f"{name}: within 5 µs + 5%", within, "all", within == len(pairs))
        return
    added, by_profiler = (100 * (length / bare[2] - 1) for length in (zoned[2], under_profiler))
    result = f"{added:+.1f}%, the profiler {by_profiler:+.1f}%"
    row(f"{name}: a lone replay", result, "under a third", added < by_profiler / 3)
    within = 100 * sum(abs(error) <= 1 for error in errors) / len(errors)
    row(f"{name}: within 1 µs", f"{within:.0f}%", "≥ 90%", within >= 90)


def capture_each_way(model, trace):
    return {
        "bare": model.capture(),
        "layers": model.capture(around_layer=lambda number: trace.zone("layer", tag=number)),
        "kernels": model.capture(around_all=lambda: trace.zone("model", kernels=True)),
    }


def results_unchanged(model, trace):
    """With flash attention, since cuDNN's gives other bits from replay to replay by itself."""
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        captured = capture_each_way(model, trace)
    for graph, _ in captured.values():
        back_to_back(graph)
    return all(torch.equal(output, captured["bare"][1]) for _, output in captured.values())


def prepare(shape):
    model, trace = Transformer(shape), gpuevent.Trace()
    graphs = {name: graph for name, (graph, _) in capture_each_way(model, trace).items()}
    costs = interleaved(graphs)
    same = results_unchanged(model, trace)
    dropped = trace.counts().dropped
    row(
        f"{shape.name}: results unchanged; dropped",
        f"{same}; {dropped}",
        "True; 0",
        same and not dropped,
    )
    return model, trace, graphs, costs


def endurance_row(replays=100_000):
    trace, x = gpuevent.Trace(), torch.zeros(1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(8):
            with trace.zone("add"):
                x += 1
    peaks = []
    for _ in range(5):
        for _ in range(replays // 5):
            graph.replay()
        with open("/proc/self/statm") as sizes:
            peaks.append(int(sizes.read().split()[1]) * resource.getpagesize() / 2**20)
    torch.cuda.synchronize()
    counted, growth = trace.counts().finished // 8, peaks[-1] - peaks[0]
    result = f"{counted:,} counted; {growth:+.2f} MiB after the first fifth"
    row(
        f"{replays:,} replays, never synchronized",
        result,
        "all; flat",
        counted == replays and growth < 1,
    )


def lead_rows():
    for shape in (SMALL_DECODE, PREFILL):
        model, trace = Transformer(shape), gpuevent.Trace()
        model.run()
        torch.cuda.synchronize()
        for _ in range(3):
            model.run(around_layer=lambda _, trace=trace: trace.zone("layer"))
        torch.cuda.synchronize()
        row(
            f"{shape.name}, eager: median lead",
            f"{trace.summary()['layer'].median_lead_ms * 1000:.0f} µs",
        )


def write_sample(path):
    model, trace = Transformer(SMALL_DECODE), gpuevent.Trace(label="decode")
    graph, _ = model.capture(
        around_layer=lambda number: trace.zone(f"layer {number}", kernels=True),
        around_all=lambda: trace.zone("step"),
    )
    for _ in range(3):
        lone(graph)
    with trace.zone("still open"):
        torch.cuda.synchronize()
        trace.write(path)


def main():
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Case | Result | Target | |\n|---|---|---|---|")
    # The profiler changes how graphs are launched for good, so every cost is measured before it.
    prepared = {shape: prepare(shape) for shape in (SMALL_DECODE, DECODE, PREFILL)}
    endurance_row()
    lead_rows()
    if len(sys.argv) > 1:
        write_sample(sys.argv[1])
    for shape, (_, trace, graphs, costs) in prepared.items():
        kernel_rows(shape, trace, graphs, costs)
    _, trace, graphs, costs = prepared[DECODE]
    layer_rows(trace, graphs["layers"], costs)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
