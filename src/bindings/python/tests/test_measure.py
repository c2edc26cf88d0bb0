"""Benches and traces."""

import json
import math
import os
import statistics
import time
from contextlib import ExitStack

import pytest
from support import PATIENCE, eventually, on_cuda

import gpuevent
from gpuevent import Status, Trace

pytestmark = pytest.mark.usefixtures("backend")


def settle(trace):
    eventually(lambda: trace.counts().pending == 0)


def measures(result, ms):
    """Without a gate, the time of a busy host comes on top."""
    return ms * 0.95 < result.median_ms < (ms * 1.05 if "gate" in result.applied else ms + 3)


def test_a_bench_measures_a_delay(stream):
    result = gpuevent.bench(lambda: stream.delay(0.002), stream)
    assert measures(result, 2), result
    assert result.min_ms <= result.q1_ms <= result.median_ms <= result.q3_ms <= result.max_ms
    assert len(result.samples_ms) == result.count >= 10
    assert statistics.mean(result.samples_ms) == pytest.approx(result.mean_ms)
    assert result.stop_reason in ("converged", "time_limit")
    assert f"median {result.median_ms:.3f} ms" in repr(result)


def test_amounts_become_rates(stream):
    def work():
        stream.delay(0.001)

    result = gpuevent.bench(work, stream, flops=2e9, bytes=10**6)
    assert result.flops_per_second == pytest.approx(2e12 / result.median_ms)
    assert result.bytes_per_second == pytest.approx(1e9 / result.median_ms)
    assert f"{2 / result.median_ms:.4g} TFLOP/s; {1 / result.median_ms:.4g} GB/s" in repr(result)
    assert gpuevent.bench(work, stream, bytes=0).flops_per_second is None
    for bad in ({"flops": -1}, {"bytes": math.nan}, {"bytes": "1 GB"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            gpuevent.bench(lambda: pytest.fail("it ran"), stream, **bad)


def test_the_options_reach_the_library(stream):
    calls = []

    def work():
        calls.append(stream.delay(0.0005))

    limits = {"warmup_runs": 3, "min_samples": 5, "max_samples": 5, "max_time": math.inf}
    result = gpuevent.bench(work, stream, gate=False, timeout=PATIENCE, **limits)
    assert (len(calls), result.count, result.applied) == (8, 5, ())


@pytest.mark.parametrize(
    ("options", "applied"),
    [
        ({}, ("gate", "calibration")),
        ({"calibrate": False}, ("gate",)),
        ({"cold": True}, ("gate", "calibration", "flush")),
        ({"flush": "write"}, ("gate", "calibration", "flush")),
    ],
)
def test_the_result_says_what_was_applied(options, applied, stream):
    result = gpuevent.bench(lambda: stream.delay(0.00005), stream, **options)
    assert result.applied == (applied if on_cuda() else ()), result


def test_setup_runs_untimed_before_each_call(stream):
    calls = []

    def step(name, seconds):
        calls.append(name)
        stream.delay(seconds)

    result = gpuevent.bench(
        lambda: step("work", 0.001), stream, False, lambda: step("setup", 0.005)
    )
    assert calls == ["setup", "work"] * (len(calls) // 2)
    assert measures(result, 1), result


def test_no_stream_benches_the_default_one():
    result = gpuevent.bench(lambda: gpuevent.Stream.default().delay(0.002))
    assert measures(result, 2), result


def test_work_that_blocks_behind_the_gate_is_reported(needs_cuda, stream):
    result = gpuevent.bench(lambda: stream.synchronize(PATIENCE), stream)
    assert "gate_opened" in result.warnings
    assert "gate_opened" in repr(result)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_in_a_bench_leaves_the_stream_free(error, stream):
    calls = []

    def work():
        calls.append(stream.delay(0.0001))
        if len(calls) == 4:
            raise error

    with pytest.raises(error) as caught:
        gpuevent.bench(work, stream, warmup_runs=2)
    stream.synchronize(PATIENCE)
    assert caught.traceback[1].locals["session"].closed


def test_a_run_that_is_too_long_times_out(stream):
    with pytest.raises(TimeoutError):
        gpuevent.bench(lambda: stream.delay(0.3), stream, timeout=0.005)
    stream.synchronize(PATIENCE)


@pytest.mark.parametrize(
    "options", [{"flush": "both"}, {"min_samples": -1}, {"max_samples": 2**32}, {"max_time": -1}]
)
def test_bad_bench_options_are_named(options, stream):
    with pytest.raises(ValueError, match=next(iter(options))):
        gpuevent.bench(lambda: None, stream, **options)


def test_zones_nest_and_are_summarised(stream):
    trace = Trace()

    @trace.zone("inner", stream)
    def inner():
        stream.delay(0.001)

    with trace.zone("outer", stream):
        inner()
        inner()
    settle(trace)
    summary = trace.summary()
    assert [(name, stats.count) for name, stats in summary.items()] == [("outer", 1), ("inner", 2)]
    assert summary["outer"].total_ms >= summary["inner"].total_ms > 1.9


def test_reading_follows_a_cursor(stream):
    trace, before = Trace(), time.monotonic_ns()
    assert (trace.read(), trace.summary()) == (([], 0), {})
    stream.set_name("träck")
    for _ in range(600):
        with trace.zone("zoné \udcff", stream):
            pass
    settle(trace)
    zones, cursor = trace.read()
    assert len({zone.id for zone in zones}) == cursor == 600
    assert (zones[0].name, zones[0].stream_name) == ("zoné \udcff", "träck")
    assert before - 2e6 < zones[0].begin_ns <= zones[-1].end_ns < time.monotonic_ns() + 2e6
    assert trace.read(cursor) == ([], cursor)


def test_a_zone_never_waits(held):
    trace = Trace()
    with trace.zone("held", held):
        assert trace.counts().open == 1
    assert trace.counts().pending == 1


def test_an_exception_ends_its_zone_and_is_not_hidden(stream):
    trace = Trace()
    with pytest.raises(ZeroDivisionError), trace.zone("failing", stream):
        _ = 1 / 0
    settle(trace)
    assert (trace.counts().open, trace.counts().finished) == (0, 1)
    with pytest.warns(RuntimeWarning), pytest.raises(ZeroDivisionError), trace.zone("end", stream):
        _ = (trace.close(), 1 / 0)


def test_leaving_an_evicted_zone_is_no_error(stream):
    trace = Trace(in_flight_zones=4)
    with pytest.warns(RuntimeWarning, match="evicted"), ExitStack() as zones:
        for _ in range(6):
            zones.enter_context(trace.zone("crowd", stream))
    assert trace.counts().dropped >= 2
    assert trace.counts().open == 0


def test_a_trace_is_written_as_json(stream, tmp_path):
    trace, name = Trace(label="server"), 'say "hi"\n'
    with trace.zone(name, stream):
        stream.delay(0.03)
    trace.write(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(e["name"], e["pid"]) for e in events if e["ph"] == "X"] == [(name, os.getpid())]
    assert [e["args"]["name"] for e in events if e["name"] == "process_name"] == ["server"]
    with pytest.raises(OSError, match="missing") as caught:
        trace.write(tmp_path / "missing" / "trace.json")
    assert caught.value.status is Status.IO
    with pytest.raises(ValueError, match="null"):
        trace.write(f"{tmp_path}/a\0b")


def test_a_zone_that_cannot_be_traced_runs_its_block_and_warns_once(stream):
    trace, ran = Trace(), []
    bad = [("x" * 256, stream, 0), (7, stream, 0), ("a", "no stream", 0), ("a", stream, -1)]
    with pytest.warns(RuntimeWarning, match="255 bytes") as warned:
        for name, target, tag in bad:
            with trace.zone(name, target, tag=tag):
                ran.append(name)
    assert (len(ran), len(warned), trace.counts().dropped) == (4, 1, 4)


def test_zones_have_tags_and_can_be_switched_off_and_reset(stream):
    trace = Trace()
    with trace.zone("request", stream, tag=2**64 - 1):
        stream.synchronize(PATIENCE)
        (running,) = trace.unfinished()
    assert (running.state, running.tag) == ("running", 2**64 - 1)
    trace.enabled = False
    with trace.zone("ignored", stream):
        assert not trace.enabled
    settle(trace)
    (zone,), _ = trace.read()
    assert (zone.tag, zone.state, zone.source) == (2**64 - 1, "finished", "stream")
    assert zone.queued_ns <= zone.begin_ns
    assert trace.summary()["request"].median_lead_ms >= 0
    trace.reset()
    assert (trace.summary(), trace.counts().finished) == ({}, 1)


def test_a_stall_writes_the_dump(stream, tmp_path):
    trace = Trace(stall=0.01, dump=tmp_path / "stall.json", survive_faults=True)
    with trace.zone("stuck", stream):
        eventually(lambda: trace.counts().dumps == 1)
    assert trace.counts().dump_status is Status.OK
    assert json.loads((tmp_path / "stall.json").read_text())["otherData"]["dump_reason"] == "stall"
