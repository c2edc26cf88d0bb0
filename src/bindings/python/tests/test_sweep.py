"""Sweeps, with lists for tensors and delays for kernels."""

import csv
import io
import json
import math
import random
import sys
import threading
from collections import namedtuple
from dataclasses import make_dataclass, replace

import pytest
from support import usual_checks

import gpuevent

pytestmark = pytest.mark.usefixtures("backend")
QUICK = {"warmup_runs": 1, "min_samples": 2, "max_samples": 2}


def sorting(seconds, result=sorted):
    def candidate(numbers):
        gpuevent.Stream.default().delay(seconds)
        return result(numbers)

    return candidate


def make_inputs(n, **_):
    return ([n - index + random.random() for index in range(n)],)


def raises(_):
    raise MemoryError("\nno room\nat all")


def sweep(candidates, axes=None, **options):
    options = {"check": lambda got, want: got == want, **QUICK, **options}
    return gpuevent.sweep(candidates, make_inputs, axes or {"n": [3]}, **options)


def verdicts(table):
    return [row.verdict for row in table.rows]


def test_each_candidate_is_checked_and_then_compared_with_the_first():
    candidates = {
        "first": sorting(0.02),
        "quick": sorting(0.0002),
        "lazy": sorting(0, list),
        "broken": raises,
    }
    table = sweep(candidates, min_samples=None, max_samples=None, max_time=math.inf)
    assert verdicts(table) == ["baseline", "faster", "wrong", "error"]
    first, quick, lazy, broken = table.rows
    assert first.median_ms > 19
    assert quick.ratio == pytest.approx(quick.median_ms / first.median_ms, rel=0.9)
    assert quick.host_ms > 0
    assert math.isnan(lazy.median_ms)
    assert broken.error == "MemoryError: no room\nat all"
    assert str(table).splitlines()[4].endswith("error     MemoryError: no room")


@pytest.mark.parametrize(
    ("warning", "is_taken_over"), [("host_bound", True), ("other_streams", False)]
)
def test_the_first_is_timed_alone_if_its_comparison_is_in_doubt(
    monkeypatch, warning, is_taken_over
):
    def compare(*arguments, **options):
        found = gpuevent.compare(*arguments, **options)
        return replace(found, baseline_ms=12345.0, warnings=(warning,))

    monkeypatch.setattr("gpuevent._sweep.compare", compare)
    first = sweep({"a": sorting(0.001), "b": sorting(0.001)}).rows[0]
    assert first.median_ms > 0.9
    assert (first.median_ms == 12345.0) == is_taken_over


def test_there_is_a_row_for_each_candidate_at_each_point():
    table = sweep({"a": sorting(0), "b": sorting(0)}, {"n": range(1, 3), "kind": iter("xy")})
    assert [(row.point, row.name) for row in table.rows] == [
        ({"n": n, "kind": kind}, name) for n in (1, 2) for kind in "xy" for name in "ab"
    ]


def test_a_check_that_raises_makes_a_candidate_wrong():
    def check(got, want):
        assert got == want, "they differ"

    table = sweep({"a": sorting(0), "b": sorting(0), "c": sorting(0, list)}, check=check)
    assert verdicts(table) == ["baseline", "unsure", "wrong"]
    assert "they differ" in table.rows[2].error


def test_work_in_place_is_checked_on_a_copy_of_its_own():
    candidates = {"a": sorting(0, list.sort), "b": sorting(0, list.sort), "idle": lambda _: None}
    assert verdicts(sweep(candidates)) == ["baseline", "unsure", "wrong"]


def test_a_shared_output_does_not_make_a_candidate_right():
    out = []

    def into_out(order):
        def write(numbers):
            out[:] = order(numbers)
            return out

        return write

    assert verdicts(sweep({"a": into_out(sorted), "b": into_out(list)}))[1] == "wrong"


def test_if_the_first_raises_the_others_are_timed_but_unchecked():
    table = sweep({"a": raises, "b": sorting(0.001)})
    assert verdicts(table) == ["error", "unchecked"]
    assert table.rows[1].median_ms > 0.9


def test_inputs_may_be_keywords_and_hold_a_stream(stream):
    def work(on, n):
        on.delay(0)
        return n

    table = gpuevent.sweep(
        {"a": work, "b": work}, lambda n: {"on": stream, "n": n}, {"n": [1]}, stream=stream, **QUICK
    )
    assert verdicts(table) == ["baseline", "unsure"]


class Plain:
    def __init__(self, numbers, lock):
        self.numbers, self.lock, self.itself = numbers, lock, self


FIELDS = ["numbers", "lock"]


@pytest.mark.parametrize("kind", [Plain, make_dataclass("Job", FIELDS), namedtuple("Job", FIELDS)])
def test_a_part_that_cannot_be_copied_does_not_get_the_rest_shared(kind):
    def inputs():
        return (kind([2, 1], threading.Lock()),)

    assert usual_checks(lambda job: job.numbers.sort(), lambda _: None, inputs) == [
        "passed",
        "wrong",
    ]


def test_arrays_are_checked_without_pytorch():
    numpy = pytest.importorskip("numpy")
    rounding = iter([1 + 1e-7])

    def right(x):
        return x * next(rounding, 1)

    for wrong in (lambda x: x + 1, lambda x: x[:1], lambda x: x.astype("float32")):
        assert usual_checks(right, wrong, lambda: numpy.ones(3)) == ["passed", "wrong"]


def test_an_infinite_value_on_an_axis_is_kept():
    table = sweep({"a": sorting(0)}, {"n": [1], "p": [math.inf]})
    assert next(csv.DictReader(io.StringIO(table.to_csv())))["p"] == "inf"
    assert json.loads(table.to_json())["rows"][0]["point"]["p"] == "inf"


def test_files_hold_the_machine_and_keep_text_as_text(tmp_path):
    name = '=SUM(1,"é")'
    table = sweep({name: sorting(0.001), "b": raises}, {"n": [2], "shift": [-1], "type": [int]})
    table.to_csv(tmp_path / "sweep.csv")
    first, broken = csv.DictReader(io.StringIO((tmp_path / "sweep.csv").read_text("utf-8")))
    assert (first["name"], first["shift"], broken["median_ms"]) == (f"'{name}", "-1", "")
    assert float(first["median_ms"]) == table.rows[0].median_ms
    assert (first["gpu"], first["gpuevent"]) == (gpuevent.Context().info.name, gpuevent.__version__)

    document = json.loads(table.to_json(), parse_constant=pytest.fail)
    assert document["machine"]["driver"] == first["driver"] != ""
    assert document["rows"][0]["point"] == {"n": 2, "shift": -1, "type": str(int)}
    assert (document["rows"][0]["name"], document["rows"][1]["median_ms"]) == (name, None)


def test_a_plot_has_a_line_for_each_candidate_and_a_panel_for_each_other_point(tmp_path):
    pytest.importorskip("matplotlib")
    names = ["_private", r"$\oops$"]
    table = sweep(dict.fromkeys(names, sorting(0.001)), {"n": [1, 2, 4], "kind": ["x", "y"]})
    _, panel = table.plot(tmp_path / "sweep.png").axes
    assert [text.get_text() for text in panel.get_legend().get_texts()] == names
    medians = [r.median_ms * 1000 for r in table.rows[::2] if r.point["kind"] == "y"]
    assert list(panel.lines[0].get_ydata()) == medians
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_shows_a_lone_surrogate_as_the_table_does(tmp_path):
    pytest.importorskip("matplotlib")
    table = sweep({"a\udcff": sorting(0)}, {"x\udcfe": ["\ud800"], "n": [1], "kind": ["\udcfd"]})
    (panel,) = table.plot(tmp_path / "sweep.svg").axes
    assert panel.get_legend().get_texts()[0].get_text() == r"a\udcff"
    assert (panel.get_xlabel(), panel.get_xticklabels()[0].get_text()) == (r"x\udcfe", r"\ud800")
    assert panel.get_title().endswith(r"kind=\udcfd")


def test_without_matplotlib_a_plot_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"gpuevent\[matplotlib\]"):
        sweep({"a": sorting(0)}).plot()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    sweep({"a": sorting(0)}, {"n": [1, 2]})
    assert ("point 2 of 2" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize(
    ("candidates", "axes", "options", "cause"),
    [
        ({}, {"n": [1]}, {}, "at least one"),
        ([sorted], {"n": [1]}, {}, "dictionary"),
        ({"a": pytest.fail}, [1, 2], {}, "axes must be a dictionary"),
        ({"a": pytest.fail}, {"n": 5}, {}, r"such as \[5\]"),
        ({"a": pytest.fail}, {"n": "fp16"}, {}, "list of values"),
        ({"a": pytest.fail}, {"n": []}, {}, "no values"),
        ({"a": pytest.fail}, {"name": [1]}, {}, "rename"),
        ({"a": pytest.fail}, {"n": [1]}, {"speed": 1}, "speed"),
        ({"a": pytest.fail}, {"n": [1]}, {"margin": 5}, "margin"),
    ],
)
def test_bad_arguments_are_named_before_anything_runs(candidates, axes, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sweep(candidates, axes, **options)
