"""Comparisons and sustained benches."""

import math
import re

import pytest
from support import on_cuda

import gpuevent


def test_compare_gives_a_verdict_on_the_candidate(stream: gpuevent.Stream) -> None:
    found = gpuevent.compare(
        lambda: stream.delay(0.02), lambda: stream.delay(0.0002), stream, max_time=math.inf
    )
    assert (found.verdict, found.stop_reason) == ("faster", "converged")
    assert found.ratio_low <= found.ratio <= found.ratio_high < 1
    assert found.baseline_ms > 19
    assert (found.clock_mhz is not None) == on_cuda()
    assert f"{found.rounds} rounds" in repr(found)


def test_a_difference_within_the_margin_is_none(stream: gpuevent.Stream) -> None:
    found = gpuevent.compare(
        lambda: stream.delay(0.004),
        lambda: stream.delay(0.0042),
        stream,
        margin=0.5,
        max_time=math.inf,
    )
    assert found.verdict == "same"


def test_compare_takes_the_options_of_bench(stream: gpuevent.Stream) -> None:
    calls: list[str] = []
    found = gpuevent.compare(
        lambda: calls.append("a"),
        lambda: calls.append("b"),
        stream,
        setup=lambda: calls.append("s"),
        warmup_runs=1,
        min_samples=2,
        max_samples=2,
    )
    assert re.fullmatch("(sasb|sbsa){3}", "".join(calls))
    assert (found.verdict, found.rounds) == ("unsure", 2)


def test_bad_options_of_compare_are_named(stream: gpuevent.Stream) -> None:
    with pytest.raises(TypeError, match="speed"):
        gpuevent.compare(pytest.fail, pytest.fail, stream, speed=1)
    with pytest.raises(gpuevent.Error, match="margin"):
        gpuevent.compare(pytest.fail, pytest.fail, stream, margin=2)


def test_a_sustained_bench_says_when_its_load_was_too_short(stream: gpuevent.Stream) -> None:
    result = gpuevent.bench(
        lambda: stream.delay(0), stream, sustained=True, warmup_runs=1, min_samples=3, max_samples=3
    )
    assert "drift" in result.warnings
    assert result.clock_step_ms > 0
