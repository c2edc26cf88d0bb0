"""How long GPU work takes."""

from collections.abc import Callable
from ctypes import byref, c_double, c_int32, c_size_t, sizeof
from dataclasses import dataclass
from typing import Literal

from . import _abi
from ._errors import check
from ._handle import Handle
from ._library import lib
from ._stream import StreamLike, as_stream
from ._values import count_or_default, filled, name_of, timeout_ns, to_record

_FLUSHES = {"read": 0, "write": _abi.BENCH_FLUSH_BY_WRITING}


@dataclass(frozen=True, repr=False)
class BenchResult:
    """Times are calibrated if "calibration" is in `applied`."""

    median_ms: float
    median_low_ms: float
    """With `median_high_ms`, the median's 95% confidence interval."""
    median_high_ms: float
    mean_ms: float
    min_ms: float
    max_ms: float
    q1_ms: float
    q3_ms: float
    p99_ms: float
    raw_median_ms: float
    offset_ms: float
    """What calibration took off each sample."""
    count: int
    samples_ms: tuple[float, ...]
    applied: tuple[str, ...]
    """Of "gate", "calibration" and "flush"."""
    warnings: tuple[str, ...]
    """Of "drift", "noise", "no_work" (is the work on another stream?) and "gate_opened"."""
    stop_reason: str
    """One of "converged", "sample_limit" and "time_limit"."""

    def __repr__(self) -> str:
        scale, unit = (1000, "us") if self.median_ms < 1 else (1, "ms")
        median, low, high = (
            f"{ms * scale:.3f}" for ms in (self.median_ms, self.median_low_ms, self.median_high_ms)
        )
        parts = [f"median {median} {unit} (95%: {low} to {high}), {self.count} samples"]
        if self.applied:
            parts.append(f"applied: {', '.join(self.applied)}")
        if self.warnings:
            parts.append(f"warnings: {', '.join(self.warnings)}")
        return f"<BenchResult {'; '.join(parts)}>"


class _Bench(Handle):
    _destroy = lib.evt_bench_destroy

    def run(self, fn: Callable[[], object], setup: Callable[[], object] | None) -> None:
        more = c_int32()
        while True:
            check(lib.evt_bench_next(self._handle, byref(more)))
            if not more:
                return
            if setup is not None:
                setup()
                check(lib.evt_bench_start(self._handle))
            fn()

    def result(self) -> BenchResult:
        stats = filled(_abi.BenchStats, lib.evt_bench_result, self._handle)
        samples, count = (c_double * stats.count)(), c_size_t()
        check(lib.evt_bench_samples(self._handle, samples, stats.count, byref(count)))
        return to_record(
            BenchResult,
            stats,
            samples_ms=tuple(samples[: count.value]),
            applied=tuple(name for name, bit in _abi.APPLIED.items() if stats.applied & bit),
            warnings=tuple(name for name, bit in _abi.WARNING.items() if stats.warnings & bit),
            stop_reason=name_of(stats.stop_reason, _abi.STOP),
        )


def _time_or_default(name: str, seconds: float | None) -> int:
    return 0 if seconds is None else timeout_ns(seconds, name) or 1  # 0 would mean the default


def bench(  # noqa: PLR0913
    fn: Callable[[], object],
    stream: StreamLike | None = None,
    cold: bool = False,
    setup: Callable[[], object] | None = None,
    *,
    flush: Literal["read", "write"] = "read",
    gate: bool = True,
    calibrate: bool = True,
    warmup_runs: int | None = None,
    min_samples: int | None = None,
    max_samples: int | None = None,
    max_time: float | None = None,
    timeout: float | None = None,
    target_noise: float | None = None,
) -> BenchResult:
    """Times the work that `fn` queues on `stream`, by default PyTorch's current one.

    `cold` flushes the L2 cache before each sample by reading; `flush="write"` does so by writing,
    as Triton does, and implies `cold`. `setup` runs untimed before each call of `fn`. Turn `gate`
    off if `fn` waits for the GPU. `max_time` bounds the sampling and `timeout` one run, in seconds.
    `target_noise` is the share of the median within which its interval must lie to stop early.
    None means the library's default, and `math.inf` no time limit.
    """
    if flush not in _FLUSHES:
        raise ValueError(f"flush must be 'read' or 'write', not {flush!r}")
    options = _abi.BenchOptions(
        size=sizeof(_abi.BenchOptions),
        flags=_FLUSHES[flush]
        | (_abi.BENCH_COLD if cold else 0)
        | (0 if setup is None else _abi.BENCH_MANUAL_START)
        | (0 if gate else _abi.BENCH_NO_GATE)
        | (0 if calibrate else _abi.BENCH_NO_CALIBRATION),
        warmup_runs=count_or_default("warmup_runs", warmup_runs),
        min_samples=count_or_default("min_samples", min_samples),
        max_samples=count_or_default("max_samples", max_samples),
        max_time_ns=_time_or_default("max_time", max_time),
        timeout_ns=_time_or_default("timeout", timeout),
        target_noise=target_noise or 0,
    )
    target = as_stream(stream)
    with _Bench._made_by(lib.evt_bench_create, target._handle, byref(options)) as session:
        session.run(fn, setup)
        return session.result()
