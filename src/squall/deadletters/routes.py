"""Where a dead letter goes, and in what form.

A letter goes to the one receiver that missed it, not to the topic or bus above, so that those who
had it the first time do not get it again. Where that cannot be done, its route has a caution.
"""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal

from squall.app import Rule, Target
from squall.app.facts import sqs
from squall.deadletters import arns, envelopes
from squall.deadletters.envelopes import Letter, Notification
from squall.deadletters.origins import subscription_of
from squall.deadletters.payloads import with_records
from squall.deadletters.queue import Attributes
from squall.deadletters.topology import Item, Topology
from squall.errors import BadInput, Location
from squall.services.patterns import InvalidPattern, Matcher, compile_pattern

_RECEIVERS = ("queue", "function", "topic", "bus")
_USE_TO = "name a place with --to"
_BARE_EVENT = '{"source": "squall.redrive", "detail-type": "Dead Letter", "detail": %s}'


class Stays(Exception):
    """A letter cannot be sent. The reason holds for every letter in the same plight."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    letter: Letter
    to: str  # an ARN
    body: str  # for a bus, a whole event
    attributes: Attributes = field(default_factory=dict)
    subject: str | None = None
    group: str | None = None
    # A function is invoked as it was at first, unless a failure would then go unseen.
    invocation: Literal["Event", "RequestResponse"] = "Event"
    cautions: tuple[str, ...] = ()


def check_destination(to: str, topology: Topology) -> str:
    """The ARN of what the user gave as --to."""
    where = Location("--to")
    if not to.startswith("arn:") or arns.kind_of(to) == "queue":
        queue = topology.queue(to)
        if isinstance(queue, str):
            remedy = "Give a queue's URL, or the ARN of a queue, function, topic or bus."
            raise BadInput(f"{queue[0].upper()}{queue[1:]}.", remedy, where)
        to = queue.arn
    if arns.kind_of(to) not in _RECEIVERS or not arns.region_of(to):
        raise BadInput(f"{to} is not a queue, function, topic or bus.", "", where)
    if to == topology.home.arn:
        raise BadInput("That is the dead-letter queue itself.", "Name another place.", where)
    if arns.kind_of(to) == "bus" and topology.bus_exists(to) is False:
        raise BadInput(f"There is no bus {to}.", "EventBridge would drop every event.", where)
    return to


def route(letter: Letter, topology: Topology, to: str | None = None) -> Route:
    letter = with_records(letter, topology)
    if letter.defect:
        raise Stays(letter.defect)
    found = way_back(letter, topology) if to in (None, letter.target) else way_to(letter, to)
    kind = arns.kind_of(found.to)
    if kind not in _RECEIVERS:
        raise Stays(f"Squall cannot send to {found.to}; {_USE_TO}")
    prepare = {"queue": _for_queue, "function": _for_function, "topic": _for_topic, "bus": _for_bus}
    found = prepare[kind](found, topology)
    if topology.home.fifo and not found.to.endswith(".fifo"):
        return _with_caution(found, f"The {kind} is not FIFO, so they may be handled out of order.")
    return found


def way_back(letter: Letter, topology: Topology) -> Route:
    """To the receiver that missed it, in the form that it would have had there."""
    direct = way_to(letter, letter.target)
    if letter.kind == "subscription":
        return _to_subscriber(direct, topology)
    if letter.kind == "rule":
        return _to_target(direct, topology)
    if letter.target.startswith("http"):  # a schedule names a queue by its URL
        queue = topology.queue(letter.target)
        if isinstance(queue, str):
            raise Stays(queue)
        return replace(direct, to=queue.arn)
    if letter.kind == "function" and not letter.target:
        raise Stays(f"Lambda does not say which function's it is; {_USE_TO}")
    if not letter.target:
        raise Stays(f"nothing says where it came from; {_USE_TO}")
    return direct


def way_to(letter: Letter, to: str) -> Route:
    notification = letter.notification if letter.kind == "subscription" else None
    is_event = notification and arns.kind_of(to) == "function"
    return Route(
        letter=letter,
        to=to,
        body=_event_for(notification) if notification and is_event else letter.payload,
        attributes=letter.attributes,
        subject=notification.subject if notification else None,
        group=letter.message.group,
    )


def _to_subscriber(direct: Route, topology: Topology) -> Route:
    letter = direct.letter
    kind, notification = arns.kind_of(letter.target), letter.notification
    if kind == "queue" and notification:
        subscription = subscription_of(letter, topology)
        is_raw = subscription is not None and subscription.raw
        return direct if is_raw else replace(direct, body=notification.text, attributes={})
    if kind in ("queue", "function"):
        return direct
    if not letter.source:
        raise Stays(f"nothing says which topic it came from; {_USE_TO}")
    listed = topology.subscriptions(letter.source)
    named = notification.subscription_arn if notification else ""
    if named and listed is not None and named not in (each["SubscriptionArn"] for each in listed):
        raise Stays(f"its subscription to {arns.name_of(letter.source)} is gone; {_USE_TO}")
    return replace(direct, to=letter.source)


def _event_for(notification: Notification) -> str:
    """What SNS gives a function, from what it gives a queue."""
    envelope = {"Subject": None, "MessageAttributes": {}} | json.loads(notification.text)
    record = {
        "EventSource": "aws:sns",
        "EventVersion": "1.0",
        "EventSubscriptionArn": notification.subscription_arn,
        "Sns": {key.replace("URL", "Url"): value for key, value in envelope.items()},
    }
    return json.dumps({"Records": [record]})


def _to_target(direct: Route, topology: Topology) -> Route:
    rule_arn, event = direct.letter.source, envelopes.event_in(direct.body)
    if arns.kind_of(direct.to) not in _RECEIVERS:
        return replace(direct, to=arns.bus_of(rule_arn)) if event else direct
    listed = topology.targets(rule_arn) or ()
    target: Item = next((each for each in listed if each["Arn"] == direct.to), {})
    body = _input_of(target, rule_arn, event) if event else None
    group = target.get("SqsParameters", {}).get("MessageGroupId")
    return replace(direct, body=body or direct.body, group=group)


def _input_of(target: Item, rule_arn: str, event: dict[str, Any]) -> str | None:
    """What a target that does not take the whole event would have been given."""
    if not {"Input", "InputPath", "InputTransformer"} & target.keys():
        return None
    from squall.engine.clock import Clock
    from squall.services.events.inputs import compile_input

    transformer = target.get("InputTransformer", {})
    rule = Rule(id="", name=arns.name_of(rule_arn), arn=rule_arn, bus_arn=arns.bus_of(rule_arn))
    described = Target(
        id=target["Id"],
        arn=target["Arn"],
        input=target.get("Input"),
        input_path=target.get("InputPath"),
        input_paths=transformer.get("InputPathsMap", {}),
        input_template=transformer.get("InputTemplate"),
    )
    return compile_input(rule, described, Clock(datetime.now(UTC)))(event)


def _for_queue(found: Route, topology: Topology) -> Route:
    queue = topology.queue(found.to)
    if isinstance(queue, str):
        raise Stays(queue)
    if queue.arn == topology.home.arn:
        raise Stays(f"it was sent to this queue in the first place; {_USE_TO}")
    if len(found.attributes) > sqs.MAX_MESSAGE_ATTRIBUTES:
        raise Stays(f"it has more than the {sqs.MAX_MESSAGE_ATTRIBUTES} attributes that SQS takes")
    return found


def _for_function(found: Route, topology: Topology) -> Route:
    letter = found.letter
    if letter.range is not None:
        found = replace(found, invocation="RequestResponse")
        if len(envelopes.sequence_numbers_in(found.body)) > letter.range.count:
            text = "Records that lie among the failed ones in the shard will run again too."
            found = _with_caution(found, text)
        return _with_caution(found, "They will run after later records of the same shard.")
    if letter.kind == "queue":
        found = _with_caution(found, "The function gets each body alone, not in an SQS event.")
    setup = topology.async_setup(found.to)
    has_kept_this = letter.kind in ("function", "destination") and found.to == letter.target
    if setup.on_failure if setup else has_kept_this:
        return found
    if setup and not setup.on_success:
        return replace(found, invocation="RequestResponse")
    text = "Unless the function has a failure destination, Lambda will drop any that fail again."
    return _with_caution(found, text)


def _for_topic(found: Route, topology: Topology) -> Route:
    # Publishing an envelope would put it in another, and so on with every replay.
    while inner := envelopes.notification_in(found.body) or envelopes.notification_in_event(
        found.body
    ):
        found = replace(
            found, body=inner.message, attributes=inner.attributes, subject=inner.subject
        )
    listed = topology.subscriptions(found.to)
    if listed is None:
        return _with_caution(found, "Every subscriber gets them, even one that already had them.")
    confirmed = [each for each in listed if each["SubscriptionArn"].startswith("arn:")]
    if not confirmed:
        raise Stays(f"{arns.label(found.to)} has no subscriber, or does not exist")
    if len(confirmed) == 1 and confirmed[0]["Endpoint"] == found.letter.target:
        return found
    if found.letter.kind in ("rule", "schedule") and found.to == found.letter.target:
        return found  # the topic never had it
    return _with_caution(found, _fan_out("subscriber", [each["Endpoint"] for each in confirmed]))


def _for_bus(found: Route, topology: Topology) -> Route:
    exists, name = topology.bus_exists(found.to), arns.label(found.to)
    if not exists:
        state = "could not be described" if exists is None else "does not exist"
        raise Stays(f"{name} {state}, and EventBridge reports success for a missing bus")
    event = envelopes.event_in(found.body)
    if event is None and envelopes.object_in(found.body):
        found = replace(found, body=_BARE_EVENT % found.body)
        event = envelopes.event_in(found.body)
    if event is None or not isinstance(event["detail"], dict):
        raise Stays("a bus takes only a JSON object")
    rules = topology.rules(found.to)
    if rules is None:
        text = "Every rule that matches gets them again. Any that match no rule are dropped."
        return _with_caution(found, text)
    matched = [rule for rule in rules if _matcher(rule["EventPattern"])(event)]
    targets = [topology.targets(rule["Arn"]) for rule in matched]
    if all(each == [] for each in targets):
        raise Stays(f"no rule of {name} would send on an event from {event['source']}")
    if found.letter.kind in ("rule", "schedule") and found.to == found.letter.target:
        return found  # this bus never had it
    receivers = [
        arn
        for rule, listed in zip(matched, targets, strict=True)
        for arn in ([rule["Arn"]] if listed is None else (each["Arn"] for each in listed))
    ]
    is_only = receivers == [found.letter.target]
    return found if is_only else _with_caution(found, _fan_out("target", receivers))


@cache
def _matcher(pattern: str) -> Matcher:
    try:
        return compile_pattern(json.loads(pattern))
    except InvalidPattern:  # AWS took it, so it is Squall that falls short
        return lambda event: True


def _fan_out(noun: str, receivers: list[str]) -> str:
    names = ", ".join(sorted({arns.label(each) for each in receivers}))
    return f"They fan out to every {noun}, even one that already had them: {names}."


def _with_caution(found: Route, text: str) -> Route:
    return replace(found, cautions=(*found.cautions, text))
