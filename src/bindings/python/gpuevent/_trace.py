"""Named zones on a GPU timeline."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_size_t, c_uint64, sizeof
from dataclasses import dataclass

from . import _abi, _blocking
from ._abi import Status
from ._errors import check
from ._handle import SharedHandle
from ._library import lib
from ._stream import StreamLike, as_stream
from ._values import (
    count_or_default,
    encode,
    filled,
    integer,
    name_of,
    nanoseconds,
    timeout_ns,
    to_record,
    without_nul,
)

_BATCH = 256


@dataclass(frozen=True)
class Zone:
    name: str
    id: int
    stream_name: str
    stream_id: int
    begin_ns: int
    """On the clock of `time.monotonic_ns`."""
    end_ns: int
    duration_ms: float
    tag: int = 0
    queued_ns: int = 0
    """When the host began it; in a graph, that was during the capture."""
    state: str = "finished"
    source: str = "stream"
    """Or "graph" for one replay of a captured zone, or "kernel" for one of its kernels."""


@dataclass(frozen=True)
class UnfinishedZone:
    name: str
    id: int
    stream_name: str
    stream_id: int
    tag: int
    queued_ns: int
    state: str
    """Either "running" or "queued"; or "unknown" if a fault has hidden how far it got."""
    source: str
    begin_ns: int | None
    """None unless it is running."""
    age_ms: float
    """Since its begin if it is running, else since it or its replay was queued."""


@dataclass(frozen=True)
class ZoneStats:
    name: str
    count: int
    total_ms: float
    min_ms: float
    max_ms: float
    median_ms: float
    p99_ms: float
    median_lead_ms: float = math.nan
    """From the host's begin to the GPU's. Near zero, the GPU is waiting for the host."""


@dataclass(frozen=True)
class TraceCounts:
    names: int
    open: int
    pending: int
    """Ended, and the GPU has not got there yet."""
    finished: int
    dropped: int
    """Refused, evicted, failed or outrun, so in no summary."""
    overwritten: int
    """Finished, but not in the history any more."""
    negative: int = 0
    """Finished, but the device gave a negative length, which was taken as 0."""
    dumps: int = 0
    dump_status: Status = Status.OK


def _kinds_of(row: _abi.Zone) -> dict[str, str]:
    return {"state": name_of(row.state, _abi.PROGRESS), "source": name_of(row.source, _abi.SOURCE)}


class Trace(SharedHandle):
    """Collects zones in bounded memory. `label` names the process in the file.

    The file is written to `dump` once, when a zone has run for `stall` seconds or the device
    faults. With `survive_faults`, zones outside graphs too are exact after a fault.
    """

    _destroy = lib.evt_trace_destroy

    def __init__(
        self,
        *,
        label: str | None = None,
        history_zones: int | None = None,
        in_flight_zones: int | None = None,
        stall: float | None = None,
        dump: str | os.PathLike[str] | None = None,
        survive_faults: bool = False,
    ) -> None:
        options = _abi.TraceOptions(
            size=sizeof(_abi.TraceOptions),
            history_zones=count_or_default("history_zones", history_zones),
            in_flight_zones=count_or_default("in_flight_zones", in_flight_zones),
            label=None if label is None else encode(label),
            flags=_abi.TRACE_SURVIVE_FAULTS if survive_faults else 0,
            stall_ns=0 if stall is None else max(1, nanoseconds("stall", stall)),
            dump_path=None if dump is None else without_nul(os.fsencode(dump)),
        )
        self._enabled = True
        self._has_warned = False
        self._open(lib.evt_trace_create, byref(options))

    @contextmanager
    def zone(
        self, name: str, stream: StreamLike | None = None, *, tag: int = 0, kernels: bool = False
    ) -> Iterator[None]:
        """Times the work that a `with` block or a decorated function queues, without waiting.

        In a graph capture it times each replay, and with `kernels` each kernel too. It never
        raises: what cannot be traced is counted as dropped, and warned of once.
        """
        zone = c_uint64()
        try:
            target = as_stream(stream)
            text, number = encode(name), integer("tag", tag, 0, 2**64 - 1)
        except Exception as error:
            lib.evt_trace_begin(self._handle, None, None, byref(zone))  # counts it as refused
            self._warn_once(error)
        else:
            flags = _abi.ZONE_KERNELS if kernels else 0
            self._note(
                lib.evt_trace_begin_tagged(
                    self._handle, target._handle, text, number, flags, byref(zone)
                )
            )
        try:
            yield
        finally:
            if zone.value != 0:
                self._note(lib.evt_trace_end(self._handle, zone))

    def _note(self, status: int) -> None:
        try:
            check(status)
        except Exception as error:
            self._warn_once(error)

    def _warn_once(self, error: Exception) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        with suppress(RuntimeWarning):  # which is raised where warnings are errors
            message = f"a zone was not traced, and counts().dropped counts any more: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    @property
    def enabled(self) -> bool:
        """While it is off, zones cost almost nothing and replays are ignored."""
        return self._enabled

    @enabled.setter
    def enabled(self, on: bool) -> None:
        check(lib.evt_trace_set_enabled(self._handle, bool(on)))
        self._enabled = bool(on)

    def reset(self) -> None:
        """Starts the summary again. The history, cursors and counts go on."""
        check(lib.evt_trace_reset(self._handle))

    def counts(self) -> TraceCounts:
        counts = filled(_abi.TraceCounts, lib.evt_trace_count, self._handle)
        return to_record(TraceCounts, counts, dump_status=Status(counts.dump_status))

    def unfinished(self) -> list[UnfinishedZone]:
        """The zones that the GPU is in or has yet to reach, oldest first."""
        stride, count, room = sizeof(_abi.Zone), c_size_t(), _BATCH
        while True:
            rows = (_abi.Zone * room)()
            check(lib.evt_trace_unfinished(self._handle, rows, stride, room, byref(count)))
            if count.value < room:
                break
            room *= 4
        return [
            to_record(
                UnfinishedZone,
                row,
                begin_ns=row.begin_ns if row.state == _abi.PROGRESS_RUNNING else None,
                age_ms=row.duration_ms,
                **_kinds_of(row),
            )
            for row in rows[: count.value]
        ]

    def summary(self) -> dict[str, ZoneStats]:
        """Statistics of all finished zones, by name, in order of first use."""
        stride, count = sizeof(_abi.ZoneStats), c_size_t()
        check(lib.evt_trace_summary(self._handle, None, stride, 0, byref(count)))
        rows = (_abi.ZoneStats * count.value)()
        check(lib.evt_trace_summary(self._handle, rows, stride, len(rows), byref(count)))
        summary = (to_record(ZoneStats, row) for row in rows[: count.value])
        return {stats.name: stats for stats in summary}

    def read(self, cursor: int = 0) -> tuple[list[Zone], int]:
        """The zones that finished since `cursor`, and the cursor for the next call."""
        position = c_uint64(integer("cursor", cursor, 0, 2**64 - 1))
        rows, count, stride = (_abi.Zone * _BATCH)(), c_size_t(_BATCH), sizeof(_abi.Zone)
        zones: list[Zone] = []
        end = self.counts().finished  # so that a busy trace cannot keep this loop going
        while True:
            check(
                lib.evt_trace_read(
                    self._handle, byref(position), rows, stride, _BATCH, byref(count)
                )
            )
            zones += (to_record(Zone, row, **_kinds_of(row)) for row in rows[: count.value])
            if count.value < _BATCH or position.value >= end:
                return zones, position.value

    def write(self, path: str | os.PathLike[str], timeout: float | None = None) -> None:
        """Writes Chrome trace JSON, after waiting up to `timeout` s for the zones ended so far."""
        name, limit = without_nul(os.fsencode(path)), timeout_ns(timeout)
        _blocking.call_aside(lambda: lib.evt_trace_write(self._handle, name, limit))
