"""What a trace reports."""

import math
from dataclasses import dataclass

from ._abi import Status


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
