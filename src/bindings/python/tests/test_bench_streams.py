"""A bench beside stand-ins for PyTorch and CuPy. test_with_frameworks has the real ones."""

import textwrap

import pytest
from support import run_python

pytestmark = pytest.mark.usefixtures("needs_cuda")

PRETEND = """
import sys, threading, time, types, gpuevent, support
timed = gpuevent.Stream(non_blocking=True)
timed.delay(0)
current = [timed.native]

class _BaseStream:
    def __init__(self, stream):
        self.ptr = stream.native
    def use(self):
        current[0] = self.ptr

def as_torch():
    name, torch = support.pretend_torch(current)
    torch._C._cuda_setStream = lambda stream: current.__setitem__(0, stream.native)
    sys.modules.update({name: torch, "torch._C": torch._C})
    return lambda stream: torch._C._cuda_setStream(stream), lambda: torch._C._cuda_setStream

def as_cupy():
    sys.modules.update([support.pretend_cupy(current)])
    sys.modules["cupy.cuda.stream"] = types.SimpleNamespace(_BaseStream=_BaseStream)
    return lambda stream: _BaseStream(stream).use(), lambda: _BaseStream.use
"""


def run(script):
    return run_python(PRETEND + textwrap.dedent(script))


@pytest.mark.parametrize("framework", ["as_torch", "as_cupy"])
def test_work_that_escapes_is_found_though_it_is_over_before_the_call_is(framework):
    script = f"""
        switch_to, switching_function = {framework}()
        before = switching_function()
        with timed.context.current():
            raw = support.pretend_stream_pool()[0][0].value

        def work(is_forked):
            with gpuevent.Stream.wrap(raw) as side:  # so it has no handle between runs
                switch_to(side)
                if is_forked:
                    side.wait_stream(timed)
                side.delay(0.003)
                time.sleep(0.01)
                switch_to(timed)
                timed.wait_stream(side)

        for is_forked in (False, True):
            result = gpuevent.bench(lambda: work(is_forked), min_samples=25)
            print("other_streams" in result.warnings)
        print(switching_function() is before)
    """
    assert run(script).split() == ["True", "False", "True"]


def test_work_that_stays_on_the_current_stream_is_found_if_another_is_timed():
    script = """
        as_cupy()[0](types.SimpleNamespace(native=0))

        def work():
            with gpuevent.Stream.wrap(0, context=timed.context) as default:
                default.delay(0.003)
            time.sleep(0.01)
            timed.delay(1e-5)

        print(gpuevent.bench(work, timed, min_samples=25).warnings)
    """
    assert "other_streams" in run(script)


def test_no_capture_begins_while_the_library_may_touch_a_stream_and_none_is_starved():
    script = """
        library, is_in_next, seen = gpuevent._bench.lib, [], []

        class Watched:
            def __getattr__(self, name):
                return getattr(library, name)
            def evt_bench_next(self, *arguments):
                is_in_next.append(True)
                status = library.evt_bench_next(*arguments)
                is_in_next.pop()
                return status

        class CUDAGraph:
            def capture_begin(self):
                seen.append(bool(is_in_next))

        def capture():
            for _ in range(5):
                time.sleep(0.003)
                CUDAGraph().capture_begin()

        def work():
            if thread.ident is None:
                thread.start()
            timed.delay(0.005)

        gpuevent._bench.lib, thread = Watched(), threading.Thread(target=capture)
        sys.modules["torch.cuda"] = types.SimpleNamespace(CUDAGraph=CUDAGraph)
        gpuevent.bench(work, timed, min_samples=100, max_samples=100)
        print(seen)
    """
    assert run(script) == str([False] * 5)
