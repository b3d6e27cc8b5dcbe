"""Time series under CloudWatch's names, kept to the second, and the bill."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from squall.engine.clock import FOREVER, SECOND, Clock

_MOST_UNFOLDED = 10_000


class Point(NamedTuple):
    start_s: int  # from the start of the run
    samples: float
    sum: float
    minimum: float
    maximum: float


class Samples(dict[int, list[float]]):
    """The newest samples, by their second. Older ones are folded into rows of six numbers."""

    __slots__ = ("_newest", "in_one_unit", "rows")

    def __init__(self) -> None:
        self.rows = array("d")  # second, samples, sum, minimum, maximum, last
        self.in_one_unit = 1  # so that samples can be in a smaller unit than the series
        self._newest = -FOREVER

    def __missing__(self, second: int) -> list[float]:
        if second > self._newest:
            self._newest = second
            self.fold()
        values = self[second] = []
        return values

    def fold(self) -> None:
        unit = self.in_one_unit
        for second, values in self.items():
            last = values[-1]
            values.sort()  # quicker than `min` and `max`
            total, low, high = sum(values) / unit, values[0] / unit, values[-1] / unit
            self.rows.extend((second, len(values), total, low, high, last / unit))
        self.clear()

    def highest(self) -> float:
        self.fold()
        return max(self.rows[4::6], default=0)


class Series:
    """Samples of one metric. A period with none has no point, as in CloudWatch.

    A level (queue depth, concurrency) is recorded when it changes, and holds until the next change.
    Code that runs for every invocation spares itself a call with `samples[second].append(value)`.
    """

    __slots__ = (
        "_clock", "dimensions", "is_level", "name", "namespace", "resolution_s", "samples", "unit",
    )  # fmt: skip

    def __init__(
        self,
        clock: Clock,
        namespace: str,
        name: str,
        dimensions: Mapping[str, str],
        unit: str,
        is_level: bool,
    ) -> None:
        self.namespace = namespace
        self.name = name
        self.dimensions = dimensions
        self.unit = unit
        self.is_level = is_level
        self.resolution_s = 1  # of its coarsest rows
        self.samples = Samples()
        self._clock = clock

    def add(self, value: float = 1, at: int | None = None) -> None:
        values = self.samples[(self._clock.now if at is None else at) // SECOND]
        values.append(value)
        if len(values) > _MOST_UNFOLDED:
            self.samples.fold()

    def points(self, period_s: int = 60) -> list[Point]:
        merged: dict[int, Point] = {}
        for second, *summary in self._held(period_s) if self.is_level else self._all_rows():
            start = int(max(second, 0)) // period_s * period_s
            samples, total, low, high = summary[:4]
            if before := merged.get(start):
                samples, total = samples + before.samples, total + before.sum
                low, high = min(low, before.minimum), max(high, before.maximum)
            merged[start] = Point(start, samples, total, low, high)
        return sorted(merged.values())

    def coarsen(self, before_s: int, period_s: int) -> None:
        """Keep one row a period for what is older, as CloudWatch does. Totals stay as they are."""
        rows = array("d")
        for second, samples, total, low, high, last in self._all_rows():
            if rows and second < before_s and second // period_s == rows[-6] // period_s:
                second, samples, total = rows[-6], samples + rows[-5], total + rows[-4]
                low, high = min(low, rows[-3]), max(high, rows[-2])
                del rows[-6:]
                self.resolution_s = max(self.resolution_s, period_s)
            rows.extend((second, samples, total, low, high, last))
        self.samples.rows = rows

    def _all_rows(self) -> Iterator[tuple[float, ...]]:
        self.samples.fold()
        return zip(*[iter(self.samples.rows)] * 6, strict=True)

    def _held(self, period_s: int) -> Iterator[tuple[float, ...]]:
        """The rows, and the level as it stood at the start of each period between them."""
        rows = list(self._all_rows())
        ends = [*(row[0] for row in rows[1:]), self._clock.now // SECOND]
        for row, end in zip(rows, ends, strict=False):
            yield row
            level, next_period = row[-1], (int(row[0]) // period_s + 1) * period_s
            for start in range(next_period, int(end) + 1, period_s):
                yield (start, 1, level, level, level)


class Metrics:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._series: dict[tuple[object, ...], Series] = {}

    def series(
        self,
        namespace: str,
        name: str,
        dimensions: Mapping[str, str],
        unit: str = "Count",
        *,
        is_level: bool = False,
    ) -> Series:
        """Find or begin a series. Look it up once and keep it, if the path is hot."""
        key = (namespace, name, *dimensions.items())
        if key not in self._series:
            self._series[key] = Series(self._clock, namespace, name, dimensions, unit, is_level)
        return self._series[key]

    def __iter__(self) -> Iterator[Series]:
        return iter(self._series.values())


@dataclass(slots=True)
class Bill:
    """Charges for use, in US dollars. Services work out their charges by the hour when asked."""

    by_service: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    retries: float = 0.0  # Lambda's charges for second and later attempts
    waiting: float = 0.0  # Lambda's charges for time spent waiting on calls
    tabs: list[Callable[[], None]] = field(default_factory=list)  # each adds what it has run up

    def so_far(self) -> dict[str, float]:
        for close_tab in self.tabs:
            close_tab()
        return dict(self.by_service)
