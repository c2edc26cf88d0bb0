"""What the tests share. The environment alone picks the host backend, the test driver or a GPU."""

import ctypes
import functools
import itertools
import mmap
import os
import re
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace

import gpuevent

TESTS = Path(__file__).resolve().parent
PATIENCE = 20  # seconds; reached only when something is wrong


@functools.cache
def on_cuda():
    return gpuevent.backend_info().backend == "cuda"


@functools.cache
def _driver():
    return ctypes.CDLL(gpuevent.backend_info().library)


def on_real_gpu():
    return on_cuda() and not hasattr(_driver(), "fake_cuda_live")


def cuda(name, *arguments):
    result = getattr(_driver(), name)(*arguments)
    assert result == 0, f"{name} gave CUresult {result}"


@functools.cache
def _gate_words():
    page = mmap.mmap(-1, 4096)
    words = (ctypes.c_uint32 * 1024).from_buffer(page)
    device_address = c_uint64()
    map_to_device = 2
    cuda("cuMemHostRegister_v2", words, ctypes.c_size_t(len(page)), map_to_device)
    cuda("cuMemHostGetDevicePointer_v2", byref(device_address), words, 0)
    return words, device_address.value, iter(range(len(words)))


class Gate:
    """Holds back a stream's later work. The host backend has no gate, so there it is a delay."""

    def __init__(self, stream):
        self._timer = None
        if not on_cuda():
            stream.delay(PATIENCE)
            return
        with stream.context.current():
            self._words, base, unused = _gate_words()
            self._index = next(unused)
            word = c_uint64(base + 4 * self._index)
            cuda("cuStreamWaitValue32_v2", c_void_p(stream.native), word, 1, 0)
        self._timer = threading.Timer(PATIENCE, self.open)
        self._timer.daemon = True
        self._timer.start()

    def open(self):
        if self._timer:
            self._words[self._index] = 1
            self._timer.cancel()


class Graph:
    """Captures what a `with` block queues on a stream."""

    def __init__(self, stream, is_relaxed=False):
        self._context, self._stream = stream.context, c_void_p(stream.native)
        self._mode = 2 if is_relaxed else 0
        self._runnable = c_void_p()

    def __enter__(self):
        with self._context.current():
            cuda("cuStreamBeginCapture_v2", self._stream, self._mode)
        return self

    def __exit__(self, *exception):
        graph = c_void_p()
        with self._context.current():
            cuda("cuStreamEndCapture", self._stream, byref(graph))
            cuda("cuGraphInstantiateWithFlags", byref(self._runnable), graph, c_uint64(0))

    def launch(self):
        with self._context.current():
            cuda("cuGraphLaunch", self._runnable, self._stream)


def pretend_torch(streams, device=0):
    """A PyTorch whose current CUstream on each device is `streams[device]`."""
    calls = SimpleNamespace(
        _cuda_getDevice=lambda: device,
        _cuda_getCurrentRawStream=lambda asked: streams[device if asked == -1 else asked],
    )
    started = SimpleNamespace(is_initialized=lambda: True)
    return "torch", SimpleNamespace(cuda=started, version=SimpleNamespace(cuda="13"), _C=calls)


def pretend_stream_pool():
    """64 streams of the current context, and a `torch.cuda.Stream` that hands them out in turn."""
    pool, non_blocking = [c_void_p() for _ in range(64)], 1
    for native in pool:
        cuda("cuStreamCreate", byref(native), non_blocking)
    turns = [itertools.cycle(range(32)), itertools.cycle(range(32, 64))]

    class Stream:
        def __init__(self, device=None, priority=0):
            self.stream_id = next(turns[priority != 0])
            self.cuda_stream = pool[self.stream_id].value

    return pool, Stream


def pretend_cupy(streams, device=0):
    """The same for CuPy."""

    class Stream:
        def __init__(self, asked=-1):
            self.device_id = device if asked == -1 else asked
            self.ptr = streams[self.device_id]

    runtime = SimpleNamespace(is_hip=False, getDevice=lambda: device)
    return "cupy.cuda", SimpleNamespace(Stream=Stream, get_current_stream=Stream, runtime=runtime)


def eventually(condition, pause=0.002):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)


def _main_thread_is_asleep():
    frame = sys._current_frames()[threading.main_thread().ident]
    while frame and frame.f_code.co_name not in ("is_done_within", "call_aside"):
        frame = frame.f_back
    return frame is not None


@contextmanager
def during_the_wait(action):
    """Runs `action` on another thread once the main thread sleeps in a wait."""

    def run():
        eventually(_main_thread_is_asleep)
        action()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()


@contextmanager
def queue_filled(stream):
    """Holds the stream, and leaves another thread blocked in the driver on its full queue."""
    gate, queued = Gate(stream), []

    def fill():
        for _ in range(1500):
            queued.append(stream.delay(1e-9))

    def is_blocked():
        before = len(queued)
        time.sleep(0.03)
        return len(queued) == before > 500

    filler = threading.Thread(target=fill)
    filler.start()
    try:
        eventually(is_blocked)
        yield
        assert filler.is_alive(), "a call waited for the driver, until the gate gave up"
    finally:
        gate.open()
        filler.join()


@contextmanager
def child(script, **environment):
    """A Python process that is killed if it outlasts our patience. None unsets a variable."""
    paths = [str(TESTS.parent), str(TESTS), os.environ.get("PYTHONPATH", "")]
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths)), **environment}
    with subprocess.Popen(
        [sys.executable, "-u", "-c", textwrap.dedent(script)],
        env={name: str(value) for name, value in merged.items() if value is not None},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        killer = threading.Timer(PATIENCE * 1.5, process.kill)
        killer.start()
        try:
            yield process
        finally:
            killer.cancel()
            process.kill()


def run_python(script, **environment):
    with child(script, **environment) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    return output.strip()


def hear(process):
    line = process.stdout.readline().strip()
    assert line, "the child ended early"
    assert not line.startswith("Traceback"), process.stdout.read()
    return line


def tell(process, line):
    print(line, file=process.stdin, flush=True)


def compile_c(source, output, *options):
    compiler = shutil.which("cc")
    assert compiler, "this test needs a C compiler"
    command = [compiler, "-x", "c", "-", "-o", output, *options]
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


def manual_snippets(language):
    page = (TESTS.parents[3] / "docs/pytorch.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


# Put before the manual's snippet, so that it listens on a free loopback port and prints that.
SERVE_ON_LOOPBACK = """
import prometheus_client
def serve(port, start=prometheus_client.start_http_server):
    print(start(0, "127.0.0.1")[0].server_port, flush=True)
prometheus_client.start_http_server = serve
"""


def settle(trace):
    eventually(lambda: trace.counts().pending == 0)


def finished_zones(trace):
    settle(trace)
    return trace.read()[0]


def usual_checks(right, wrong, inputs):
    """What a sweep's own check makes of each of the two, against the first."""
    candidates = {"first": right, "right": right, "wrong": wrong}
    table = gpuevent.sweep(candidates, inputs, {}, warmup_runs=1, min_samples=2, max_samples=2)
    return [row.verdict if row.error else "passed" for row in table.rows[1:]]
