"""One request's stay behind its route: in a function, or on its way to a queue or bus."""

import json
import re
from collections.abc import Callable, Sequence

from squall.app import ACCOUNT_ID, Sender
from squall.app.facts import lambda_
from squall.engine.clock import MS, Timer
from squall.engine.invocation import Invocation, is_over
from squall.engine.ledger import Branch
from squall.engine.network import Response
from squall.engine.notes import Note
from squall.services.cloud import Cloud
from squall.services.errors import AwsError, Throttled
from squall.services.gateway import direct
from squall.services.gateway.causes import Causes
from squall.services.gateway.direct import Outgoing
from squall.services.gateway.mapping import BadRequest, mapped_body, mapped_parameters
from squall.services.gateway.payloads import MalformedReply, proxy_event, proxy_response
from squall.services.gateway.requests import Answer, Arrival, Failed, NotModelled
from squall.services.gateway.routing import DEFAULT
from squall.services.lambda_ import LambdaService
from squall.services.message import Message
from squall.services.wire.json_rpc import to_json
from squall.services.wire.plain import json_response


class Integration:
    def __init__(
        self,
        cloud: Cloud,
        arrival: Arrival,
        causes: Causes,
        branch: Branch,
        on_end: Callable[[Answer | Failed], object],
    ) -> None:
        self._cloud = cloud
        self._world = cloud.world
        self._arrival = arrival
        self._causes = causes
        self._branch = branch
        self._on_end = on_end
        self._deadline: Timer | None = None
        self._gave_up = False

    def begin(self, is_retry: bool) -> None:
        try:
            answer: Answer | Failed | None = self._call(is_retry)
        except Failed as failed:
            answer = failed
        except BadRequest as flaw:
            fix = "Correct the request, or the route's mapping."
            cause = self._causes.cause(400, "api-bad-request", str(flaw), fix)
            answer = Answer(json_response(400, {"message": "Bad Request"}), cause)
        except NotModelled as what:
            why = f"Squall does not model {what}"
            cause = self._causes.cause(501, "not-modelled", why, "Load its target directly.")
            self._world.note(Note("not-modelled", cause.summary, cause.fix, cause.location))
            answer = Answer(json_response(501, {"message": f"{why}."}), cause)
        if answer is not None:
            self._on_end(answer)

    def _call(self, is_retry: bool) -> Answer | None:
        arrival, route = self._arrival, self._arrival.route
        if route.integration == "lambda":
            return self._invoke(to_json(proxy_event(arrival)), is_retry)
        if route.integration == "lambda_custom":
            return self._invoke_mapped(is_retry)
        if route.integration == "sqs":
            (message_id,) = self._send([direct.for_queue(arrival)])
            return Answer(json_response(200, {"MessageId": message_id}))
        if route.integration == "events":
            prefix = f"arn:aws:events:{self._world.app.region}:{ACCOUNT_ID}:event-bus/"
            entries = [{"EventId": id_} for id_ in self._send([*direct.for_bus(arrival, prefix)])]
            return Answer(json_response(200, {"Entries": entries, "FailedEntryCount": 0}))
        raise NotModelled("this kind of integration")

    def _invoke_mapped(self, is_retry: bool) -> Answer | None:
        payload = mapped_body(self._arrival) or "{}"
        try:
            json.loads(payload)
        except ValueError:
            raise BadRequest("it maps to something that is not JSON") from None
        if mapped_parameters(self._arrival).get("X-Amz-Invocation-Type") == "Event":
            return self._hand_over(payload)
        return self._invoke(payload, is_retry)

    def _invoke(self, payload: str, is_retry: bool) -> Answer | None:
        api, route = self._arrival.api, self._arrival.route
        endpoint = self._cloud.part(LambdaService).function(route.target_arn)
        if endpoint is None:
            return self._hand_over(payload)
        if api.kind != "url":
            self._check_permission(route.target_arn)
        if is_over(payload, lambda_.MAX_SYNC_REQUEST_BYTES):
            raise self._causes.too_large()
        try:
            invocation = endpoint.invoke(
                payload, (self._branch,), api.id, self._returned, is_retry=is_retry
            )
        except Throttled:
            raise self._causes.function_throttled(endpoint) from None
        except AwsError as error:
            raise self._causes.refused(endpoint.function.id, error) from None
        if route.timeout_ms is not None and api.kind != "url":
            self._deadline = self._world.clock.after(
                route.timeout_ms * MS, self._give_up, invocation, route.timeout_ms
            )
        return None

    def _give_up(self, invocation: Invocation, limit_ms: int) -> None:
        self._gave_up = True
        self._on_end(self._causes.timed_out(invocation, limit_ms))

    def _returned(self, invocation: Invocation) -> None:
        if not self._gave_up:
            self._world.clock.cancel(self._deadline)
            self._on_end(self._read(invocation))

    def _read(self, invocation: Invocation) -> Answer | Failed:
        if self._arrival.route.statuses:
            return self._select(invocation)
        if invocation.failure is not None:
            return self._causes.function_failed(invocation)
        if self._arrival.route.integration == "lambda_custom":
            return Answer(json_response(200, invocation.result()), None, invocation.attempt)
        try:
            response = proxy_response(self._arrival, invocation.response)
        except MalformedReply as flaw:
            return self._causes.malformed(invocation.function, str(flaw))
        if response.status < 400:
            return Answer(response, None, invocation.attempt)
        return Answer(response, self._causes.handler_status(invocation.function, response.status))

    def _select(self, invocation: Invocation) -> Answer | Failed:
        """A non-proxy integration picks the status by the error's message, or else its default."""
        statuses, failure = self._arrival.route.statuses, invocation.failure
        message = failure.message if failure else ""
        matching = (each for each in statuses if each and _matches(each, message))
        status = statuses.get(next(matching, ""))
        if status is None:
            why = f"no integration response matches {invocation.function.id}'s reply"
            cause = self._causes.cause(500, "api-no-response", why, "Add a default response.")
            return Answer(json_response(500, {"message": "Internal server error"}), cause)
        response = json_response(status, invocation.result())
        if failure is None and status < 400:
            return Answer(response, None, invocation.attempt)
        why = f"{invocation.function.id} {invocation.trouble() if failure else 'returned that'}"
        if status >= 400:
            cause = self._causes.cause(status, "api-function-failed", why, invocation.remedy())
            return Answer(response, cause)
        why = f"no SelectionPattern matches the error when {why}"
        fix = "Use a proxy integration, or add a 5xx response with the SelectionPattern (.|\\n)+"
        return Answer(response, loss=self._causes.cause(status, "api-hid-error", why, fix))

    def _hand_over(self, payload: str) -> Answer:
        """To a function that nobody waits for: an asynchronous one, or one outside the app."""
        self._send([Outgoing(self._arrival.route.target_arn, payload, {})])
        return Answer(Response(200))

    def _send(self, messages: Sequence[Outgoing]) -> list[str]:
        """Returns the messages' ids."""
        ledger, ids = self._world.ledger, []
        for index, (arn, body, fields) in enumerate(messages):
            self._check_permission(arn)
            branch = ledger.fork(self._branch, f"{arn} {index}")
            try:
                self._cloud.deliver(
                    arn, Message(body, branch, sender=self._arrival.api.id, **fields)
                )
            except AwsError as error:
                ledger.drop(branch)
                raise self._causes.refused(self._world.app.label(arn), error) from None
            ids.append(branch.label or self._arrival.request_id)
        return ids

    def _check_permission(self, arn: str) -> None:
        arrival, app = self._arrival, self._world.app
        api, route, method = arrival.api, arrival.route, arrival.request.method
        # Permissions name a route by its path, by its template, or as $default.
        tails = [f"{method}{arrival.path}"]
        tails.append(DEFAULT if route.path == DEFAULT else f"{method}{route.path}")
        if route.method == "ANY":
            tails.append(f"ANY{route.path}")
        senders = (
            Sender("apigateway.amazonaws.com", f"{api.arn}/{api.stage}/{tail}", route.role)
            for tail in tails
        )
        if all(app.may_deliver(sender, arn) is False for sender in senders):
            raise self._causes.not_permitted(app.label(arn))


def _matches(pattern: str, message: str) -> bool:
    try:
        return re.fullmatch(pattern, message) is not None
    except re.error:  # Java's syntax, where it is not also Python's
        return False
