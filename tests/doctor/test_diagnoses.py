import json

import pytest

from benchmarks.doctor_data import memory_errors
from tests.doctor.cases import START, changes, findings_on, report_line
from tests.support import function, sam

CALM = [1000] * 15
INLINE = {"InlineCode": "pass"}


def ages(*slopes, each=15, start_s=1):
    """IteratorAge that is calm, then changes by each slope for `each` minutes."""
    values = list(CALM)
    for slope in slopes:
        for _ in range(each):
            start_s = max(1, start_s + slope * 60)
            values.append(start_s * 1000)
    return values


def consumer_app(shards=1, **mapping):
    stream = {"Stream": {"Fn::GetAtt": ["Clicks", "Arn"]}, "StartingPosition": "LATEST", **mapping}
    events = {"Feed": {"Type": "Kinesis", "Properties": stream}}
    return sam(
        Clicks={"Type": "AWS::Kinesis::Stream", "Properties": {"ShardCount": shards}},
        Worker=function(**INLINE, Events=events),
    )


@pytest.mark.parametrize(
    ("slopes", "trend", "severity", "expires_in_s", "catches_up_in_s"),
    [
        ((0.5,), "rising", "error", (86_400 - 451) / 0.5, None),
        ((0.2, 0.8), "rising", "error", (86_400 - 901) / 0.8, None),
        ((0.5, 0), "flat", "warning", None, None),
        ((1, -0.25), "falling", "warning", None, 676 / 0.25),
        ((0.5, -2), "recovered", "note", None, 0),
    ],
)
def test_the_outlook_follows_the_latest_slope(
    tmp_path, slopes, trend, severity, expires_in_s, catches_up_in_s
):
    (diagnosis,) = findings_on(tmp_path, {"IteratorAge": ages(*slopes)}).diagnoses

    assert (diagnosis.lag.trend, diagnosis.severity) == (trend, severity)
    assert diagnosis.lag.expires_in_s == pytest.approx(expires_in_s)
    assert diagnosis.lag.catches_up_in_s == pytest.approx(catches_up_in_s)


def test_a_slight_slope_that_lasts_is_a_rise(tmp_path):
    (diagnosis,) = findings_on(tmp_path, {"IteratorAge": ages(0.01, each=600)}).diagnoses
    assert diagnosis.lag.expires_in_s == pytest.approx((86_400 - 361) / 0.01)


def test_lag_is_held_against_the_users_limit_and_the_retention(tmp_path):
    def lag(**limits):
        (diagnosis,) = findings_on(tmp_path, {"IteratorAge": ages(0.5, 0)}, **limits).diagnoses
        return diagnosis.severity, diagnosis.lag.past_limit, diagnosis.lag.past_half_retention

    assert lag(max_lag_s=600) == ("note", False, False)
    assert lag(max_lag_s=300) == ("warning", True, False)
    assert lag(retention_s=800) == ("error", False, True)


def test_a_spike_that_is_still_being_read_will_not_expire(tmp_path):
    # It reads 1,000 records a minute. 20,000 came in two minutes, and 500 a minute since.
    series = {
        "IteratorAge": ages(0.9, each=10),
        "IncomingRecords": [500] * 15 + [10_000] * 2 + [500] * 8,
    }
    (diagnosis,) = findings_on(tmp_path, series).diagnoses

    assert (diagnosis.cause, diagnosis.lag.trend) == ("passing-spike", "rising")
    assert diagnosis.lag.expires_in_s is None
    assert diagnosis.lag.catches_up_in_s == pytest.approx(14_000 / 500 * 60, rel=0.1)


def test_a_blocked_shard_that_reports_only_now_and_then_is_still_seen(tmp_path):
    blocked = [900 if n % 3 == 2 else age for n, age in enumerate(ages(1))]
    series = {"IteratorAge": blocked, "Errors": [0] * 15 + [1] * 15, "Invocations": [60] * 30}
    (diagnosis,) = findings_on(tmp_path, series, template=consumer_app(2)).diagnoses

    assert (diagnosis.cause, diagnosis.lag.trend) == ("poison-record", "rising")
    assert changes(diagnosis)["WorkerFeed.MaximumRetryAttempts"] == 3


def test_when_all_shards_stop_at_once_no_record_is_to_be_set_aside(tmp_path):
    series = {
        "IteratorAge": ages(1),
        "Errors": [0] * 15 + [4] * 15,
        "Invocations": [240] * 15 + [4] * 15,
    }
    (diagnosis,) = findings_on(tmp_path, series, template=consumer_app(4)).diagnoses
    assert (diagnosis.cause, diagnosis.changes) == ("outage", ())


@pytest.mark.parametrize(("enabled", "cause"), [(True, "not-polling"), (False, "mapping-disabled")])
def test_a_silent_iterator_age_is_not_zero(tmp_path, enabled, cause):
    series = {"IteratorAge": CALM, "Invocations": [60] * 15, "IncomingRecords": [600] * 45}
    (diagnosis,) = findings_on(tmp_path, series, template=consumer_app(Enabled=enabled)).diagnoses
    assert (diagnosis.cause, diagnosis.lag.age_s) == (cause, 30 * 60)


def test_a_backlog_that_ends_with_the_last_record_is_over(tmp_path):
    series = {"IteratorAge": ages(0.5, each=20), "IncomingRecords": [300] * 15 + [1200] * 10}
    (diagnosis,) = findings_on(tmp_path, series).diagnoses
    assert (diagnosis.lag.trend, diagnosis.severity) == ("recovered", "note")


def test_a_timeout_with_all_memory_used_is_about_memory(tmp_path):
    log = [report_line(30_000, 192, 192, "Status: timeout"), *[report_line(200, 192, 150)] * 9]
    (diagnosis,) = findings_on(tmp_path, log=log).diagnoses
    assert (diagnosis.cause, changes(diagnosis)) == (
        "memory-exhausted",
        {"Function.MemorySize": 384},
    )


def test_work_that_outgrows_any_timeout_is_to_be_split(tmp_path):
    (diagnosis,) = findings_on(
        tmp_path, log=[report_line(900_000, ending="Status: timeout")]
    ).diagnoses
    assert (diagnosis.cause, diagnosis.changes) == ("split-the-work", ())


def test_the_guards_metrics_name_the_call_that_hangs(tmp_path):
    def metrics(name, durations, timeouts=0):
        header = {"Timestamp": START * 1000, "CloudWatchMetrics": [{"Namespace": "Squall/Guard"}]}
        counts = {"Failures": timeouts, "Timeouts": timeouts}
        return json.dumps(
            {
                "_aws": header,
                "FunctionName": "Pay",
                "Dependency": name,
                "Duration": durations,
                **counts,
            }
        )

    log = [
        metrics("stock", [20, 30]),
        metrics("bank", [300, 400, 5800], 1),
        report_line(6000, ending="Status: timeout"),
    ]
    findings = findings_on(tmp_path, log=log)

    assert findings.diagnoses[0].summary.endswith("bank uses up the time.")
    assert [(call.name, call.timeout_ms) for call in findings.calls] == [
        ("bank", 1500),
        ("stock", 500),
    ]


def test_backing_off_from_a_throttle_is_not_taken_for_cpu(tmp_path):
    calls = [
        {
            "name": "DynamoDB",
            "namespace": "aws",
            "start_time": at,
            "end_time": at + 0.01,
            "throttle": True,
        }
        for at in (0, 0.1, 0.4, 1.2)
    ]
    segment = {
        "name": "Store",
        "origin": "AWS::Lambda::Function",
        "start_time": 0,
        "end_time": 3,
        "subsegments": calls,
        "cause": "Sandbox.Timedout",
    }
    findings = findings_on(
        tmp_path,
        traces={"Id": "1", "Segments": [{"Document": segment}]},
        log=[report_line(3000, ending="Status: timeout")],
    )

    assert [each.cause for each in findings.diagnoses] == ["slow-call"]
    assert findings.sizings[0].bound == "waiting"


@pytest.mark.parametrize(
    ("durations", "bound", "advised_mb"),
    [({128: 4000, 512: 1000}, "cpu", 1769), ({128: 505, 512: 500}, "waiting", 128)],
)
def test_two_sizes_tell_computing_from_waiting(tmp_path, durations, bound, advised_mb):
    log = [report_line(ms, size) for size, ms in durations.items() for _ in range(3)]
    (sizing,) = findings_on(tmp_path, log=log).sizings

    assert (sizing.bound, sizing.advised_mb) == (bound, advised_mb)
    assert ("More memory will not help" in sizing.summary) == (bound == "waiting")


def test_three_sizes_predict_the_other_43_for_real_functions(data):
    errors = memory_errors(data / "metrics/memory-vs-duration/App6_Lambda_Logs.csv")
    assert sum(error < 0.05 for error in errors.values()) >= 5


def test_failures_are_priced(tmp_path):
    series = {
        "Invocations": [3000] * 15,
        "Errors": [2000] * 15,
        "Duration": [1000] * 15,
        "AsyncEventsReceived": [1000] * 15,
    }
    (diagnosis,) = findings_on(
        tmp_path, series, template=sam(Worker=function(**INLINE, MemorySize=1024))
    ).diagnoses

    assert "They cost $0.51," in diagnosis.evidence[1]
    assert "ran 3.0 times" in diagnosis.evidence[2]


def test_dropped_events_are_lost_only_if_nothing_keeps_them(tmp_path):
    series = {"Invocations": [100] * 5, "AsyncEventsDropped": [None, 2, 1]}
    keeping = {
        "DeadLetterQueue": {"Type": "SQS", "TargetArn": "arn:aws:sqs:us-east-1:123456789012:q"}
    }
    (diagnosis,) = findings_on(tmp_path, series, template=sam(Worker=function(**INLINE))).diagnoses

    assert diagnosis.summary.startswith("Worker dropped 3 events")
    assert not findings_on(
        tmp_path, series, template=sam(Worker=function(**INLINE, **keeping))
    ).diagnoses


@pytest.mark.parametrize(
    ("depths", "hours", "cause"),
    [
        ([7], [1], "dead-letters"),
        ([7], [90], "dead-letters-expiring"),
        ([7, 7, 7], [90, 0, 0], "dead-letters-expiring"),  # received three times, so not counted
        ([7, 0, 7], [90, 0, 0], "dead-letters"),
    ],
)
def test_dead_letters_are_urgent_near_their_retention(tmp_path, depths, hours, cause):
    redrive = {"RedrivePolicy": {"deadLetterTargetArn": {"Fn::GetAtt": ["Dead", "Arn"]}}}
    template = sam(
        Dead={"Type": "AWS::SQS::Queue"},
        Jobs={"Type": "AWS::SQS::Queue", "Properties": redrive},
        Worker=function(**INLINE),
    )
    series = {
        "shop-Dead-1X ApproximateNumberOfMessagesVisible": depths,
        "shop-Dead-1X ApproximateAgeOfOldestMessage": [each * 3600 for each in hours],
    }
    (diagnosis,) = findings_on(tmp_path, series, template=template).diagnoses

    assert (diagnosis.cause, changes(diagnosis)) == (
        cause,
        {"Dead.MessageRetentionPeriod": 1_209_600},
    )


def test_a_full_stream_needs_shards(tmp_path):
    series = {"IncomingRecords": [60_000] * 5, "WriteProvisionedThroughputExceeded": [60_000] * 5}
    (diagnosis,) = findings_on(tmp_path, series, template=consumer_app()).diagnoses
    assert changes(diagnosis) == {"Clicks.ShardCount": 3}


def test_a_reply_with_no_points_is_not_health(tmp_path):
    findings = findings_on(tmp_path, {"IteratorAge": [], "Errors": []})
    assert (findings.status, findings.gaps[0].text) == ("unknown", "There is no data to examine.")


@pytest.mark.parametrize(("failures", "advice"), [(2, "Retry bank"), (10, "Retries will not help")])
def test_retries_are_advised_only_if_some_calls_get_through(tmp_path, failures, advice):
    header = {"Timestamp": START * 1000, "CloudWatchMetrics": [{"Namespace": "Squall/Guard"}]}
    calls = {"Dependency": "bank", "Duration": [20] * 10, "Failures": failures}
    log = [json.dumps({"_aws": header, "FunctionName": "Worker", **calls})]
    series = {"Invocations": [10] * 5, "Errors": [failures] * 5}

    findings = findings_on(tmp_path, series, log, template=sam(Worker=function(**INLINE)))

    assert findings.diagnoses[0].fix.startswith(advice)
