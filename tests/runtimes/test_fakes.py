import socketserver
import threading

import pytest

from squall.errors import SetupProblem
from tests.runtimes.handlers import invoke, outcomes, printed

DB = {"src/db.py": "def save(order): raise SystemError\nasync def load(): raise SystemError"}
SAVE = """
    import time
    from db import save
    def handler(event, context):
        began = time.time()
        print(save(event), round(time.time() - began, 3))
"""
INSERT = """
    import time, psycopg
    def handler(event, context):
        with psycopg.connect("host=db.example.com") as connection:
            connection.cursor().execute("insert into orders values (%s)", [event["id"]])
            time.sleep(1)
"""


def test_a_fake_takes_its_latency_and_returns_its_value(tmp_path):
    drill = {"fakes": {"db.save": {"latency": "40ms", "returns": {"id": 7}}}}
    assert printed(invoke(tmp_path, SAVE, drill=drill, files=DB)) == ["{'id': 7} 0.04"]


def test_a_thread_that_is_frozen_in_a_call_gets_its_reply_in_the_next_invocation(tmp_path):
    source = """
        import threading, time, db
        def handler(event, context):
            threading.Thread(target=lambda: print(db.save(event), event["id"])).start()
            time.sleep(0.05)
    """
    drill = {"fakes": {"db.save": {"latency": "200ms", "returns": "saved"}}}
    ran = invoke(tmp_path, source, at=("0s", "5s"), drill=drill, files=DB)
    assert printed(ran) == ["saved evt-0000000"]


def test_a_coroutine_is_faked_by_one(tmp_path):
    source = "import asyncio, db\ndef handler(event, context): print(asyncio.run(db.load()))"
    drill = {"fakes": {"db.load": {"returns": 7}}}
    assert printed(invoke(tmp_path, source, drill=drill, files=DB)) == ["7"]


@pytest.mark.parametrize("side_effect", [True, False])
def test_a_retry_after_a_lost_reply_repeats_a_side_effect(tmp_path, side_effect):
    drill = {
        "fakes": {"db.save": {"side_effect": side_effect}},
        "faults": [{"target": "db.save", "effect": "lose_reply", "times": 1}],
    }
    retries = {"MaximumRetryAttempts": 2}
    ran = invoke(tmp_path, SAVE, drill=drill, files=DB, EventInvokeConfig=retries)
    assert outcomes(ran) == ["timeout", "ok"]
    assert ran.json["duplicated"] == side_effect


def test_a_swallowed_failure_of_a_side_effect_is_a_loss(tmp_path):
    source = "import db\ndef handler(e, c):\n  try: db.save(e)\n  except ConnectionError: pass"
    drill = {
        "fakes": {"db.save": {"side_effect": True}},
        "faults": [{"target": "db.save", "effect": "error", "times": 1}],
    }
    assert invoke(tmp_path, source, count=2, drill=drill, files=DB).fates == {"lost": 1, "done": 1}


def test_fake_connections_are_limited_and_the_fake_ends_with_its_run(tmp_path):
    drill = {"fakes": {"psycopg.connect": {"max_connections": 3, "side_effect": True}}}
    ran = invoke(tmp_path, INSERT, at=("0s", "10s"), count=5, drill=drill)
    assert ran.fates == {"lost": 4, "done": 6}
    assert "OperationalError" in ran.causes[0].summary
    assert ran.json["dependencies"]["psycopg.connect"]["peak_connections"] == 3
    with pytest.raises(SetupProblem, match=r"db\.example\.com:5432"):
        invoke(tmp_path, INSERT)


def test_a_timeout_frees_its_connection_and_rolls_back(tmp_path):
    drill = {"fakes": {"psycopg.connect": {"max_connections": 1, "side_effect": True}}}
    retries = {"MaximumRetryAttempts": 2}
    ran = invoke(tmp_path, INSERT, drill=drill, Timeout=1, EventInvokeConfig=retries)
    assert outcomes(ran) == ["timeout"] * 3
    assert ran.json["duplicated"] == 0


def test_a_misspelt_fake_is_refused_with_the_nearest_name(tmp_path):
    with pytest.raises(SetupProblem, match="Did you mean save"):
        invoke(tmp_path, SAVE, drill={"fakes": {"db.sav": {}}}, files=DB)


class Shout(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(line.upper())


def test_an_allowed_loopback_server_is_reached_under_a_limit_and_faults(tmp_path):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Shout) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"localhost:{server.server_address[1]}"
        source = f"""
            import socket, time
            def handler(event, context):
                try:
                    with socket.create_connection({server.server_address}, timeout=1) as line:
                        line.sendall(b"hello\\n")
                        print(line.makefile().readline())
                except OSError as error:
                    print(type(error).__name__)
        """
        drill = {
            "loopback": [{"address": address, "max_connections": 1}],
            "faults": [{"target": address, "effect": "hang", "at": "5s"}],
        }
        try:
            ran = invoke(tmp_path, source, at=("0s", "10s"), count=2, drill=drill)
        finally:
            server.shutdown()
    assert printed(ran) == ["HELLO", "ConnectionResetError", "TimeoutError", "TimeoutError"]
    assert not ran.result.deterministic
