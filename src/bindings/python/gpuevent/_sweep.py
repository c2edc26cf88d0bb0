"""Several candidates over several shapes, each checked against the first and compared with it."""

import itertools
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ._bench import Comparison, _native_options, _Options, bench, compare
from ._stream import StreamLike, as_stream, borrowing
from ._sweep_check import copy_of, usual_check
from ._sweep_table import RESERVED_NAMES, SweepRow, SweepTable, describe_machine

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Candidate = Callable[..., Any]
_Check = Callable[[Any, Any], Any]
_USUAL_TIMEOUT = 10  # seconds for one call, as in a bench


def _bound(candidate: _Candidate, inputs: Any) -> Callable[[], Any]:
    if isinstance(inputs, dict):
        return partial(candidate, **inputs)
    if isinstance(inputs, tuple | list):
        return partial(candidate, *inputs)
    return candidate if inputs is None else partial(candidate, inputs)


def _failed(row: SweepRow, verdict: Any, error: Exception) -> SweepRow:
    message = str(error).strip()  # NumPy's start with an empty line, and a table shows only one
    return replace(row, verdict=verdict, error=f"{type(error).__name__}: {message}")


@dataclass
class _Point:
    """Makes the rows of one point on the axes."""

    values: dict[str, Any]
    make_inputs: Callable[..., Any]
    check: _Check
    stream: StreamLike | None
    cold: bool
    margin: float | None
    options: _Options
    comparisons: list[Comparison] = field(default_factory=list)

    def rows(self, candidates: Mapping[str, _Candidate]) -> list[SweepRow]:
        (first_name, first), *others = candidates.items()
        # A candidate that leaves its output unwritten might find the right answer in memory that
        # another has freed. So all are checked before any is timed, and their outputs are kept.
        outputs: list[Any] = []
        checked = [(self._checked(name, other, first, outputs), other) for name, other in others]
        outputs.clear()
        rows = [
            row if row.verdict in ("wrong", "error") else self._timed(row, other, first)
            for row, other in checked
        ]
        return [self._baseline(SweepRow(first_name, self.values, "baseline"), first), *rows]

    def _baseline(self, row: SweepRow, first: _Candidate) -> SweepRow:
        """A comparison has timed it already, but a warning there might be about either side."""
        for found in self.comparisons:
            if set(found.warnings) <= {"host_bound"}:
                return replace(row, median_ms=found.baseline_ms, host_ms=found.baseline_host_ms)
        return self._timed(row, first, first)

    def _wait_for(self, stream: StreamLike | None) -> None:
        with borrowing(stream) as target:
            target.synchronize(self.options.get("timeout") or _USUAL_TIMEOUT)

    def _output(self, candidate: _Candidate, inputs: Any) -> Any:
        self._wait_for(None)  # the inputs were made there
        output = _bound(candidate, inputs)()
        self._wait_for(self.stream)
        return inputs if output is None else output

    def _checked(
        self, name: str, candidate: _Candidate, first: _Candidate, outputs: list[Any]
    ) -> SweepRow:
        row = SweepRow(name, self.values, "unsure")
        try:
            inputs = self.make_inputs(**self.values)
            outputs.append(self._output(candidate, copy_of(inputs)))
            got = copy_of(outputs[-1])  # the first may write to the same buffer
        except Exception as error:
            return _failed(row, "error", error)
        try:
            outputs.append(want := self._output(first, copy_of(inputs)))
        except Exception as error:
            return _failed(row, "unchecked", error)
        try:
            if (passed := self.check(got, want)) is not None and not passed:
                return replace(row, verdict="wrong", error=f"the check gave {passed}")
        except Exception as error:
            return _failed(row, "wrong", error)
        return row

    def _timed(self, row: SweepRow, candidate: _Candidate, first: _Candidate) -> SweepRow:
        try:
            inputs = self.make_inputs(**self.values)
            self._wait_for(None)
            work = _bound(candidate, inputs)
            if row.verdict in ("baseline", "unchecked"):
                alone = bench(work, self.stream, self.cold, **self.options)
                return replace(
                    row, median_ms=alone.median_ms, host_ms=alone.host_ms, warnings=alone.warnings
                )
            baseline = _bound(first, inputs)
            found = compare(
                baseline, work, self.stream, self.cold, margin=self.margin, **self.options
            )
        except Exception as error:
            return _failed(row, "error", error)
        self.comparisons.append(found)
        return replace(
            row,
            verdict=found.verdict,
            median_ms=found.candidate_ms,
            host_ms=found.candidate_host_ms,
            ratio=found.ratio,
            loop_ratio=found.loop_ratio,
            warnings=found.warnings,
        )


def _points(axes: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    if not isinstance(axes, Mapping) or not all(isinstance(name, str) for name in axes):
        raise TypeError('the axes must be a dictionary of lists, by name, such as {"n": [1, 2]}')
    lists = []
    for name, values in axes.items():
        if name in RESERVED_NAMES:
            raise ValueError(f"the table has a column {name!r} already; rename that axis")
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise TypeError(f"the axis {name!r} must be a list of values, such as [{values!r}]")
        lists.append(list(values))
        if not lists[-1]:
            raise ValueError(f"the axis {name!r} has no values")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*lists)]


def _show_progress(text: str) -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)


def sweep(  # noqa: PLR0913
    candidates: Mapping[str, Callable[..., Any]],
    make_inputs: Callable[..., Any],
    axes: Mapping[str, Iterable[Any]],
    *,
    check: Callable[[Any, Any], Any] = usual_check,
    stream: StreamLike | None = None,
    cold: bool = False,
    margin: float | None = None,
    **options: "Unpack[_Options]",
) -> SweepTable:
    """At each point of the axes, checks each candidate against the first, and then compares them.

    `make_inputs(**point)` gives the candidates' arguments: a tuple or list, a dictionary of
    keywords, or one value. For the check, the two get equal copies of fresh inputs. A candidate is
    "wrong" if `check(got, want)` raises or gives False. By default, tensors and their gradients go
    to `torch.testing.assert_close`, NumPy's and CuPy's arrays to `allclose`, and the rest to `==`.
    Of a candidate that returns None, the arguments are checked instead. One that raises gets a row
    that says so. The other arguments are those of `compare`.

    This finds mistakes. It is no defence against a candidate that is written to cheat.
    """
    if not isinstance(candidates, Mapping) or not all(map(callable, candidates.values())):
        raise TypeError("the candidates must be a dictionary of functions, by name")
    if not candidates:
        raise ValueError("a sweep needs at least one candidate")
    if not callable(make_inputs) or not callable(check):
        raise TypeError("make_inputs and check must be functions")
    if margin is not None and not 0 <= margin < 1:
        raise ValueError(f"margin must be a share below 1, such as 0.02, not {margin!r}")
    _native_options(cold, None, options)  # a bad option would otherwise fail every row
    points, machine = _points(axes), describe_machine(as_stream(stream))
    rows: list[SweepRow] = []
    try:
        for number, values in enumerate(points, 1):
            _show_progress(f"sweep: point {number} of {len(points)}")
            point = _Point(values, make_inputs, check, stream, cold, margin, options)
            rows += point.rows(candidates)
    finally:
        _show_progress("")
    return SweepTable(tuple(rows), machine)
