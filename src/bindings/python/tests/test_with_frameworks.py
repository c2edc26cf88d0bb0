"""PyTorch, CuPy and JAX on a real GPU. These run last, because PyTorch then stays loaded."""

import asyncio
import gc
import importlib.util
import inspect
import threading
import time
import weakref

import pytest
from support import (
    PATIENCE,
    Gate,
    child,
    eventually,
    finished_zones,
    hear,
    on_real_gpu,
    run_python,
    tell,
)

import gpuevent
from gpuevent import Context, Event, Status, Stream
from gpuevent._foreign import lasting_streams

SPIN_CYCLES = 4_000_000  # from 1 to 20 ms on any GPU


def framework(name):
    if not on_real_gpu():
        pytest.skip("needs a real GPU")
    return pytest.importorskip(name)


@pytest.fixture(scope="module")
def torch(backend):
    module = framework("torch")
    if not module.cuda.is_available():
        pytest.skip("needs a PyTorch built for CUDA")
    module.cuda._sleep(1)  # loads the kernel, which would block behind a gate
    module.cuda.synchronize()
    return module


@pytest.fixture(scope="module")
def cupy(backend):
    return framework("cupy")


@pytest.fixture
def hold():
    gates = []

    def close_gate(stream):
        gates.append(Gate(Stream.wrap(stream)))
        return gates[-1]

    yield close_gate
    for gate in gates:
        gate.open()


@pytest.mark.parametrize("kind", ["Stream", "default_stream"])
def test_we_time_a_pytorch_stream_as_pytorch_does(torch, kind):
    stream = getattr(torch.cuda, kind)()
    theirs = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    start = Event().record(stream)
    theirs[0].record(stream)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SPIN_CYCLES)
    theirs[1].record(stream)
    end = Event().record(stream)
    end.synchronize(PATIENCE)
    assert start.elapsed_time(end) >= theirs[0].elapsed_time(theirs[1]) > 0.5


def test_no_stream_means_pytorchs_current_one(torch, hold):
    stream, trace = torch.cuda.Stream(), gpuevent.Trace()
    gate = hold(stream)
    with torch.cuda.stream(stream), trace.zone("held"):
        event = Event().record()
    with pytest.raises(TimeoutError):
        event.synchronize(0.005)
    assert trace.counts().pending == 1
    gate.open()
    asyncio.run(asyncio.wait_for(event, PATIENCE))
    eventually(lambda: trace.counts().finished == 1)


@pytest.mark.parametrize("kind", ["Stream", "default_stream"])
def test_bench_defaults_to_pytorchs_current_stream(torch, kind):
    with torch.cuda.stream(getattr(torch.cuda, kind)()):
        result = gpuevent.bench(lambda: torch.cuda._sleep(SPIN_CYCLES // 10))
    assert result.median_ms > 0.1, result
    assert result.applied == ("gate", "calibration"), result


def test_bench_warns_of_work_on_another_stream(torch):
    result = gpuevent.bench(lambda: torch.cuda._sleep(1000), torch.cuda.Stream())
    torch.cuda.synchronize()
    assert "no_work" in result.warnings, result


def test_pytorch_works_on_our_stream_and_we_wait_for_its_event(torch, held):
    theirs = torch.cuda.Event()
    with pytest.raises(ValueError, match="first recorded"):
        Event.wrap(theirs)
    theirs.record(torch.cuda.ExternalStream(held.native))
    ours = Event.wrap(theirs, enable_timing=False)
    del theirs
    gc.collect()
    assert not ours.query()
    held.gate.open()
    ours.synchronize(PATIENCE)


def test_a_pytorch_graph_is_timed_at_each_replay(torch):
    graph, start, end = torch.cuda.CUDAGraph(), Event(), Event()
    with torch.cuda.graph(graph):
        start.record(external=True)
        torch.cuda._sleep(SPIN_CYCLES)
        end.record(torch.cuda.current_stream(), external=True)
    stamps = []
    for _ in range(2):
        graph.replay()
        end.synchronize(PATIENCE)
        assert start.elapsed_time(end) > 0.5
        stamps.append(end.timestamp_ns())
    assert stamps[1] - stamps[0] > 500_000


def test_a_pytorch_capture_forks_joins_and_survives_a_query(torch):
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    total = torch.zeros(4, device="cuda").add_(0)
    fork, join = Event(enable_timing=False), Event(enable_timing=False)
    with torch.cuda.graph(graph):
        total.add_(1)
        fork.record().wait(side)
        with torch.cuda.stream(side):
            total.add_(10)
        join.record(side).wait()
        with pytest.raises(gpuevent.Error) as caught:
            join.query()
        total.add_(100)
    graph.replay()
    graph.replay()
    assert caught.value.status is Status.CAPTURED
    assert total.tolist() == [222] * 4


def test_a_context_covers_pytorchs_side_streams(torch, hold):
    context, sides = Context(), [torch.cuda.Stream() for _ in range(3)]
    pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    with gpuevent.Timer(context) as timer:
        context.synchronize(PATIENCE)
        for side in sides[:-1]:
            with torch.cuda.stream(side):
                torch.cuda._sleep(SPIN_CYCLES // 10)
        with torch.cuda.stream(sides[-1]):
            pair[0].record()
            torch.cuda._sleep(SPIN_CYCLES)
            pair[1].record()
    assert timer.elapsed_ms >= pair[0].elapsed_time(pair[1]) > 0.5
    assert all(side.query() for side in sides)

    gate = hold(sides[0])
    with pytest.raises(TimeoutError):
        context.synchronize(timeout=0.005)
    gate.open()
    asyncio.run(asyncio.wait_for(context, PATIENCE))
    assert sides[0].query()


def test_a_context_record_leaves_a_pytorch_capture_whole(torch):
    context, graph, event = Context(), torch.cuda.CUDAGraph(), Event()
    total = torch.zeros(4, device="cuda").add_(0)
    # A stream that no earlier test has given a handle, or the library would see it unaided.
    with torch.cuda.graph(graph, stream=torch.cuda.Stream(priority=-1)):
        total.add_(1)
        for call in (event.record, lambda context: context.synchronize(timeout=1)):
            with pytest.raises(gpuevent.Error) as caught:
                call(context)
            assert caught.value.status is Status.CAPTURED
        total.add_(10)
    graph.replay()
    event.record(context).synchronize(PATIENCE)
    assert total.tolist() == [11] * 4


def test_an_event_with_a_context_follows_pytorchs_current_stream(torch, hold):
    side, context = torch.cuda.Stream(), Context()
    hold(side)
    with torch.cuda.stream(side):
        assert not Event(context=context).record().query()


def test_no_stream_means_that_of_pytorchs_green_context(torch):
    if not hasattr(torch.cuda, "GreenContext"):
        pytest.skip("needs a PyTorch with green contexts")
    script = """
        import gpuevent, torch
        torch.cuda._sleep(1)
        primary, trace = gpuevent.Context(), gpuevent.Trace()
        old = gpuevent.Event().record()
        green = torch.cuda.GreenContext.create(num_sms=16, device_id=0)
        green.set_context()
        for wait in (
            lambda: gpuevent.Event().record().synchronize(20),
            lambda: old.record().synchronize(20),
            lambda: gpuevent.Event(context=primary).record().synchronize(20),
            lambda: gpuevent.Event().record(torch.cuda.current_stream()).synchronize(20),
            lambda: gpuevent.Stream.wrap(torch.cuda.current_stream()).synchronize(20),
        ):
            with gpuevent.Timer() as timer, trace.zone("sleep"):
                torch.cuda._sleep(100_000_000)
            wait()
            print(torch.cuda.current_stream().query(), timer.elapsed_ms > 20)
        trace.write("/dev/null")
        print(trace.summary()["sleep"].min_ms > 20)
        green.pop_context()
    """
    assert run_python(script).split()[-11:] == ["True"] * 11


def test_pytorchs_generic_streams_and_events_work(torch, hold):
    stream, theirs = torch.Stream("cuda"), torch.Event("cuda", enable_timing=True)
    other = Stream(non_blocking=True)
    other.wait_event(theirs)  # never recorded, so there is nothing to wait for
    gate = hold(stream)
    with stream:
        ours = [Event().record(given) for given in (stream, torch.accelerator.current_stream())]
    theirs.record(stream)
    other.wait_event(theirs)
    assert not any(pending.query() for pending in (*ours, Event.wrap(theirs), other))
    gate.open()
    gpuevent.synchronize_all([*ours, theirs], PATIENCE)
    assert ours[0].elapsed_time(theirs) >= 0
    with pytest.raises(TypeError, match="cpu"):
        Event().record(torch.Stream("cpu"))


def test_a_stream_from_outside_pytorchs_pool_may_be_destroyed_after_use(torch):
    pooled = torch.cuda.Stream()
    lasting_streams.clear()  # of earlier tests' streams, whose addresses come round again
    with Stream(non_blocking=True) as ours:
        external = torch.cuda.ExternalStream(ours.native)
        for stream in (external, pooled):
            with torch.cuda.stream(stream):
                Event().record().record(stream).synchronize(PATIENCE)
    assert lasting_streams[external.cuda_stream] is None
    assert lasting_streams[pooled.cuda_stream] is not None
    Context().synchronize(PATIENCE)


def test_the_first_wait_for_a_context_times_out_though_it_makes_pytorchs_pool(torch):
    script = """
        import time, gpuevent, torch
        torch.cuda._sleep(4_000_000_000)  # two seconds or more
        began = time.monotonic()
        try:
            gpuevent.Context().synchronize(0.1)
        except TimeoutError:
            print(time.monotonic() - began)
    """
    assert float(run_python(script)) < 1.5


def test_a_wrap_names_the_zones_on_a_pytorch_stream(torch):
    stream, trace = torch.cuda.Stream(), gpuevent.Trace()
    Stream.wrap(stream).set_name("copy")
    with trace.zone("given", stream), torch.cuda.stream(stream), trace.zone("current"):
        pass
    assert [zone.stream_name for zone in finished_zones(trace)] == ["copy", "copy"]
    assert Stream.wrap(stream) == Stream.wrap(stream.cuda_stream)


def test_timers_and_zones_in_a_pytorch_graph_time_each_replay(torch):
    graph, trace = torch.cuda.CUDAGraph(), gpuevent.Trace()
    with torch.cuda.graph(graph), gpuevent.Timer() as timer, trace.zone("sleep"), gpuevent.Timer():
        torch.cuda._sleep(SPIN_CYCLES)
    gc.collect()
    for replays in (1, 2, 3):
        graph.replay()
        assert timer.elapsed_ms > 0.5
        eventually(lambda: trace.counts().finished == replays)  # noqa: B023
    assert 0.5 < trace.read()[0][-1].duration_ms <= timer.elapsed_ms


def test_a_captured_training_step_gives_zones_forward_and_backward(torch):
    nn, trace, graph = torch.nn, gpuevent.Trace(), torch.cuda.CUDAGraph()
    model = nn.Sequential(nn.Linear(4096, 4096), nn.ReLU(inplace=True), nn.Linear(4096, 64)).cuda()
    x, side = torch.randn(4096, 4096, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with trace.instrument(model):
        with torch.cuda.stream(side):
            model(x).sum().backward()
        torch.cuda.synchronize()
        expected = model[0].weight.grad.clone()
        eager = {zone.name: zone for zone in finished_zones(trace)}
        model.zero_grad()
        trace.reset()
        with torch.cuda.graph(graph):
            model(x).sum().backward()
    for _ in range(5):
        graph.replay()
    torch.cuda.synchronize()
    eventually(lambda: trace.counts().finished == 6 * len(eager) == 48)
    summary = trace.summary()
    assert len({zone.stream_id for zone in eager.values()}) == 1
    assert {stats.count for stats in summary.values()} == {5}
    assert summary["0 backward"].min_ms > 4 * summary["2 backward"].min_ms > 0
    assert summary["0 backward"].min_ms == pytest.approx(summary["0"].min_ms, rel=0.5)
    torch.testing.assert_close(model[0].weight.grad, expected)


def test_do_bench_agrees_with_tritons(torch):
    theirs = pytest.importorskip("triton.testing").do_bench
    weight = torch.randn(4096, 4096, device="cuda", requires_grad=True)

    def work():
        weight.sin().sum().backward()

    options = {"grad_to_none": [weight], "quantiles": [0.5, 0.2, 0.8]}
    ours, expected = gpuevent.do_bench(work, **options), theirs(work, 5, 25, **options)
    assert 0.02 < ours[1] <= ours[0] <= ours[2]
    assert ours[0] < expected[0] * 1.1
    assert list(inspect.signature(gpuevent.do_bench).parameters) == list(
        inspect.signature(theirs).parameters
    )


def test_we_open_pytorchs_ipc_handle(torch, hold):
    stream, event = torch.cuda.Stream(), torch.cuda.Event(interprocess=True)
    handle = event.ipc_handle()
    script = """
        import gpuevent
        event = gpuevent.Event.from_ipc_handle(bytes.fromhex(input()))
        print("opened")
        input()
        print(event.query())
        event.synchronize(20)
        print(event.query())
    """
    with child(script) as process:
        tell(process, handle.hex())
        assert hear(process) == "opened"
        gate = hold(stream)
        event.record(stream)
        tell(process, "recorded")
        assert hear(process) == "False"
        gate.open()
        eventually(event.query)
        assert hear(process) == "True"


def test_pytorch_opens_our_ipc_handle(torch):
    script = """
        import gpuevent, support
        stream, event = gpuevent.Stream(non_blocking=True), gpuevent.Event(interprocess=True)
        print(event.ipc_handle().hex())
        input()
        gate = support.Gate(stream)
        event.record(stream)
        print("recorded")
        input()
        gate.open()
        event.synchronize(20)
        input()
    """
    with child(script) as process:
        handle = bytes.fromhex(hear(process))
        event = torch.cuda.Event.from_ipc_handle(torch.device("cuda", 0), handle)
        tell(process, "opened")
        assert hear(process) == "recorded"
        assert not event.query()
        tell(process, "open the gate")
        eventually(event.query)
        del event


def test_cupy_streams_and_events_work(cupy, hold):
    stream = cupy.cuda.Stream(non_blocking=True)
    gate = hold(stream)
    ours, theirs = Event().record(stream), Event.wrap(stream.record(cupy.cuda.Event()))
    assert not ours.query()
    assert not theirs.query()
    gate.open()
    gpuevent.synchronize_all([ours, theirs], PATIENCE)
    assert ours.elapsed_time(theirs) >= 0


def test_no_stream_means_cupys_current_one(cupy, hold):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with gpuevent.Timer() as timer:
            Stream.wrap(stream).delay(0.02)
        assert timer.elapsed_ms > 19.9
        gate = hold(stream)
        assert not Event().record().query()
        gate.open()


def test_a_zone_keeps_cupys_stream_until_it_ends(cupy):
    trace = gpuevent.Trace()
    with cupy.cuda.Stream(non_blocking=True):
        zone = trace.begin("outlives its block")
    gc.collect()
    trace.end(zone)
    assert len(finished_zones(trace)) == 1


def test_cuda_core_streams_and_events_work(backend, hold):
    device = framework("cuda.core").Device()
    device.set_current()
    stream = device.create_stream()
    gate = hold(stream)
    ours, theirs = Event().record(stream), stream.record()
    wrapped = Event.wrap(theirs, enable_timing=False)
    assert not ours.query()
    assert not wrapped.query()
    gate.open()
    gpuevent.synchronize_all([ours, wrapped, theirs], PATIENCE)
    assert theirs.is_done


@pytest.mark.parametrize("kind", ["null", "ptds"])
def test_cupys_special_streams_work(cupy, kind):
    stream = getattr(cupy.cuda.Stream, kind)
    with gpuevent.Timer(stream) as timer:
        Stream.wrap(stream).delay(0.002)
    assert timer.elapsed_ms > 1.9


def test_bench_times_cupy_work(cupy):
    stream, size = cupy.cuda.Stream(non_blocking=True), 256 << 20
    memory = cupy.cuda.alloc(size)
    result = gpuevent.bench(lambda: memory.memset_async(1, size, stream), stream)
    assert result.median_ms > 0.01, result
    assert "no_work" not in result.warnings


def test_a_context_record_leaves_a_cupy_capture_whole(cupy):
    context, event, total = Context(), Event(), cupy.zeros(4, dtype="uint8")
    context.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        total.data.memset_async(7, total.nbytes, stream)
        with pytest.raises(gpuevent.Error) as caught:
            event.record(context)
        stream.end_capture().launch(stream)
    context.synchronize(PATIENCE)
    assert caught.value.status is Status.CAPTURED
    assert total.tolist() == [7] * 4


def test_a_jax_product_is_waited_for_and_timed_through_the_context(backend):
    if not on_real_gpu() or importlib.util.find_spec("jax") is None:
        pytest.skip("needs JAX and a real GPU")
    # In a process of its own, since JAX and PyTorch may bring different CUDA libraries.
    script = """
        import asyncio, time
        import gpuevent, jax
        if jax.default_backend() != "gpu":
            print("no GPU")
            raise SystemExit

        @jax.jit
        def product(a):
            return jax.numpy.matmul(a, a, precision="highest")

        def ms_until(wait):
            before = time.perf_counter()
            result = product(a)
            wait(result)
            return 1000 * (time.perf_counter() - before)

        a, context = jax.numpy.ones((12288, 12288)), gpuevent.Context("cuda", 0)
        theirs = min(ms_until(jax.block_until_ready) for _ in range(3))
        blocked = ms_until(lambda _: context.synchronize(timeout=20))
        awaited = ms_until(lambda _: asyncio.run(asyncio.wait_for(context, 20)))
        before = time.perf_counter()
        with gpuevent.Timer(context) as timer:
            result = product(a)
        timed = timer.elapsed_ms
        print(theirs, blocked, awaited, timed, 1000 * (time.perf_counter() - before))
    """
    last_line = run_python(script, XLA_PYTHON_CLIENT_PREALLOCATE="false").splitlines()[-1]
    if last_line == "no GPU":
        pytest.skip("needs a JAX built for CUDA")
    theirs, blocked, awaited, timed, around_the_timer = map(float, last_line.split())
    assert theirs > 10, "the product is too short to tell a wait from none"
    assert min(blocked, awaited, timed) > 0.8 * theirs, last_line
    assert timed < around_the_timer, last_line


def test_an_upload_that_escapes_to_a_stream_of_pytorchs_gets_no_verdict(torch):
    host, side = torch.empty(64 << 20, dtype=torch.uint8).pin_memory(), torch.cuda.Stream()
    device = host.cuda()

    def escaping():
        torch.cuda._sleep(1000)
        with torch.cuda.stream(side):
            device.copy_(host, non_blocking=True)

    found = gpuevent.compare(lambda: device.copy_(host, non_blocking=True), escaping)
    torch.cuda.synchronize()
    assert (found.verdict, "other_streams" in found.warnings) == ("unsure", True)


@pytest.mark.parametrize("way", ["torch.cuda.stream", "with", "plain", "accelerator", "cupy"])
def test_a_short_upload_that_escapes_is_found_though_the_host_is_slow(torch, cupy, way):
    host, side = torch.empty(4 << 20, dtype=torch.uint8).pin_memory(), torch.cuda.Stream()
    device, main = host.cuda(), torch.cuda.current_stream()
    theirs = cupy.cuda.Stream(non_blocking=True)
    array, pinned = cupy.asarray(device), host.numpy()

    def upload():
        device.copy_(host, non_blocking=True)
        time.sleep(0.002)

    def escaping():
        torch.cuda._sleep(1000)
        if way == "cupy":
            with theirs:
                array.data.copy_from_host_async(pinned.ctypes.data, pinned.nbytes)
                time.sleep(0.002)
        elif way == "plain":
            with torch.Stream():
                upload()
        elif way == "accelerator":
            torch.accelerator.set_stream(side)
            upload()
            torch.accelerator.set_stream(main)
        else:
            with side if way == "with" else torch.cuda.stream(side):
                upload()

    found = gpuevent.compare(upload, escaping)
    torch.cuda.synchronize()
    assert (found.verdict, "other_streams" in found.warnings) == ("unsure", True)


def test_an_upload_that_the_host_waits_for_gets_no_verdict_and_keeps_the_gate(torch):
    host, side = torch.empty(4 << 20, dtype=torch.uint8).pin_memory(), torch.cuda.Stream()
    device = host.cuda()

    def awaited():
        with torch.cuda.stream(side):
            device.copy_(host, non_blocking=True)
        side.synchronize()
        torch.cuda._sleep(1000)

    found = gpuevent.compare(lambda: device.copy_(host, non_blocking=True), awaited)
    assert (found.verdict, "other_streams" in found.warnings) == ("unsure", True)
    assert "gate" in found.applied


@pytest.mark.parametrize("switches", [100, 200, 300, 450, 700])
def test_work_that_only_switches_streams_many_times_is_no_escape(torch, switches):
    side = torch.cuda.Stream()

    def switching():
        for _ in range(switches):
            with torch.cuda.stream(side):
                pass
        torch.cuda._sleep(1000)

    assert "other_streams" not in gpuevent.bench(switching).warnings


def test_an_upload_that_escapes_is_found_though_the_work_loses_its_gate(torch):
    host, side = torch.empty(8 << 20, dtype=torch.uint8).pin_memory(), torch.cuda.Stream()
    device = host.cuda()

    def escaping():
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            device.copy_(host, non_blocking=True)

    found = gpuevent.bench(escaping)
    torch.cuda.synchronize()
    assert {"gate_opened", "other_streams"} <= set(found.warnings)


def test_compiled_work_that_forks_and_joins_keeps_its_gate_and_is_compiled_no_more(torch):
    side, values, compiled = torch.cuda.Stream(), torch.ones(1 << 20, device="cuda"), []

    def backend(graph, _):
        compiled.append(graph)
        return graph

    @torch.compiler.disable(recursive=False)
    def on_side(tensor):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            tensor.mul_(1)
        torch.cuda.current_stream().wait_stream(side)
        return tensor

    work = torch.compile(lambda: on_side(values.sin()).cos(), backend=backend)
    work()
    before = len(compiled)
    assert not {"other_streams", "gate_opened"} & set(gpuevent.bench(work).warnings)
    assert len(compiled) == before


def test_benches_break_no_capture_that_pytorch_begins_on_another_thread(torch):
    done, captures, errors = threading.Event(), [], []

    def capture():
        try:
            with torch.cuda.stream(torch.cuda.Stream()):
                while not done.is_set():
                    graph = torch.cuda.CUDAGraph()
                    graph.capture_begin(capture_error_mode="thread_local")
                    torch.cuda._sleep(1)
                    graph.capture_end()
                    captures.append(None)
        except RuntimeError as error:
            errors.append(error)

    thread = threading.Thread(target=capture)
    thread.start()
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(10):
                gpuevent.bench(lambda: torch.cuda._sleep(20_000), max_samples=12)
    finally:
        done.set()
        thread.join()
    assert (errors, len(captures) > 10) == ([], True)


def test_a_timers_events_go_with_its_cupy_graph(cupy):
    if not hasattr(cupy.cuda.Graph, "host_funcargs"):
        pytest.skip("needs CuPy 14")
    stream, values = cupy.cuda.Stream(non_blocking=True), cupy.ones(1 << 20)
    values += 1
    cupy.cuda.Device().synchronize()
    with stream:
        stream.begin_capture()
        with gpuevent.Timer(stream) as timer:
            values += 1
        graph = stream.end_capture()
    events = [weakref.ref(event) for event in timer._events]
    graph.launch(stream)
    assert timer.elapsed_ms > 0
    del timer
    graph.launch(stream)
    stream.synchronize()
    assert all(event() for event in events)
    del graph
    assert not any(event() for event in events)


def test_on_a_full_device_a_cold_bench_borrows_pytorchs_memory(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (48 << 20, 80 << 30))
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    assert "flush" in gpuevent.bench(lambda: torch.cuda._sleep(1000), cold=True).applied
    assert torch.cuda.max_memory_allocated() >= before + (16 << 20)
    assert torch.cuda.memory_allocated() <= before
