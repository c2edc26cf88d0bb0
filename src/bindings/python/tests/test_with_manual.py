"""docs/pytorch.md, run as one program on a real GPU. test_prometheus runs its queries."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import SERVE_ON_LOOPBACK, TESTS, manual_snippets, on_real_gpu

NEEDED = ("torch", "triton", "prometheus_client", "opentelemetry", "jax", "matplotlib")
SET_UP_SPANS = """
import opentelemetry.trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
opentelemetry.trace.set_tracer_provider(provider)
"""
CHECK_THE_PROGRAM = """
def test_the_snippets_did_what_the_page_says():
    assert double(a).equal(a * 2)
    assert 1e12 < result.flops_per_second < 1e16
    assert [row.verdict == "wrong" for row in table.rows] == [False, False, True] * 5
    assert all(row.median_ms > 0 for row in table.rows if row.name != "square")
    counts = {name: stats.count for name, stats in trace.summary().items()}
    assert counts["0 backward"] == counts["forward"] == 10
    assert (counts["optimizer"], counts["decode"]) == (1, 101)
    assert counts["0"] == counts["3"] == 10 + 101 + 1
    assert "1.linear1" in counts and "0.linear1" not in counts
    assert any(zone.source == "kernel" for zone in trace.read()[0])
    assert trace.counts().dropped == 0
    page = prometheus_client.generate_latest().decode()
    assert 'gpuevent_zone_duration_seconds_count{rank="0",zone="forward"} 10.0' in page
    spans.close()
    assert [span.name for span in exporter.get_finished_spans()] == ["request", "replay"]
"""


def run(command, folder):
    paths = os.pathsep.join([str(TESTS.parent), os.environ.get("PYTHONPATH", "")])
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PYTHONPATH": paths, "PATH": programs}
    environment.pop("PYTEST_ADDOPTS", None)  # those are for the suite, and not for the page's tests
    environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    options = {"cwd": folder, "env": environment, "timeout": 115, "stderr": subprocess.STDOUT}
    done = subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout
    print(done.stdout)
    return done.stdout


def test_every_snippet_runs(backend, tmp_path):
    if not on_real_gpu() or not all(map(importlib.util.find_spec, NEEDED)):
        pytest.skip(f"needs a real GPU and {', '.join(NEEDED)}")
    parts = [SERVE_ON_LOOPBACK, SET_UP_SPANS, *manual_snippets("python"), CHECK_THE_PROGRAM]
    (tmp_path / "test_page.py").write_text("\n".join(parts))
    assert "2 passed" in run("python -m pytest -q -s test_page.py", tmp_path)
    _install, merge = manual_snippets("sh")  # `check package` runs the first
    run(merge, tmp_path)
    events = json.loads((tmp_path / "all.json").read_text())["traceEvents"]
    assert sum(event["name"] == "3 backward" for event in events) == 10
