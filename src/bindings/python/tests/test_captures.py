"""Graphs that a stand-in for PyTorch captures. test_with_inductor has the real one."""

import textwrap

import pytest
from support import run_python

pytestmark = pytest.mark.usefixtures("needs_cuda")

PRETEND = """
import gc, sys, types, warnings, weakref, gpuevent, support
warnings.simplefilter("error")
stream = gpuevent.Stream(non_blocking=True)
stream.delay(0)

class CUDAGraph(support.Graph):
    capture_begin, capture_end = support.Graph.__enter__, support.Graph.__exit__

sys.modules.update([support.pretend_torch([stream.native])])
sys.modules["torch.cuda"] = types.SimpleNamespace(CUDAGraph=CUDAGraph)

def capture(work, module="__main__"):
    names = {"__name__": module, "graph": CUDAGraph(stream), "work": work}
    exec("graph.capture_begin(); work(); graph.capture_end()", names)
    return names.pop("graph")
"""


def test_a_kernel_zone_gets_the_kernels_of_what_the_compiler_captures_inside_it():
    script = """
        trace, compiler = gpuevent.Trace(), "torch._inductor.cudagraph_trees"
        with trace.zone("generate", kernels=True):
            inside = capture(lambda: stream.delay(0.001), compiler)
        after = capture(lambda: stream.delay(0.001), compiler)
        for graph in (inside, after):
            graph.launch()
            stream.synchronize()
        support.eventually(lambda: trace.counts().finished >= 3)
        for zone in sorted(support.finished_zones(trace), key=lambda zone: zone.source):
            print("kernel" if zone.source == "kernel" else f"{zone.source}: {zone.name}")
    """
    assert run_python(PRETEND + textwrap.dedent(script)).splitlines() == [
        "graph: compiled graph",
        "kernel",
        "stream: generate",
    ]


def test_kernels_inside_a_capture_are_not_warned_of():
    script = """
        trace = gpuevent.Trace()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            capture(trace.zone("layer", kernels=True)(lambda: stream.delay(0.001)))
        print(caught, trace.counts().dropped)
    """
    assert run_python(PRETEND + textwrap.dedent(script)) == "[] 0"


def test_a_timers_events_go_with_its_pytorch_graph_and_with_no_other():
    script = """
        def events():
            return sum(isinstance(each, gpuevent.Event) for each in gc.get_objects())

        def timed():
            with gpuevent.Timer():
                stream.delay(0.001)

        graphs = [capture(timed) for _ in range(3)]
        print(events())
        with support.Graph(stream) as other:
            timed()
        graphs.append(capture(timed))
        graphs.clear()
        print(events())
        other.launch()
        stream.synchronize()
    """
    assert run_python(PRETEND + textwrap.dedent(script)).split() == ["6", "2"]


def test_a_timers_events_go_with_its_cupy_graph_and_not_with_one_captured_meanwhile():
    script = """
        class _BaseStream:
            def __init__(self, stream):
                self.ptr, self.graph = stream.native, support.Graph(stream, is_relaxed=True)
            def begin_capture(self):
                self.graph.__enter__()
            def end_capture(self):
                self.graph.__exit__()
                return types.SimpleNamespace(host_funcargs=[])

        def print_events():
            print(sum(isinstance(each, gpuevent.Event) for each in gc.get_objects()))

        sys.modules["cupy.cuda.stream"] = types.SimpleNamespace(_BaseStream=_BaseStream)
        second = gpuevent.Stream(non_blocking=True)
        timed, other = _BaseStream(stream), _BaseStream(second)
        timed.begin_capture()
        other.begin_capture()
        with gpuevent.Timer(stream):
            stream.delay(0.001)
        other.end_capture()
        graph = timed.end_capture()
        print_events()
        del graph
        print_events()
    """
    assert run_python(PRETEND + textwrap.dedent(script)).split() == ["2", "0"]
