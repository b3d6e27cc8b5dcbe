"""Redrive 10,000 messages while killing the command at random, and failing parts of its batches.

Each kill comes at a random call, either before the endpoint sees it or after it has taken effect.
The endpoint is on 127.0.0.1. Here Squall's engine answers, because moto walks a whole queue for
every message; the tests make the same run, smaller, against moto.
"""

import io
import json
import logging
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import boto3
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from squall.engine import network
from squall.engine.clock import SECOND
from tests.account import DUMMY_ENVIRONMENT
from tests.rig import Rig, app_of
from tests.services.polling_rig import queue

IN_FLIGHT = 10  # the most that a redrive has sent and not yet deleted

_SPARE_RUNS = 5


class FlakyEndpoint:
    """Fails `failure_share` of the entries of SQS's batch calls, and tells `around` of each."""

    def __init__(self, backend):
        self._backend = backend  # a WSGI application

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, Request.application(self._answer), threaded=True)
        self._session = boto3.Session("dummy", "dummy", region_name="us-east-1")
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.sqs = self.client("sqs")
        self.reset()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def reset(self):
        self.failure_share = self.failures = 0
        self.around = lambda operation: None  # called before a call takes effect, and after
        self._dice = random.Random(1)

    def client(self, service):
        return self._session.client(service, endpoint_url=self.url)

    def queue(self, name, **attributes):
        return self.sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]

    def fill(self, url, bodies, **members):
        for start in range(0, len(bodies), 10):
            batch = enumerate(bodies[start : start + 10])
            entries = [{"Id": str(n), "MessageBody": body, **members} for n, body in batch]
            self.sqs.send_message_batch(QueueUrl=url, Entries=entries)

    def drain(self, url):
        options = {"MessageAttributeNames": ["All"], "MessageSystemAttributeNames": ["All"]}
        while batch := self.sqs.receive_message(
            QueueUrl=url, MaxNumberOfMessages=10, **options
        ).get("Messages"):
            entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in batch]
            self.sqs.delete_message_batch(QueueUrl=url, Entries=entries)
            yield from batch

    def depth(self, url):
        counts = self.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        return sum(int(counts[f"ApproximateNumberOfMessages{end}"]) for end in ("", "NotVisible"))

    def start(self, *arguments):
        """Run `squall dlq` against this server."""
        inherited = {name: os.environ[name] for name in os.environ if not name.startswith("AWS_")}
        return subprocess.Popen(
            [sys.executable, "-m", "squall", "dlq", *arguments],
            env=inherited | DUMMY_ENVIRONMENT | {"AWS_ENDPOINT_URL": self.url},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def _answer(self, request):
        operation = request.headers.get("x-amz-target", "").rpartition(".")[2]
        body, failed = request.get_data(), []
        if operation in ("SendMessageBatch", "DeleteMessageBatch") and self.failure_share:
            call = json.loads(body)
            failed = [each for each in call["Entries"] if self._dice.random() < self.failure_share]
            call["Entries"] = [each for each in call["Entries"] if each not in failed]
            body = json.dumps(call).encode() if call["Entries"] else None
        self.around(operation)
        reply = Response('{"Successful": []}')
        if body is not None:
            passed = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
            reply = Response.from_app(self._backend, request.environ | passed, buffered=True)
        self.around(operation)
        if failed:
            self.failures += len(failed)
            fault = {"Code": "InternalError", "SenderFault": False}
            answer = json.loads(reply.get_data())
            answer["Failed"] = [
                *answer.get("Failed", ()),
                *({"Id": e["Id"]} | fault for e in failed),
            ]
            reply = Response(json.dumps(answer))
        return reply


@dataclass
class Outcome:
    lost: int
    duplicates: int
    kills: int
    failed_entries: int
    memory_mb: list[tuple[int, float]]  # of the last run, by the number of calls that it had made


def redrive_with_kills(endpoint, dead, target, messages, kills, failure_share, seed=1):
    dice, bodies = random.Random(seed), [f"{n} {'x' * 1_000}" for n in range(messages)]
    endpoint.fill(dead, bodies)
    endpoint.failure_share = failure_share
    killed, memory_mb = 0, []
    for run in range(kills + _SPARE_RUNS):
        if not endpoint.depth(dead):
            break
        # The killed runs share about half of the work, so that the last is long enough to weigh.
        fatal_moment = dice.randint(1, messages * 6 // 10 // kills) if run < kills else None
        status = _run(endpoint, dead, target, fatal_moment, memory_mb)
        killed += status == -signal.SIGKILL
    endpoint.failure_share = 0
    assert not endpoint.depth(dead), "the redrive never finished"
    arrived = Counter(message["Body"] for message in endpoint.drain(target))
    lost, duplicates = len(set(bodies) - set(arrived)), arrived.total() - len(arrived)
    return Outcome(lost, duplicates, killed, endpoint.failures, memory_mb)


def _run(endpoint, dead, target, fatal_moment, memory_mb):
    """There are two moments to each call that moves messages."""
    moments = count(1)

    def around(operation):
        if not operation.endswith(("Message", "Batch")):
            return
        moment = next(moments)
        if moment == fatal_moment:
            process.kill()
        elif fatal_moment is None and moment % 400 == 20 and sys.platform == "linux":
            memory_mb.append((moment // 2, _resident_mb(process.pid)))

    endpoint.around = around
    process = endpoint.start("redrive", dead, "--to", target, "--wait", "0", "--yes")
    process.communicate(timeout=1_800)
    endpoint.around = lambda operation: None
    return process.returncode


def _resident_mb(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def _engine(*queues):
    rig = Rig(app_of(*queues), world={"assumptions": {"sqs.latency_ms": 0}})
    lock, began = threading.Lock(), time.monotonic()

    @Request.application
    def answer(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        call = request.method, "http", request.host, request.full_path, headers, request.get_data()
        with lock:
            clock = rig.world.clock
            clock.run(max(clock.now, round((time.monotonic() - began) * SECOND)))
            reply = rig.cloud.ask(network.Request(*call))
        return Response(reply.body, reply.status, reply.headers)

    return answer


def main():
    began, messages = time.monotonic(), 10_000
    dead, target = queue("dead", visibility_s=1), queue("target")
    with FlakyEndpoint(_engine(dead, target)) as endpoint:
        outcome = redrive_with_kills(endpoint, dead.url, target.url, messages, 20, 0.02)
    bound = outcome.kills * IN_FLIGHT
    print(f"{messages:,} messages, {outcome.kills} kills, {outcome.failed_entries} entries failed")
    print(f"lost {outcome.lost}, duplicates {outcome.duplicates} (at most {bound})")
    for calls, megabytes in outcome.memory_mb:
        print(f"memory after {calls:,} calls: {megabytes:.1f} MB")
    print(f"{time.monotonic() - began:.0f} s")
    sys.exit(bool(outcome.lost or outcome.duplicates > bound))


if __name__ == "__main__":
    main()
