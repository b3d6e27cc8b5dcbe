"""Why a request was refused, in the user's words."""

from squall.app import Api, Function, Route, Throttle
from squall.app.facts import gateway
from squall.engine.fates import Cause
from squall.engine.invocation import Invocation
from squall.services.errors import AwsError
from squall.services.gateway.requests import Failed
from squall.services.gateway.routing import route_key
from squall.services.lambda_ import Endpoint


class Causes:
    """For one route, or for the API as a whole."""

    def __init__(self, api: Api, route: Route | None = None) -> None:
        self._api = api
        self._route = route
        self._origin = route.origin if route and route.origin.location.file else api.origin
        self.subject = route_key(route) if route and api.kind != "url" else "the request"

    def no_route(self) -> Failed:
        return self._failed("no_route", "api-no-route", "it has no such route", "Correct the path.")

    def too_large(self) -> Failed:
        fix = "Upload large bodies to S3 with a presigned URL."
        return self._failed("too_large", "api-request-too-large", "it was too large", fix)

    def struck(self, what: str) -> Failed:
        fix = "Have clients retry with backoff."
        return self._failed(what, "api-fault", "a fault struck it", fix)

    def throttled(self, limit: Throttle, whose: str) -> Failed:
        why = f"{whose} allows {limit.rate_per_s:,g} a second, with bursts of {limit.burst:,}"
        fix = "Raise the limit, or have clients retry with backoff."
        return self._failed("throttled", "api-throttled", why, fix, field="throttle")

    def not_permitted(self, target: str) -> Failed:
        why = f"it is not allowed to call {target}"
        if self._route and self._route.role:
            fix = f"Allow the integration's role to call {target}."
        else:
            fix = f"Give apigateway.amazonaws.com a permission on {target} that covers this route."
        return self._failed("refused", "api-not-permitted", why, fix)

    def refused(self, target: str, error: AwsError) -> Failed:
        why = f"{target} refused it with {error.code}"
        return self._failed("refused", "api-integration-refused", why, error.remedy)

    def function_throttled(self, endpoint: Endpoint) -> Failed:
        limit, fix = endpoint.fleet.why_throttled()
        function = endpoint.function
        why = f"{function.id} was throttled by {limit}"
        return self._failed(
            "function_throttled",
            "api-function-throttled",
            why,
            fix,
            function,
            "reserved_concurrency",
        )

    def function_failed(self, invocation: Invocation) -> Failed:
        function = invocation.function
        why = f"{function.id} {invocation.trouble()}"
        field = "timeout_s" if invocation.outcome == "timeout" else ""
        return self._failed(
            "function_failed", "api-function-failed", why, invocation.remedy(), function, field
        )

    def malformed(self, function: Function, flaw: str) -> Failed:
        why = f"{function.id}'s reply is malformed: {flaw}"
        fix = 'Return {"statusCode": 200, "body": "..."}, with the body as a string.'
        return self._failed("function_failed", "api-malformed-reply", why, fix, function)

    def timed_out(self, invocation: Invocation, limit_ms: int) -> Failed:
        function = invocation.function
        waiting = [span.target for span in invocation.spans[-1:] if span.end is None]
        doing = f"waiting for {waiting[0]}" if waiting else "running"
        why = (
            f"{function.id} was still {doing} after {limit_ms / 1000:g} s. It runs on, and is "
            f"billed, for up to its Timeout of {function.timeout_s} s"
        )
        fix = f"Keep {function.id}'s Timeout under {limit_ms / 1000:g} s, and "
        fix += f"the call to {waiting[0]} shorter still." if waiting else "queue slow work."
        return self._failed("timed_out", "api-timeout", why, fix, function, "timeout_s")

    def handler_status(self, function: Function, status: int) -> Cause:
        return self.cause(status, "api-error-status", f"{function.id} returned that", "", function)

    def cause(
        self,
        status: int,
        kind: str,
        why: str,
        fix: str,
        function: Function | None = None,
        field: str = "",
    ) -> Cause:
        """`field` is the setting to point at: the function's, or with none, the route's."""
        api = self._api
        origin = function.origin if function else self._origin
        if function is None and field in api.origin.fields and field not in origin.fields:
            origin = api.origin
        summary = f"{api.id} answered {self.subject} with {status}, because {why}."
        return Cause(kind, api.id, summary, fix, origin.of(field), function.id if function else "")

    def _failed(
        self,
        what: str,
        kind: str,
        why: str,
        fix: str,
        function: Function | None = None,
        field: str = "",
    ) -> Failed:
        status, _ = gateway.FAILURE_REPLIES[self._api.kind][what]
        return Failed(what, self.cause(status, kind, why, fix, function, field))
