"""What needs a process of its own: fork, exit, signals, IPC and process-wide switches."""

import pickle
import re

import pytest
from support import PATIENCE, TESTS, child, hear, run_python, tell

import gpuevent


def test_the_readme_example_runs(backend, tmp_path):
    example = re.search(r"```python\n(.*?)```", (TESTS.parent / "README.md").read_text(), re.S)[1]
    assert "<BenchResult median" in run_python(f"import os; os.chdir('{tmp_path}')\n{example}")
    assert (tmp_path / "trace.json").exists()


def test_importing_starts_nothing_so_a_forked_worker_can(backend):
    script = """
        import os, sys, gpuevent
        trace = gpuevent.Trace()
        maps = open("/proc/self/maps").read()
        assert not any(name in maps for name in ("libcuda.so", "libfakecuda", "libOpenCL"))
        assert len(os.listdir("/proc/self/task")) == 1
        assert not {"asyncio", "torch"} & set(sys.modules)
        if os.fork() == 0:
            stream = gpuevent.Stream()
            with trace.zone("request", stream):
                stream.delay(0.001)
            stream.synchronize()
            print("served")
        else:
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(script) == "served"


def test_a_forked_child_gets_its_own_notifier():
    script = """
        import asyncio, os, sys, warnings, gpuevent
        warnings.simplefilter("ignore", DeprecationWarning)

        def wait_both_ways():
            stream = gpuevent.Stream()
            stream.delay(0.05)
            stream.synchronize()
            stream.delay(0.01)
            asyncio.run(asyncio.wait_for(stream, 10))
            return stream

        inherited = wait_both_ways()
        if os.fork() == 0:
            try:
                inherited.query()
            except gpuevent.Error as error:
                print(error.status.name, wait_both_ways().query())
        else:
            print(os.wait()[1], wait_both_ways().query())
    """
    assert run_python(script, GPUEVENT_BACKEND="host").split() == ["FORKED", "True", "0", "True"]


def test_exit_is_quiet_with_everything_still_alive(backend):
    script = """
        import atexit, threading, gpuevent
        stream, trace = gpuevent.Stream(non_blocking=True), gpuevent.Trace()
        context = stream.context
        zone = trace.zone("open", stream)
        zone.__enter__()
        atexit.register(gpuevent.Context("host").synchronize)
        stream.delay(0.3)
        events = [gpuevent.Event(context=context).record(stream) for _ in range(100)]
        events.append(events)
        threading.Thread(target=events[0].synchronize, daemon=True).start()
        print("leaving")
    """
    assert run_python(script) == "leaving"


def test_a_context_wait_obeys_ctrl_c(backend):
    script = """
        import os, signal, gpuevent, support
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stream = gpuevent.Stream()
        stream.delay(0.01)
        stream.context.synchronize()
        print(stream.query())
        gate = support.Gate(stream)
        try:
            with support.during_the_wait(lambda: os.kill(os.getpid(), signal.SIGINT)):
                stream.context.synchronize()
        except KeyboardInterrupt:
            print(stream.query())
        gate.open()
    """
    assert run_python(script).split() == ["True", "False"]


def test_a_record_into_a_full_queue_lets_other_threads_run(needs_cuda):
    script = """
        import threading, gpuevent, support
        stream, events = gpuevent.Stream(non_blocking=True), [gpuevent.Event() for _ in range(3000)]
        gate, recorded = support.Gate(stream), []
        record_all = lambda: [recorded.append(event.record(stream)) for event in events]
        thread = threading.Thread(target=record_all)
        thread.start()
        support.eventually(lambda: len(recorded) > 500)
        thread.join(0.2)
        print(thread.is_alive())
        gate.open()
        thread.join()
        print(len(recorded))
    """
    assert run_python(script).split() == ["True", "3000"]


@pytest.mark.parametrize("closed", ["event", "stream"])
def test_closing_a_wrapper_that_a_blocked_record_uses_lets_other_threads_run(closed, needs_cuda):
    script = f"""
        import contextlib, threading, gpuevent, support
        owners = gpuevent.Event(), gpuevent.Stream(non_blocking=True)
        event, stream = (type(owner).wrap(owner.native) for owner in owners)
        gate, recorded = support.Gate(stream), []

        def record_until_closed():
            with contextlib.suppress(ValueError):
                while True:
                    recorded.append(event.record(stream))

        thread = threading.Thread(target=record_until_closed)
        thread.start()
        support.eventually(lambda: len(recorded) > 500)
        thread.join(0.2)
        threading.Timer(0.05, gate.open).start()
        {closed}.close()
        thread.join()
        print({closed}.closed)
    """
    assert run_python(script) == "True"


def test_another_process_waits_for_our_event(needs_cuda, held):
    event = gpuevent.Event(interprocess=True).record(held)
    script = """
        import gpuevent
        event = gpuevent.Event.from_ipc_handle(bytes.fromhex(input()))
        print(event.query())
        event.synchronize(20)
        print(event.query())
    """
    with child(script) as process:
        tell(process, event.ipc_handle().hex())
        assert hear(process) == "False"
        held.gate.open()
        event.synchronize(PATIENCE)
        assert hear(process) == "True"


def test_an_interprocess_event_goes_through_a_queue_and_back(needs_cuda, tmp_path):
    program = tmp_path / "program.py"
    program.write_text("""
import multiprocessing, gpuevent, support

def receive(inbox, outbox):
    event = inbox.get()
    outbox.put(event.query())
    event.synchronize(20)
    outbox.put(event)

if __name__ == "__main__":
    spawn = multiprocessing.get_context("spawn")
    there, back = spawn.Queue(), spawn.Queue()
    worker = spawn.Process(target=receive, args=(there, back))
    worker.start()
    stream = gpuevent.Stream(non_blocking=True)
    gate = support.Gate(stream)
    event = gpuevent.Event(interprocess=True, context=stream.context).record(stream)
    there.put(event)
    print(back.get(timeout=20))
    gate.open()
    event.synchronize(20)
    print(back.get(timeout=20) is event)
    worker.join()
""")
    output = run_python(f"import runpy; runpy.run_path('{program}', run_name='__main__')")
    assert output.split() == ["False", "True"]


def test_an_event_whose_sender_has_closed_it_is_refused(needs_cuda):
    with gpuevent.Event(interprocess=True) as event:
        data = pickle.dumps(event)
    with pytest.raises(gpuevent.Error) as caught:
        pickle.loads(data)
    assert caught.value.status is gpuevent.Status.INVALID_ARGUMENT


def test_without_a_driver_the_error_says_so(tmp_path):
    script = """
        import gpuevent
        try:
            gpuevent.Event()
        except gpuevent.Error as error:
            print(error.status.name, error)
    """
    output = run_python(script, GPUEVENT_BACKEND=None, GPUEVENT_CUDA_LIBRARY=tmp_path / "no.so")
    assert output.startswith("NO_DRIVER")
    assert "no.so" in output


def test_without_opencl_every_probe_says_no():
    script = """
        from gpuevent import opencl
        opencl.set_use_opencl(True)
        opencl.finish()
        print(opencl.have_opencl(), opencl.use_opencl())
        print(opencl.have_amd_blas(), opencl.have_amd_fft())
    """
    assert run_python(script, GPUEVENT_OPENCL_LIBRARY="disabled").split() == ["False"] * 4


def test_opencl_finishes_and_switches_off():
    script = """
        import gpuevent
        from gpuevent import opencl
        if not opencl.use_opencl():
            raise SystemExit(print("none"))
        stream = gpuevent.Stream(context=gpuevent.Context("opencl"))
        stream.delay(0.05)
        opencl.finish()
        opencl.set_use_opencl(False)
        try:
            gpuevent.Context("opencl")
        except gpuevent.Error as error:
            print(stream.query(), opencl.have_opencl(), opencl.use_opencl(), error.status.name)
    """
    last_line = run_python(script).splitlines()[-1]
    if last_line == "none":
        pytest.skip("needs an OpenCL device")
    assert last_line == "True True False DISABLED"
