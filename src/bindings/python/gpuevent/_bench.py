"""How long GPU work takes, and which of two pieces is faster."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_double, c_int32, c_size_t, sizeof
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _abi, _capture_guard, _foreign, _records, _unseen_streams, _used_streams
from ._errors import check
from ._handle import Handle
from ._library import lib
from ._stream import Stream, StreamLike, as_stream, borrowing
from ._values import count_or_default, filled, timeout_ns

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Work = Callable[[], object]
_FLUSHES = {"read": 0, "write": _abi.BENCH_FLUSH_BY_WRITING}
_LEAST_FLUSH_BYTES = 16 << 20


@dataclass(frozen=True, repr=False)
class BenchResult(_records.BenchResult):
    """What `bench` measured."""

    flops_per_second: float | None = None
    """With `bytes_per_second`, the rate at the median, if `bench` was given the amount."""
    bytes_per_second: float | None = None

    def __repr__(self) -> str:
        scale, unit = (1000, "us") if self.median_ms < 1 else (1, "ms")
        median, low, high = (
            f"{ms * scale:.3f}" for ms in (self.median_ms, self.median_low_ms, self.median_high_ms)
        )
        parts = [f"median {median} {unit} (95%: {low} to {high}), {self.count} samples"]
        parts.append(f"host {self.host_ms * 1000:.1f} us")
        if self.flops_per_second is not None:
            parts.append(f"{self.flops_per_second / 1e12:.4g} TFLOP/s")
        if self.bytes_per_second is not None:
            parts.append(f"{self.bytes_per_second / 1e9:.4g} GB/s")
        return f"<BenchResult {'; '.join(parts + _notes(self))}>"


@dataclass(frozen=True, repr=False)
class Comparison(_records.Comparison):
    """What `compare` found."""

    def __repr__(self) -> str:
        parts = [
            f"{self.verdict}: ratio {self.ratio:.4f} (99%: {self.ratio_low:.4f} to "
            f"{self.ratio_high:.4f}), {self.baseline_ms * 1000:.3f} us to "
            f"{self.candidate_ms * 1000:.3f} us, {self.rounds} rounds",
            f"{self.loop_ratio:.2f} in a loop",
        ]
        return f"<Comparison {'; '.join(parts + _notes(self))}>"


def _notes(result: BenchResult | Comparison) -> list[str]:
    notes = [f"{result.clock_mhz:.0f} MHz"] if result.clock_mhz else []
    named = {"applied": result.applied, "warnings": result.warnings}
    return notes + [f"{label}: {', '.join(names)}" for label, names in named.items() if names]


class _Bench(Handle):
    _destroy = lib.evt_bench_destroy

    def run(self, target: Stream, sides: Sequence[_Work], setup: _Work | None) -> None:
        more, side, is_inspected = c_int32(), c_int32(), c_int32()
        handle, timed = self._handle, target._handle
        with _capture_guard.guarding() as guard:
            while True:
                guard.call(lib.evt_bench_next, handle, byref(more))
                if not more:
                    return
                if len(sides) > 1:
                    check(lib.evt_bench_side(handle, byref(side)))
                if setup is not None:
                    setup()
                    guard.call(lib.evt_bench_start, handle)
                check(lib.evt_bench_inspect_stream(handle, timed, byref(is_inspected)))
                if is_inspected:
                    with _used_streams.following(handle):
                        sides[side.value]()
                else:
                    sides[side.value]()

    def result(self) -> BenchResult:
        stats = filled(_abi.BenchStats, lib.evt_bench_result, self._handle)
        samples, count = (c_double * stats.count)(), c_size_t()
        check(lib.evt_bench_samples(self._handle, samples, stats.count, byref(count)))
        return BenchResult._from_c(stats, samples_ms=tuple(samples[: count.value]))

    def comparison(self) -> Comparison:
        return Comparison._from_c(filled(_abi.Comparison, lib.evt_bench_comparison, self._handle))


class _Options(TypedDict, total=False):
    flush: Literal["read", "write"]
    gate: bool
    calibrate: bool
    sustained: bool
    whole_context: bool
    warmup_runs: int | None
    min_samples: int | None
    max_samples: int | None
    max_time: float | None
    timeout: float | None
    target_noise: float | None


def _time_or_default(name: str, seconds: float | None) -> int:
    return 0 if seconds is None else timeout_ns(seconds, name) or 1  # 0 would mean the default


def _native_options(cold: bool, setup: _Work | None, given: _Options) -> _abi.BenchOptions:
    if unknown := given.keys() - _Options.__optional_keys__:
        raise TypeError(f"a bench has no option {min(unknown)!r}")
    flush = given.get("flush", "read")
    if flush not in _FLUSHES:
        raise ValueError(f"flush must be 'read' or 'write', not {flush!r}")
    return _abi.BenchOptions(
        size=sizeof(_abi.BenchOptions),
        flags=_FLUSHES[flush]
        | (_abi.BENCH_COLD if cold else 0)
        | (0 if setup is None else _abi.BENCH_MANUAL_START)
        | (0 if given.get("gate", True) else _abi.BENCH_NO_GATE)
        | (0 if given.get("calibrate", True) else _abi.BENCH_NO_CALIBRATION)
        | (_abi.BENCH_SUSTAINED if given.get("sustained") else 0)
        | (_abi.BENCH_WHOLE_CONTEXT if given.get("whole_context") else 0),
        warmup_runs=count_or_default("warmup_runs", given.get("warmup_runs")),
        min_samples=count_or_default("min_samples", given.get("min_samples")),
        max_samples=count_or_default("max_samples", given.get("max_samples")),
        max_time_ns=_time_or_default("max_time", given.get("max_time")),
        timeout_ns=_time_or_default("timeout", given.get("timeout")),
        target_noise=given.get("target_noise") or 0,
    )


def _flush_tensor(target: Stream) -> Any:
    """Memory to flush with from PyTorch, if its cache holds nearly all that the device has.

    Otherwise None, since PyTorch might ask the driver for it in a way that breaks another thread's
    capture. Its memory is also safe to use only on its current stream.
    """
    if not _foreign.has_torch_pool() or (info := target.context.info).backend != "cuda":
        return None
    torch = sys.modules["torch"]
    size = max(2 * torch.cuda.get_device_properties(info.device).L2_cache_size, _LEAST_FLUSH_BYTES)
    free, _ = torch.cuda.mem_get_info(info.device)
    if free >= 2 * size or as_stream(torch.cuda.current_stream(info.device)) != target:
        return None
    return torch.empty(size, dtype=torch.uint8, device=f"cuda:{info.device}")


@contextmanager
def _session(target: Stream, options: _abi.BenchOptions) -> Iterator[_Bench]:
    is_cold = options.flags & (_abi.BENCH_COLD | _abi.BENCH_FLUSH_BY_WRITING)
    if (tensor := _flush_tensor(target) if is_cold else None) is not None:
        options.flush_address, options.flush_bytes = tensor.data_ptr(), tensor.numel()
    with (
        target.context as context,
        _unseen_streams.showing_all_streams(context._handle),
        _Bench._made_by(lib.evt_bench_create, target._handle, byref(options)) as session,
    ):
        yield session


def _rate(amount: float | None, milliseconds: float) -> float | None:
    if amount is None:
        return None
    return float(amount) * 1000 / milliseconds if milliseconds > 0 else math.nan


def bench(  # noqa: PLR0913
    fn: Callable[[], object],
    stream: StreamLike | None = None,
    cold: bool = False,
    setup: Callable[[], object] | None = None,
    *,
    flush: Literal["read", "write"] = "read",
    gate: bool = True,
    calibrate: bool = True,
    sustained: bool = False,
    whole_context: bool = False,
    warmup_runs: int | None = None,
    min_samples: int | None = None,
    max_samples: int | None = None,
    max_time: float | None = None,
    timeout: float | None = None,
    target_noise: float | None = None,
    flops: float | None = None,
    bytes: float | None = None,
) -> BenchResult:
    """Times the work that `fn` queues on `stream`, by default PyTorch's current one.

    `cold` flushes the L2 cache before each sample by reading; `flush="write"` does so by writing,
    as Triton does, and implies `cold`. `setup` runs untimed before each call of `fn`. Turn `gate`
    off if `fn` waits for the GPU. `max_time` bounds the sampling and `timeout` one run, in seconds.
    `target_noise` is the share of the median within which its interval must lie to stop early.
    `sustained` runs `fn` until the GPU's clock has settled before it measures, which takes seconds.
    Work that escapes to PyTorch's, CuPy's or our streams is always looked for. `whole_context`
    looks on all other streams too, and breaks any graph capture on those.
    With `min_samples` equal to `max_samples`, `fn` is called exactly `warmup_runs` times more.
    None means the library's default, and `math.inf` no time limit. `flops` and `bytes` are the
    operations and the traffic of one call, from which the result gets its rates.
    """
    for name, amount in (("flops", flops), ("bytes", bytes)):
        if amount is not None and not (isinstance(amount, Real) and 0 <= amount < math.inf):
            raise ValueError(f"{name} must be a number, zero or more, not {amount!r}")
    given = _Options(
        flush=flush,
        gate=gate,
        calibrate=calibrate,
        sustained=sustained,
        whole_context=whole_context,
        warmup_runs=warmup_runs,
        min_samples=min_samples,
        max_samples=max_samples,
        max_time=max_time,
        timeout=timeout,
        target_noise=target_noise,
    )
    native = _native_options(cold, setup, given)
    with borrowing(stream) as target, _session(target, native) as session:
        session.run(target, [fn], setup)
        result = session.result()
    ms = result.median_ms
    return replace(result, flops_per_second=_rate(flops, ms), bytes_per_second=_rate(bytes, ms))


def compare(  # noqa: PLR0913
    baseline: Callable[[], object],
    candidate: Callable[[], object],
    stream: StreamLike | None = None,
    cold: bool = False,
    setup: Callable[[], object] | None = None,
    *,
    margin: float | None = None,
    **options: "Unpack[_Options]",
) -> Comparison:
    """Runs the two in turns until it is sure whether `candidate` is faster, slower or the same.

    A difference below `margin`, by default 0.01 of the baseline's time, counts as none. The other
    arguments are those of `bench`; `setup` runs before each call of either side. If the verdict is
    "unsure", the warnings may say why; else allow a longer `max_time` or a wider margin. The
    verdict is on the GPU's time alone, and `loop_ratio` takes in the host's.
    """
    native = _native_options(cold, setup, options)
    native.flags |= _abi.BENCH_COMPARE
    native.margin = margin or 0
    with borrowing(stream) as target, _session(target, native) as session:
        session.run(target, [baseline, candidate], setup)
        return session.comparison()
