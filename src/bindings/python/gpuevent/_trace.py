"""Named zones on a GPU timeline."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_uint64, sizeof
from dataclasses import dataclass

from . import _abi, _blocking
from ._abi import Status
from ._errors import check
from ._handle import Handle
from ._library import lib
from ._stream import StreamLike, as_stream
from ._values import count_or_default, encode, filled, integer, timeout_ns, to_record, without_nul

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


@dataclass(frozen=True)
class ZoneStats:
    name: str
    count: int
    total_ms: float
    min_ms: float
    max_ms: float
    median_ms: float
    p99_ms: float


@dataclass(frozen=True)
class TraceCounts:
    names: int
    open: int
    pending: int
    """Ended, and the GPU has not got there yet."""
    finished: int
    dropped: int
    """Evicted or failed, so in no summary."""
    overwritten: int
    """Finished, but not in the history any more."""


class Trace(Handle):
    """Collects zones in bounded memory. `label` names the process in the file."""

    _destroy = lib.evt_trace_destroy

    def __init__(
        self,
        *,
        label: str | None = None,
        history_zones: int | None = None,
        in_flight_zones: int | None = None,
    ) -> None:
        options = _abi.TraceOptions(
            size=sizeof(_abi.TraceOptions),
            history_zones=count_or_default("history_zones", history_zones),
            in_flight_zones=count_or_default("in_flight_zones", in_flight_zones),
            label=None if label is None else encode(label),
        )
        self._open(lib.evt_trace_create, byref(options))

    @contextmanager
    def zone(self, name: str, stream: StreamLike | None = None) -> Iterator[None]:
        """Times the work that a `with` block or a decorated function queues, without waiting."""
        target, zone = as_stream(stream), c_uint64()
        check(lib.evt_trace_begin(self._handle, target._handle, encode(name), byref(zone)))
        try:
            yield
        except BaseException:
            lib.evt_trace_end(self._handle, zone)  # a failure here must not hide the block's
            raise
        status = lib.evt_trace_end(self._handle, zone)
        if status != Status.CANCELLED:  # it was evicted, which `counts` reports
            check(status)

    def counts(self) -> TraceCounts:
        return to_record(TraceCounts, filled(_abi.TraceCounts, lib.evt_trace_count, self._handle))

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
            zones += (to_record(Zone, row) for row in rows[: count.value])
            if count.value < _BATCH or position.value >= end:
                return zones, position.value

    def write(self, path: str | os.PathLike[str], timeout: float | None = None) -> None:
        """Writes Chrome trace JSON, after waiting up to `timeout` s for the zones ended so far."""
        name, limit = without_nul(os.fsencode(path)), timeout_ns(timeout)
        _blocking.call_aside(lambda: lib.evt_trace_write(self._handle, name, limit))
