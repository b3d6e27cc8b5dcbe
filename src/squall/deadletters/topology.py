"""What the account says about who is connected to whom. Each question is asked once.

Any of these calls may be refused. Then the answer is None, and `refusals` has the reason.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeAlias

from botocore.exceptions import ClientError

from squall.account import Account, code_of, malformed_as_refused, words_for
from squall.app import split_qualifier
from squall.deadletters import arns
from squall.deadletters.queue import Queue
from squall.errors import BadInput

Item: TypeAlias = Mapping[str, Any]

_NOT_FOUND = ("NotFound", "ResourceNotFoundException")


@dataclass(frozen=True, slots=True)
class Subscription:
    topic_arn: str
    endpoint: str
    raw: bool
    dead_letter_arn: str | None


@dataclass(frozen=True, slots=True)
class AsyncSetup:
    """What becomes of a function's asynchronous events."""

    on_success: str | None
    on_failure: str | None  # its failure destination, or else its dead-letter queue or topic


class Topology:
    def __init__(self, account: Account, dead_letters: Queue) -> None:
        self.account = account
        self.home = dead_letters
        self.began = datetime.fromtimestamp(dead_letters.clock.time(), UTC)
        self.refusals: dict[str, str] = {}  # by operation
        self._answers: dict[str, Any] = {}
        self._queues: dict[str, Queue | str] = {}
        # These go through all of an account's functions or subscriptions, for every letter.
        self.functions_failing_to = cache(self._functions_failing_to)
        self.subscriptions_failing_here = cache(self._subscriptions_failing_here)
        self.raw_topics = cache(self._raw_topics)

    def notes(self) -> list[str]:
        return [f"{why}. Squall went on without it." for why in self.refusals.values()]

    def client(self, service: str, arn: str = "", **options: Any) -> Any:
        region = arns.region_of(arn) or self.home.client.meta.region_name
        return self.account.client(service, region, **options)

    def queue(self, url_or_arn: str) -> Queue | str:
        """The queue, or why it cannot be reached."""
        if url_or_arn not in self._queues:
            try:
                queue = Queue(self.account, url_or_arn, self.home.clock)
                self._queues[url_or_arn] = self._queues[queue.arn] = queue
                if queue.refusal:
                    self.refusals["get_queue_attributes"] = queue.refusal
            except BadInput:
                self._queues[url_or_arn] = f"queue {arns.name_of(url_or_arn)} does not exist"
            except ClientError as error:
                self._queues[url_or_arn] = words_for(error)
        return self._queues[url_or_arn]

    def source_queues(self) -> list[str]:
        """The ARNs of the queues whose redrive policy names the dead-letter queue."""
        arn, url = self.home.arn, self.home.url
        urls = self._list("sqs", arn, "list_dead_letter_source_queues", "queueUrls", QueueUrl=url)
        return [f"{arn.rpartition(':')[0]}:{each.rpartition('/')[2]}" for each in urls or ()]

    def mappings(self, source_arn: str) -> list[Item] | None:
        """The enabled event source mappings of a queue or stream."""
        operation, key = "list_event_source_mappings", "EventSourceMappings"
        found = self._list("lambda", source_arn, operation, key, EventSourceArn=source_arn)
        return found and [each for each in found if each.get("State") != "Disabled"]

    def function(self, arn: str) -> Item | None:
        """Its configuration, which is empty if there is no such function."""
        return self.ask("lambda", arn, "get_function_configuration", FunctionName=arn)

    def reserved_concurrency(self, arn: str) -> int | None:
        name = split_qualifier(arn)[0]
        reply = self.ask("lambda", arn, "get_function_concurrency", FunctionName=name)
        return (reply or {}).get("ReservedConcurrentExecutions")

    def async_setup(self, arn: str) -> AsyncSetup | None:
        name, qualifier = split_qualifier(arn)
        operation = "get_function_event_invoke_config"
        config = self.ask("lambda", arn, operation, FunctionName=name, Qualifier=qualifier)
        if config is None or (function := self.function(arn)) is None:
            return None
        places = config.get("DestinationConfig", {})
        on_success, on_failure = (
            places.get(key, {}).get("Destination") for key in ("OnSuccess", "OnFailure")
        )
        return AsyncSetup(on_success, on_failure or _dead_letter_arn(function))

    def subscriptions(self, topic_arn: str = "") -> list[Item] | None:
        """Those of one topic, or of the whole account. They lack their attributes."""
        if not topic_arn:
            return self._list("sns", "", "list_subscriptions", "Subscriptions")
        operation = "list_subscriptions_by_topic"
        return self._list("sns", topic_arn, operation, "Subscriptions", TopicArn=topic_arn)

    def subscription(self, arn: str) -> Subscription | None:
        if arns.kind_of(arn) != "topic":  # it awaits confirmation
            return None
        reply = self.ask("sns", arn, "get_subscription_attributes", SubscriptionArn=arn)
        if not reply:
            return None
        attributes = reply["Attributes"]
        policy = json.loads(attributes.get("RedrivePolicy") or "{}")
        return Subscription(
            attributes["TopicArn"],
            attributes["Endpoint"],
            attributes.get("RawMessageDelivery") == "true",
            policy.get("deadLetterTargetArn"),
        )

    def bus_exists(self, arn: str) -> bool | None:
        if arns.name_of(arn) == "default" and arns.owner_of(arn) == arns.owner_of(self.home.arn):
            return True
        reply = self.ask("events", arn, "describe_event_bus", Name=arn)
        return None if reply is None else bool(reply)

    def rules(self, bus_arn: str) -> list[Item] | None:
        """Those that are enabled and have a pattern."""
        rules = self._list("events", bus_arn, "list_rules", "Rules", EventBusName=bus_arn)
        return rules and [r for r in rules if r.get("EventPattern") and r["State"] != "DISABLED"]

    def targets(self, rule_arn: str) -> list[Item] | None:
        where = {"Rule": arns.name_of(rule_arn), "EventBusName": arns.bus_of(rule_arn)}
        return self._list("events", rule_arn, "list_targets_by_rule", "Targets", **where)

    def ask(self, service: str, arn: str, operation: str, **parameters: Any) -> Item | None:
        """One call, in the region of `arn`. What does not exist gives an empty answer."""
        return self._remembered(service, arn, operation, parameters, paged=False)

    def _functions_failing_to(self, arn: str) -> list[str]:
        """The functions whose DeadLetterConfig names a queue or topic."""
        functions = self._list("lambda", arn, "list_functions", "Functions") or ()
        return [each["FunctionArn"] for each in functions if _dead_letter_arn(each) == arn]

    def _subscriptions_failing_here(self, topic_arn: str = "") -> list[Subscription]:
        listed = self.subscriptions(topic_arn) or ()
        described = (self.subscription(each["SubscriptionArn"]) for each in listed)
        return [each for each in described if each and each.dead_letter_arn == self.home.arn]

    def _raw_topics(self) -> list[str]:
        """Those that deliver to the dead-letter queue with no envelope."""
        listed = (each for each in self.subscriptions() or () if each["Endpoint"] == self.home.arn)
        described = (self.subscription(each["SubscriptionArn"]) for each in listed)
        return [each.topic_arn for each in described if each and each.raw]

    def _list(
        self, service: str, arn: str, operation: str, key: str, **parameters: Any
    ) -> list[Any] | None:
        reply = self._remembered(service, arn, operation, parameters, paged=True)
        return None if reply is None else reply.get(key, [])

    def _remembered(
        self, service: str, arn: str, operation: str, parameters: Item, *, paged: bool
    ) -> Item | None:
        question = f"{operation} {arns.region_of(arn)} {parameters}"
        if question not in self._answers:
            client = self.client(service, arn)
            try:
                with malformed_as_refused():
                    self._answers[question] = (
                        client.get_paginator(operation).paginate(**parameters).build_full_result()
                        if paged
                        else getattr(client, operation)(**parameters)
                    )
            except ClientError as error:
                is_missing = code_of(error) in _NOT_FOUND
                self._answers[question] = {} if is_missing else None
                if not is_missing:
                    self.refusals.setdefault(operation, words_for(error))
        answer: Item | None = self._answers[question]
        return answer


def _dead_letter_arn(function: Item) -> str | None:
    arn: str | None = function.get("DeadLetterConfig", {}).get("TargetArn")
    return arn
