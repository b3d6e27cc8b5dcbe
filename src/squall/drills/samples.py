"""Finds an app's entry points, and makes up an event for each, as entries of a drill's `load`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from squall.app import (
    Api,
    App,
    Bucket,
    EventSourceMapping,
    Function,
    Resource,
    Rule,
    Schedule,
    Subscription,
    Table,
)
from squall.templates.values import as_dict

_SOURCE, _DETAIL_TYPE = "squall", "Sample"
_BODY = {"id": "{id}"}
_ABSENT = object()
_PATH_PARAMETER = re.compile(r"\{[^}]*\}")


def sample_load(app: App) -> list[dict[str, Any]]:
    """One entry for each way in. What the app feeds by itself is left to be reached that way."""
    entries = list({json.dumps(entry): entry for entry in _entries(app)}.values())
    fed = _fed_by_the_app(app)
    outer = [entry for entry in entries if entry["to"] not in fed]
    triggered = _triggered(app)
    alone = [
        {"to": function.id, "body": _BODY}
        for function in app.all(Function)
        if not function.external and function.id not in triggered and function.id not in fed
    ]
    return [entry | {"sample": True} for entry in [*outer, *alone] or entries]


def _entries(app: App) -> Iterator[dict[str, Any]]:
    for resource in app.resources.values():
        if isinstance(resource, Api):
            yield from _requests(resource)
        elif isinstance(resource, Bucket):
            yield from _uploads(resource)
        elif isinstance(resource, Rule) and resource.pattern and resource.enabled:
            yield from _bus_event(resource, resource.pattern, app)
        elif isinstance(resource, Subscription) and (topic := app.at(resource.topic_arn)):
            if resource.protocol in ("lambda", "sqs"):
                yield _notification(topic, resource)
        elif isinstance(resource, EventSourceMapping) and resource.enabled:
            yield from _record(resource, app)


def _uploads(bucket: Bucket) -> Iterator[dict[str, Any]]:
    for each in bucket.notifications:
        if any("ObjectCreated" in event for event in each.events):
            yield {"to": bucket.id, "key": f"{each.prefix}{{id}}{each.suffix}", "body": _BODY}
    if bucket.notifies_eventbridge:
        yield {"to": bucket.id, "key": "{id}", "body": _BODY}


def _requests(api: Api) -> Iterator[dict[str, Any]]:
    for route in api.routes:
        if route.integration == "other" or route.method == "OPTIONS":
            continue
        method = "POST" if route.method == "ANY" else route.method
        path = "/" if route.path == "$default" else _PATH_PARAMETER.sub("{id}", route.path)
        entry: dict[str, Any] = {"to": api.id, "route": f"{method} {path}"}
        if route.authorizer in ("jwt", "cognito", "lambda"):
            entry |= {"headers": {"authorization": "Bearer sample"}, "claims": {"sub": "user-{n}"}}
        yield entry if method in ("GET", "HEAD") else entry | {"body": _BODY}


def _bus_event(rule: Rule, pattern: Mapping[str, Any], app: App) -> Iterator[dict[str, Any]]:
    event, bus = _matching(pattern), app.at(rule.bus_arn)
    comes_from_an_upload = event.get("source") == "aws.s3" and any(
        bucket.notifies_eventbridge for bucket in app.all(Bucket)
    )
    if bus is not None and not comes_from_an_upload:
        yield {
            "to": bus.id,
            "source": str(event.get("source", _SOURCE)),
            "detail_type": str(event.get("detail-type", _DETAIL_TYPE)),
            "body": _BODY | as_dict(event.get("detail")),
        }


def _notification(topic: Resource, subscription: Subscription) -> dict[str, Any]:
    wanted = _matching(subscription.filter or {})
    if subscription.filters_body or not wanted:
        return {"to": topic.id, "body": _BODY | wanted}
    return {"to": topic.id, "attributes": wanted, "body": _BODY}


def _record(mapping: EventSourceMapping, app: App) -> Iterator[dict[str, Any]]:
    source = app.at(mapping.source_arn)
    if isinstance(source, Table):
        keys = filter(None, (source.partition_key, source.sort_key))
        item = {key: 1 if source.attribute_types.get(key) == "N" else "{id}" for key in keys}
        yield {"to": source.id, "body": _BODY | item}
    elif source is not None:
        wanted = _matching(mapping.filters[0]) if mapping.filters else {}
        yield {"to": source.id, "body": _BODY | as_dict(wanted.get("body", wanted.get("data")))}


def _matching(pattern: Mapping[str, Any]) -> dict[str, Any]:
    """An event that an event pattern is likely to match."""
    event: dict[str, Any] = {}
    for key, wanted in pattern.items():
        if key == "$or" and isinstance(wanted, list) and wanted:
            event |= _matching(as_dict(wanted[0]))
        elif isinstance(wanted, Mapping):
            event[key] = _matching(wanted)
        elif (
            isinstance(wanted, list) and wanted and (value := _satisfying(wanted[0])) is not _ABSENT
        ):
            event[key] = value
    return event


def _satisfying(condition: Any) -> Any:
    match condition:
        case {"exists": False}:
            return _ABSENT
        case {"prefix": inner} | {"suffix": inner} | {"equals-ignore-case": inner}:
            return _satisfying(inner)
        case {"wildcard": str(text)}:
            return text.replace("*", "x")
        case {"cidr": str(block)}:
            return block.partition("/")[0]
        case {"numeric": [_, int() | float() as low, _, int() | float() as high]}:
            return (low + high) / 2
        case {"numeric": [comparison, int() | float() as bound]}:
            return bound + {">": 1, "<": -1}.get(comparison, 0)
        case {}:
            return "sample"
    return condition


def _deliveries(app: App) -> Iterator[str | None]:
    """The ARN of everything that AWS itself delivers to."""
    for resource in app.resources.values():
        yield getattr(resource, "dead_letter_arn", None)
        if isinstance(resource, Api):
            yield from (route.target_arn for route in resource.routes)
        elif isinstance(resource, Bucket):
            yield from (each.target_arn for each in resource.notifications)
        elif isinstance(resource, Rule | Schedule):
            for target in resource.targets if isinstance(resource, Rule) else (resource.target,):
                yield from (target.arn, target.dead_letter_arn)
        elif isinstance(resource, Subscription):
            yield resource.endpoint
        elif isinstance(resource, EventSourceMapping):
            yield from (resource.function_arn, resource.on_failure)
        elif isinstance(resource, Function):
            for settings in resource.async_settings.values():
                yield from (settings.on_success, settings.on_failure)


def _triggered(app: App) -> set[str]:
    return {app.label(arn) for arn in _deliveries(app) if arn}


def _fed_by_the_app(app: App) -> set[str]:
    """What AWS delivers to, or a function other than its own consumer is told the name of."""
    consumers = {
        (app.label(mapping.source_arn), app.label(mapping.function_arn))
        for mapping in app.all(EventSourceMapping)
    }
    known_as = {
        name: resource.id
        for resource in app.resources.values()
        if not isinstance(resource, Api | Bucket)
        for name in (resource.name, resource.arn, getattr(resource, "url", ""))
        if name
    }
    return _triggered(app) | {
        known_as[value]
        for function in app.all(Function)
        for value in function.environment.values()
        if value in known_as and (known_as[value], function.id) not in consumers
    }
