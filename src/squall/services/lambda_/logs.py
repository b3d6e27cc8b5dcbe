"""An invocation's log as CloudWatch Logs would hold it, with Lambda's own lines."""

import json
from typing import Any

from squall.engine.clock import MS
from squall.engine.invocation import Invocation


def log_lines(invocation: Invocation) -> list[tuple[int, str]]:
    """Each log event with its time. An invocation that is still running has no END or REPORT."""
    before, start, after = (_as_json if invocation.function.json_logs else _as_text)(invocation)
    began = invocation.timed_from
    printed = [(time, text.rstrip("\n")) for time, text in invocation.logs if text.strip()]
    in_init = sum(time <= began for time, _ in printed) if invocation.init_duration else 0
    return [
        *printed[:in_init],
        *((began, line) for line in (*before, start)),
        *printed[in_init:],
        *((invocation.end, line) for line in after if invocation.end is not None),
    ]


def _duration_ms(invocation: Invocation) -> float:
    return ((invocation.end or invocation.timed_from) - invocation.timed_from) / MS


def _as_text(invocation: Invocation) -> tuple[list[str], str, list[str]]:
    request = f"RequestId: {invocation.request_id}"
    report = [
        f"REPORT {request}",
        f"Duration: {_duration_ms(invocation):.2f} ms",
        f"Billed Duration: {invocation.billed_ms} ms",
        f"Memory Size: {invocation.function.memory_mb} MB",
        f"Max Memory Used: {invocation.supervisor.memory_used_mb} MB",
    ]
    before = []
    if invocation.init_duration is not None:
        init = f"Init Duration: {invocation.init_duration / MS:.2f} ms"
        if invocation.init_timed_out:
            before.append(f"INIT_REPORT {init}\tPhase: init\tStatus: timeout")
        else:
            report.append(init)
    if invocation.outcome == "timeout":
        report.append("Status: timeout")
    elif invocation.failure and invocation.failure.resets:
        report += ["Status: error", f"Error Type: {invocation.failure.type}"]
    start = f"START {request} Version: {invocation.version}"
    return before, start, [f"END {request}", "\t".join(report) + "\t"]


def _as_json(invocation: Invocation) -> tuple[list[str], str, list[str]]:
    def line(kind: str, time: int | None, **record: object) -> str:
        record = {"requestId": invocation.request_id, **record}
        stamp = invocation.world.clock.iso(time)
        return json.dumps({"time": stamp, "type": f"platform.{kind}", "record": record})

    metrics: dict[str, Any] = {
        "durationMs": _duration_ms(invocation),
        "billedDurationMs": invocation.billed_ms,
        "memorySizeMB": invocation.function.memory_mb,
        "maxMemoryUsedMB": invocation.supervisor.memory_used_mb,
    }
    if invocation.init_duration is not None:
        metrics["initDurationMs"] = invocation.init_duration / MS
    status = {"status": "success"}
    if invocation.outcome == "timeout":
        status = {"status": "timeout"}
    elif invocation.failure and invocation.failure.resets:
        status = {"status": "error", "errorType": invocation.failure.type}
    start = line("start", invocation.timed_from, version=invocation.version)
    return [], start, [line("report", invocation.end, metrics=metrics, **status)]
