"""python -m gpuevent merge"""

import gzip
import json
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from support import TESTS, run_python

from gpuevent.__main__ import main

VERSION_1_0 = (TESTS.parents[3] / "tests/conformance/trace_format_1.json").read_text()
ORIGIN = "1798197453379160116"
# The same process id, on a host that has been up for a year longer, 1 ms and 1 ns later.
YEAR_NS = 365 * 86400 * 10**9
OTHER_HOST = (
    VERSION_1_0.replace(ORIGIN, str(int(ORIGIN) - YEAR_NS + 1_000_001))
    .replace('"ts":461051', f'"ts":{YEAR_NS // 10**7 + 461051}')
    .replace('"dropped_zones":0', '"dropped_zones":3')
    .replace("kernel", 'k\u00e9rnel \\"=1\\"')
)


@pytest.fixture
def merge(tmp_path, monkeypatch):
    """Merges files with these contents, and gives the result's bytes."""
    monkeypatch.chdir(tmp_path)

    def run(*contents, output="all.json"):
        names = [f"rank{index}.json" for index in range(len(contents))]
        for name, content in zip(names, contents, strict=True):
            if content is not None:
                Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setattr(sys, "argv", ["gpuevent", "merge", *names, "-o", output])
        main()
        return Path(output).read_bytes()

    return run


def zones(data):
    """The wall-clock begin, length, name and process of each."""
    trace = json.loads(data, parse_float=Decimal)
    origin, events = int(trace["otherData"]["wall_clock_origin_ns"]), trace["traceEvents"]
    process = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    return [
        (origin + e["ts"] * 1000, e["dur"], e["name"], process[e["pid"]])
        for e in events
        if e["ph"] == "X"
    ]


def test_hosts_share_a_clock_and_keep_their_own_processes(merge):
    merged = merge(VERSION_1_0, OTHER_HOST)
    before = zones(VERSION_1_0) + zones(OTHER_HOST)
    assert [zone[:3] for zone in zones(merged)] == [zone[:3] for zone in before]
    assert zones(merged)[2][0] - zones(merged)[0][0] == 1_000_001
    names = ["sample (rank0.json)"] * 2 + ["sample (rank1.json)"] * 2
    assert [zone[3] for zone in zones(merged)] == names
    assert json.loads(merged)["otherData"]["dropped_zones"] == 3


def test_a_merged_file_can_be_gzipped_and_merged_again(merge):
    first = merge(VERSION_1_0, OTHER_HOST, output="all.json.gz")
    again = merge(first, VERSION_1_0)
    assert zones(again) == zones(gzip.decompress(first)) + zones(VERSION_1_0)
    assert len({event["pid"] for event in json.loads(again)["traceEvents"]}) == 3


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode("utf-8-sig")),
        lambda text: text.replace(",", ",\n\t").replace("2000.000", "2e3").rstrip(),
    ],
    ids=["gzip", "byte order mark", "UTF-16 and CRLF", "gzip with a mark", "reformatted"],
)
def test_a_file_that_was_saved_again_gives_the_same_result(merge, save):
    assert merge(VERSION_1_0, save(OTHER_HOST)) == merge(VERSION_1_0, OTHER_HOST)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "not valid JSON"),
        (VERSION_1_0[:200], "not valid JSON"),
        (gzip.compress(VERSION_1_0.encode())[:100], "damaged gzip"),
        (OTHER_HOST.encode("cp1252"), "save it as UTF-8"),
        ("[1, 2]", "not a gpuevent trace"),
        ('{"traceEvents": []}', "not a gpuevent trace"),
        (VERSION_1_0.replace('"format_version":1', '"format_version":2'), "format 2"),
        (VERSION_1_0.replace(ORIGIN, "soon"), "wall_clock_origin_ns"),
        (VERSION_1_0.replace("traceEvents", "events"), "traceEvents"),
        (VERSION_1_0.replace("4610513357.421", '"late"'), "event 4"),
    ],
    ids=range(11),
)
def test_another_file_is_named_and_nothing_is_written(merge, capsys, content, cause):
    Path("all.json").write_text("earlier")
    with pytest.raises(SystemExit) as caught:
        merge(VERSION_1_0, content)
    message = capsys.readouterr().err
    assert (caught.value.code, message.count("\n")) == (1, 1)
    assert "rank1.json" in message
    assert cause in message
    assert Path("all.json").read_text() == "earlier"


@pytest.mark.parametrize(
    ("output", "cause"), [("./rank0.json", "also one of"), ("missing/all.json", "cannot write")]
)
def test_an_output_that_cannot_be_used_is_named(merge, capsys, output, cause):
    with pytest.raises(SystemExit):
        merge(VERSION_1_0, output=output)
    assert cause in capsys.readouterr().err
    assert Path("rank0.json").read_text() == VERSION_1_0


def test_the_files_of_two_processes_come_out_in_the_order_of_their_work(backend, merge):
    script = """
        import gpuevent
        trace, stream = gpuevent.Trace(label="{0}"), gpuevent.Stream()
        with trace.zone("{0}", stream):
            stream.delay(0.001)
        trace.write("{1}")
    """
    for index, label in enumerate(["early", "late"]):
        run_python(script.format(label, Path(f"rank{1 - index}.json").resolve()))
    found = sorted(zones(merge(None, None)))
    assert [zone[2:] for zone in found] == [("early", "early"), ("late", "late")]
