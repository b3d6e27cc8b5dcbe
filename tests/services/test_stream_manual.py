"""The drills in docs/streams.md meet their own expectations."""

import re
from pathlib import Path

import pytest

from tests.support import run_file, write

MANUAL = Path(__file__).parents[2] / "docs" / "streams.md"
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL))


@pytest.mark.parametrize(
    ("drill", "least_lag_s", "most_lag_s"),
    [("poison.yaml", 86_300, 86_400), ("bisect.yaml", 0, 5), ("lag.yaml", 30, 45)],
)
def test_the_drills_do_what_the_manual_says(tmp_path, drill, least_lag_s, most_lag_s):
    write(tmp_path, FILES)
    result = run_file(tmp_path / drill, tmp_path).json
    assert result["ok"], result["fates"]
    assert least_lag_s < result["functions"]["Counter"]["max_iterator_age_ms"] / 1000 < most_lag_s


@pytest.mark.parametrize("capped", [False, True])
def test_healthy_messages_are_dead_lettered_unless_the_mapping_is_capped(tmp_path, capped):
    cap = ", ScalingConfig: {MaximumConcurrency: 5}" if capped else ""
    drill = FILES["throttled.yaml"].replace("BatchSize: 1", f"BatchSize: 1{cap}")
    write(tmp_path, {**FILES, "throttled.yaml": drill})
    result = run_file(tmp_path / "throttled.yaml", tmp_path).json
    assert (result["ok"], result["fates"]["done"] == 50) == (not capped, capped)
