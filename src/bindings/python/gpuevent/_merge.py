"""Joins trace files of any processes and hosts on one wall clock."""

import gzip
import itertools
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

_FORMAT, _FORMAT_VERSION = "gpuevent-trace", 1
_GZIP_START = b"\x1f\x8b"
_ORIGIN = "wall_clock_origin_ns"

_Event = dict[str, Any]


class MergeError(Exception):
    """Its message names the file and what is wrong with it."""


@dataclass
class _Trace:
    path: Path
    events: list[_Event]
    origin_ns: int
    """The wall clock's time at a "ts" of 0."""
    counts: dict[str, int]

    def wall_ns(self, event: _Event) -> int:
        microseconds: Decimal = event["ts"]
        return self.origin_ns + round(microseconds * 1000)


def _exact(text: str) -> int | Decimal:
    """A float would lose the nanoseconds of a host that has been up for months."""
    number = Decimal(text)
    return int(number) if text.endswith(".0") else number


def _parse(path: Path) -> Any:
    try:
        data = path.read_bytes()
        if data.startswith(_GZIP_START):
            data = gzip.decompress(data)
        return json.loads(data, parse_float=_exact)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MergeError(f"{path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise MergeError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise MergeError(f"{path} is not Unicode text ({error}); save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise MergeError(f"{path} is not valid JSON: {error}") from None


def _is_number(value: object) -> bool:
    return type(value) in (int, Decimal)


def _is_event(event: object) -> bool:
    if not isinstance(event, dict) or not _is_number(event.get("pid")):
        return False
    if "ts" in event:
        return _is_number(event["ts"])
    return event.get("ph") == "M" and isinstance(event.get("args"), dict)


def _read(path: Path) -> _Trace:
    document = _parse(path)
    other = document.get("otherData") if isinstance(document, dict) else None
    if not isinstance(other, dict) or other.get("format") != _FORMAT:
        raise MergeError(f'{path} is JSON, but not a gpuevent trace: it has no "{_FORMAT}" mark')
    if (version := other.get("format_version")) != _FORMAT_VERSION:
        raise MergeError(
            f"{path} has format {version!r}, and this gpuevent reads {_FORMAT_VERSION}"
        )
    try:
        origin_ns = int(other[_ORIGIN])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise MergeError(f'{path} has no valid "{_ORIGIN}" to place it in time') from None
    events = document.get("traceEvents")
    if not isinstance(events, list):
        raise MergeError(f'{path} has no "traceEvents" list')
    for number, event in enumerate(events, 1):
        if not _is_event(event):
            raise MergeError(f'{path}: event {number} lacks a number for "pid" or for "ts"')
    counts = {key: int(n) for key, n in other.items() if key.endswith("_zones") and _is_number(n)}
    return _Trace(path, events, origin_ns, counts)


def _separate_processes(traces: Sequence[_Trace]) -> None:
    """A process keeps its pid unless an earlier file has it too."""
    everyone = {event["pid"] for trace in traces for event in trace.events}
    unused = (pid for pid in itertools.count(1) if pid not in everyone)
    taken: set[int] = set()
    for trace in traces:
        own = dict.fromkeys(event["pid"] for event in trace.events)
        new_pid = {pid: next(unused) if pid in taken else int(pid) for pid in own}
        taken.update(own)
        for event in trace.events:
            event["pid"] = new_pid[event["pid"]]


def _process_names(traces: Sequence[_Trace]) -> Iterator[tuple[Path, _Event]]:
    for trace in traces:
        for event in trace.events:
            if event.get("name") == "process_name" and "ts" not in event:
                yield trace.path, event["args"]


def _tell_namesakes_apart(traces: Sequence[_Trace]) -> None:
    """Without a label, every rank is named after the same program."""
    uses = Counter(str(args.get("name")) for _, args in _process_names(traces))
    for path, args in _process_names(traces):
        if uses[str(args.get("name"))] > 1:
            args["name"] = f"{args.get('name')} ({path})"


def _move_to_one_clock(traces: Sequence[_Trace]) -> int:
    """Returns the new origin: the first event's time, which keeps the numbers short and exact."""
    timed = [(e, trace.wall_ns(e)) for trace in traces for e in trace.events if "ts" in e]
    origin_ns = min((ns for _, ns in timed), default=traces[0].origin_ns)
    for event, ns in timed:
        event["ts"] = (ns - origin_ns) / 1000
    return origin_ns


def _write(document: dict[str, Any], path: Path) -> None:
    data = json.dumps(document, separators=(",", ":"), default=float).encode() + b"\n"
    try:
        path.write_bytes(gzip.compress(data, compresslevel=6) if path.suffix == ".gz" else data)
    except OSError as error:
        raise MergeError(f"cannot write {path}: {error.strerror}") from None


def merge(paths: Sequence[Path], output: Path) -> None:
    """The result is a trace file too. Nothing is written unless every file can be read."""
    traces = [_read(path) for path in paths]
    if output.exists() and any(output.samefile(path) for path in paths):
        raise MergeError(f"{output} is also one of the files to merge; choose another output")
    _separate_processes(traces)
    _tell_namesakes_apart(traces)
    origin_ns = _move_to_one_clock(traces)
    counts: Counter[str] = Counter()
    for trace in traces:
        counts.update(trace.counts)
    other = {"format": _FORMAT, "format_version": _FORMAT_VERSION, "clock": "CLOCK_REALTIME"}
    document = {
        "traceEvents": [event for trace in traces for event in trace.events],
        "displayTimeUnit": "ns",
        "otherData": {**other, _ORIGIN: str(origin_ns), **counts},
    }
    _write(document, output)
