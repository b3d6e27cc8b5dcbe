from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from squall.engine.clock import SECOND, Clock
from squall.engine.metrics import Metrics

SAMPLES = st.lists(st.tuples(st.integers(0, 200), st.integers(-5, 1_000), st.booleans()))


@given(SAMPLES)
def test_points_sum_up_the_samples_whenever_they_came_and_whoever_looked(samples):
    series, by_minute = Metrics(Clock()).series("AWS/Lambda", "Duration", {}), defaultdict(list)
    for second, value, looks in samples:
        series.add(value, second * SECOND)
        by_minute[second // 60 * 60].append(value)
        if looks:
            series.points()
    assert series.points() == [
        (start, len(values), sum(values), min(values), max(values))
        for start, values in sorted(by_minute.items())
    ]
