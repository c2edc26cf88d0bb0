"""A trace's zones as Prometheus metrics. It needs the extra `gpuevent[prometheus]`."""

import math
import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ._trace import Trace
from ._values import valid_unicode

__all__ = ["TraceCollector"]

_BUCKETS = [float(f"{digit}e{power}") for power in range(-5, 2) for digit in (1, 2, 5)]


@dataclass
class _Histogram:
    counts: list[int]
    seconds: float = 0


class TraceCollector(Collector):
    """Register it with a prometheus_client registry. It does all its work when that is scraped.

    `buckets` are upper bounds in seconds, by default from 10 us to 50 s. `labels`, such as a rank,
    are added to every series. The trace's history must hold the zones between two scrapes.
    """

    def __init__(
        self,
        trace: Trace,
        *,
        buckets: Iterable[float] = _BUCKETS,
        labels: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(trace, Trace):
            raise TypeError(f"expected a gpuevent.Trace, not {type(trace).__name__}")
        self._bounds = sorted({*map(float, buckets), math.inf})
        if any(map(math.isnan, self._bounds)):
            raise ValueError("buckets must be numbers of seconds, not NaN")
        self._labels = {name: str(value) for name, value in (labels or {}).items()}
        if taken := self._labels.keys() & {"zone", "le"}:
            raise ValueError(f"the label {min(taken)!r} is the collector's own")
        self._trace = trace
        self._lock = threading.Lock()  # scrapes may overlap
        self._histograms: dict[str, _Histogram] = {}
        self._cursor = self._observed = self._dropped = 0

    def _observe_finished(self) -> None:
        zones, self._cursor = self._trace.read(self._cursor)
        self._observed += len(zones)
        self._dropped = self._trace.counts().dropped
        for zone in zones:
            histogram = self._histograms.get(zone.name)
            if histogram is None:
                histogram = self._histograms[zone.name] = _Histogram([0] * len(self._bounds))
            seconds = zone.duration_ms / 1000
            histogram.counts[bisect_left(self._bounds, seconds)] += 1
            histogram.seconds += seconds

    def _durations(self) -> Metric:
        about = "How long finished zones took on the GPU."
        family = HistogramMetricFamily(
            "gpuevent_zone_duration_seconds", about, labels=["zone", *self._labels]
        )
        bounds = [floatToGoString(bound) for bound in self._bounds]  # type: ignore[no-untyped-call, unused-ignore]
        for name, histogram in self._histograms.items():
            buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
            family.add_metric(self._label_values(name), buckets, histogram.seconds)
        return family

    def _ages(self) -> Metric:
        ages = dict.fromkeys(self._histograms, 0.0)
        for zone in () if self._trace.closed else self._trace.unfinished():
            if zone.state == "running":
                ages[zone.name] = max(ages.get(zone.name, 0), zone.age_ms / 1000)
        about = "The age of the oldest running zone of this name, or 0."
        family = GaugeMetricFamily(
            "gpuevent_zone_running_seconds", about, labels=["zone", *self._labels]
        )
        for name, seconds in ages.items():
            family.add_metric(self._label_values(name), seconds)
        return family

    def _missed(self) -> Metric:
        about = "Zones that are in no histogram: dropped, or gone from the history before a scrape."
        family = CounterMetricFamily("gpuevent_zones_missed", about, labels=list(self._labels))
        missed = self._dropped + self._cursor - self._observed
        family.add_metric(list(self._labels.values()), missed)
        return family

    def _label_values(self, zone_name: str) -> list[str]:
        return [valid_unicode(zone_name), *self._labels.values()]

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            if not self._trace.closed:  # the registry's other metrics must not fail with it
                self._observe_finished()
            return iter([self._durations(), self._ages(), self._missed()])
