"""A fake or a loopback server, as the engine sees it: latency, faults, a limit, and accounting."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from squall.engine.network import Exchange, Request, Response, Span
from squall.engine.writes import Write
from squall.runtimes.fakes import Fake, Loopback
from squall.runtimes.python.life import Task, running, wait
from squall.runtimes.python.state import living
from squall.services.call import Call, Result
from squall.services.cloud import Cloud
from squall.services.dispatch import Dispatcher
from squall.services.errors import AwsError, Declined
from squall.services.service import Service


class Lease:
    """One connection's place under the limit. A connection that is dropped gives it back."""

    def __init__(self, dependency: "Dependency") -> None:
        self._at_death = living().at_death
        self._release = self._at_death[id(self)] = partial(dependency.leases.pop, id(self), None)

    def release(self) -> None:
        self._at_death.pop(id(self), None)
        self._release()

    __del__ = release


@dataclass(slots=True)
class _Use:
    task: Task
    writes: Sequence[Write]
    lease: int | None  # the id of the one that it asks for
    admitted: Call | None = None
    reply: Response | None = None


@dataclass(slots=True)
class _UseRequest(Request):
    use: _Use | None = None


class _Wire:
    def decode(self, request: Request) -> tuple[str, dict[str, Any]]:
        assert isinstance(request, _UseRequest)
        return request.method, {"use": request.use}

    def encode(self, call: Call, result: dict[str, Any]) -> Response:
        return Response(200)

    def encode_error(self, call: Call, error: AwsError) -> Response:
        return Response(error.status, body=error.message.encode())


class Dependency(Service):
    name = "database"
    wire = _Wire()

    def __init__(self, cloud: Cloud, settings: Fake | Loopback) -> None:
        super().__init__(cloud)
        self.settings = settings
        self.leases: dict[int, None] = {}
        self.calls = self.refused = self.peak = 0
        self._dice = self.world.dice(f"latency of {settings.name}")
        self._dispatcher = Dispatcher(self.world, self)

    def use(
        self,
        operation: str,
        work: Callable[[], Any],
        *,
        error: Callable[[str], Exception] = ConnectionError,
        writes: Sequence[Write] = (),
        commits: bool = True,
        lease: Lease | None = None,
        timeout_s: float | None = None,
    ) -> Any:
        """From a handler's thread: do `work` unless a fault or the limit refuses it, then wait.

        Unless it `commits`, its writes count if it fails but not if it succeeds.
        """
        use = _Use(running(), writes, None if lease is None else id(lease))
        life = use.task.life
        text = " ".join(write.payload for write in writes).encode(errors="replace")
        request = _UseRequest(operation, "tcp", self.settings.name, "", {}, text, use)
        span = Span(life.clock.now, life.site())
        exchange = Exchange(request, life.process.invocation, partial(_reply, use), span)
        life.exchanges[id(use)] = exchange
        life.errand(partial(self._dispatch, exchange))
        result = failure = None
        try:
            if wait(lambda: use.admitted or use.reply, timeout_s) and (call := use.admitted):
                try:
                    result = work()
                except Exception as raised:
                    failure = raised
                if not commits and failure is None:
                    call.withheld.update(range(len(writes)))
                life.errand(partial(call.answer, call, _refusal_of(failure) if failure else {}))
                wait(lambda: use.reply, timeout_s)
        finally:
            del life.exchanges[id(use)]
            if use.reply is None and not life.dead:
                life.errand(lambda: exchange.abandon(life.clock.now))
        if use.reply is not None and use.reply.status == 200:
            return result
        if lease is not None:
            lease.release()
        try:
            raise failure or error(use.reply.body.decode() if use.reply else "timeout expired")
        finally:
            del failure

    def target(self, call: Call) -> str:
        return self.settings.name

    def aliases(self, call: Call) -> Sequence[str]:
        return ()

    def writes(self, call: Call) -> Sequence[Write]:
        call.latency = self.settings.latency.draw(self._dice)
        use: _Use = call.params["use"]
        return use.writes

    def operate(self, call: Call) -> Result | None:
        use: _Use = call.params["use"]
        if use.lease is not None:
            limit = self.settings.max_connections
            if limit is not None and len(self.leases) >= limit:
                self.refused += 1
                raise self.throttled(call)
            self.leases[use.lease] = None
            self.peak = max(self.peak, len(self.leases))
        use.admitted = call
        use.task.wake()
        return None

    def throttled(self, call: Call) -> AwsError:
        error = AwsError("too many connections", f"{self.settings.name}: too many connections", 503)
        error.remedy = (
            "Let fewer environments run at once: put a queue with MaximumConcurrency in front of "
            "the function. Or pool the connections, as RDS Proxy does."
        )
        return error

    def broken(self, call: Call) -> AwsError:
        return AwsError("a connection error", f"{self.settings.name}: connection reset", 500)

    def figures(self) -> Mapping[str, int]:
        return {"calls": self.calls, "peak_connections": self.peak, "refused": self.refused}

    def _dispatch(self, exchange: Exchange) -> None:
        self.calls += 1
        if exchange.invocation is not None:
            exchange.invocation.spans.append(exchange.span)
        self._dispatcher.dispatch(exchange)


def _reply(use: _Use, response: Response) -> None:
    use.reply = response
    use.task.resume()


def _refusal_of(failure: Exception) -> AwsError:
    kinds = [kind.__name__ for kind in type(failure).__mro__]
    # A unique constraint is how SQL says "only if it is not there yet".
    return (Declined if "UniqueViolation" in kinds else AwsError)(kinds[0], "", 500)
