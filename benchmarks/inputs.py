"""Templates, metrics, logs and traces of any size, as users have them."""

import json
import random
from datetime import UTC, datetime

from tests.support import function, sam

START = 1_798_761_600
HANDLER = """\
import json
import os

import boto3

table = boto3.resource("dynamodb").Table(os.environ["TABLE"])


def handler(event, context):
    for record in event["Records"]:
        table.put_item(Item={"id": json.loads(record["body"])["id"]})
"""


def services(resources):
    """Fours of a queue, a dead-letter queue, a table and a function with its own code."""
    parts, files = {}, {}
    for n in range(max(resources // 4, 1)):
        queue, dead_letters = ({"Fn::GetAtt": [f"{name}{n}", "Arn"]} for name in ("Jobs", "Dead"))
        redrive = {"RedrivePolicy": {"deadLetterTargetArn": dead_letters, "maxReceiveCount": 3}}
        parts |= {
            f"Jobs{n}": {"Type": "AWS::SQS::Queue", "Properties": redrive},
            f"Dead{n}": {"Type": "AWS::SQS::Queue"},
            f"Items{n}": {"Type": "AWS::Serverless::SimpleTable"},
            f"Worker{n}": function(
                CodeUri=f"src{n}/",
                Environment={"Variables": {"TABLE": {"Ref": f"Items{n}"}}},
                Policies=[{"DynamoDBWritePolicy": {"TableName": {"Ref": f"Items{n}"}}}],
                Events={"Jobs": {"Type": "SQS", "Properties": {"Queue": queue}}},
            ),
        }
        files[f"src{n}/app.py"] = HANDLER
    return {"template.yaml": sam(**parts), **files}


def _stamp(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat()


def _series(functions, minutes):
    """By label. Each function throttles, fails and lags for the last tenth of the time."""
    dice = random.Random(1)
    levels = {
        "Invocations": (600, 600),
        "Duration": (80, 900),
        "Errors": (1, 200),
        "Throttles": (0, 50),
        "IteratorAge": (300, 900_000),
    }
    return {
        f"Worker{n} {metric}": [
            round((calm if minute < minutes * 0.9 else troubled) * dice.uniform(0.8, 1.2))
            for minute in range(minutes)
        ]
        for n in range(functions)
        for metric, (calm, troubled) in levels.items()
    }


def metrics_json(functions, minutes):
    times = [_stamp(60 * minute) for minute in range(minutes)]
    results = [
        {"Id": f"m{n}", "Label": label, "Timestamps": times, "Values": values}
        for n, (label, values) in enumerate(_series(functions, minutes).items())
    ]
    return json.dumps({"MetricDataResults": results})


def metrics_csv(functions, minutes):
    series = _series(functions, minutes)
    rows = ([_stamp(60 * n), *row] for n, row in enumerate(zip(*series.values(), strict=True)))
    return "".join(",".join(map(str, row)) + "\n" for row in (["time", *series], *rows))


def log_text(invocations):
    dice, lines = random.Random(1), []
    for n in range(invocations):
        ms, ending = (3000, "\tStatus: timeout") if n % 50 == 0 else (dice.uniform(20, 200), "")
        lines += [
            f"{_stamp(n)} START RequestId: {n:036} Version: $LATEST",
            f"{_stamp(n)} stored order {n}",
            f"{_stamp(n)} END RequestId: {n:036}",
            f"{_stamp(n)} REPORT RequestId: {n:036}\tDuration: {ms:.2f} ms\tBilled Duration: "
            f"{ms:.0f} ms\tMemory Size: 256 MB\tMax Memory Used: 90 MB{ending}",
        ]
    return "\n".join(lines)


def traces_json(invocations):
    dice, traces = random.Random(1), []
    for n in range(invocations):
        span = {"start_time": START + n, "end_time": START + n + dice.uniform(0.02, 0.2)}
        calls = [
            {"name": "DynamoDB", "namespace": "aws", "aws": {"operation": "PutItem"}, **span},
            {"name": f"shop{n % 20}.example.com", "namespace": "remote", **span},
        ]
        segment = {"name": "Worker", "origin": "AWS::Lambda::Function", "subsegments": calls}
        traces.append({"Id": f"1-{n}", "Segments": [{"Document": json.dumps(segment | span)}]})
    return json.dumps({"Traces": traces})
