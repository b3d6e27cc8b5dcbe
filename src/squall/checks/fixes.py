"""Builds a fix once, as a drill's `set` entries, and writes the same as template lines."""

import json
import re
from collections.abc import Mapping
from typing import Any

from squall.app import App, Function, Origin, Policy, Queue, Resource, Sender, service_of
from squall.app.access import DELIVERY_ACTIONS
from squall.app.facts import sqs
from squall.checks.result import Fix
from squall.words import listed

_BARE = re.compile(r"(?!(true|false|null|yes|no|on|off)$)[A-Za-z$][\w.$/:-]*(?<!:)", re.IGNORECASE)
_FLOW_WIDTH = 64
_PROPERTIES = ("Properties",)


def is_sam(function: Function) -> bool:
    return ".DeadLetterQueue" in function.origin.settings.get("dead_letter_arn", "")


class Edits:
    """Changes to the stack that holds `home`."""

    def __init__(self, app: App, home: Resource) -> None:
        self._app = app
        self._stack = home.id[: home.id.rfind(".") + 1]
        self._settings: dict[str, Any] = {}
        self._added: set[str] = set()
        self._is_whole = True
        self._more_advice = ""

    def fix(self, advice: str) -> Fix:
        """Only the advice, if any part of the change is beyond the template's reach."""
        advice += self._more_advice
        if not self._is_whole:
            return Fix(advice)
        tree: dict[str, Any] = {}
        # What changes comes before what is new.
        for name, value in sorted(self._settings.items(), key=lambda each: each[0] in self._added):
            *keys, last = self._keys(name)
            node = tree
            for key in keys:
                node = node.setdefault(key, {})
            node[last] = value
        return Fix(advice, "\n".join(_lines(tree, "")), self._settings)

    def set(self, name: str, value: Any) -> "Edits":
        self._settings[name] = value
        return self

    def change(self, origin: Origin, field: str, value: Any, *, up: int = 0) -> "Edits":
        """Set the property behind a field, or the one `up` levels around it. None removes it."""
        if name := origin.settings.get(field):
            return self.set(name.rsplit(".", up)[0], value)
        self._is_whole = False
        return self

    def add(self, name: str, kind: str, **properties: Any) -> str:
        """A new resource, under a logical id that is free."""
        local = re.sub(r"[^A-Za-z0-9]", "", name.rpartition(".")[2])
        while self._stack + local in self._app.resources or self._stack + local in self._added:
            local += "2"
        self._added.add(self._stack + local)
        self.set(
            self._stack + local, {"Type": kind} | ({"Properties": properties} if properties else {})
        )
        return local

    def refer(self, resource: Resource, attribute: str = "Arn") -> Any:
        """The resource's ARN, or with "Ref" whatever CloudFormation's Ref gives."""
        local = resource.id.removeprefix(self._stack)
        if resource.external or "." in local or not resource.id.startswith(self._stack):
            if attribute == "Ref" and isinstance(resource, Queue):
                return resource.url
            return resource.arn if attribute in ("Arn", "Ref") else resource.name
        if attribute == "Ref" or (attribute == "Arn" and service_of(resource.arn) == "sns"):
            return {"Ref": local}
        return {"Fn::GetAtt": [local, attribute]}

    def dead_letter_queue(self, owner: Resource, *, fifo: bool = False) -> str:
        """A queue that keeps messages for as long as SQS can, with an alarm."""
        kind = {"FifoQueue": True} if fifo else {}
        queue = self.add(
            f"{owner.id}DeadLetters",
            "AWS::SQS::Queue",
            MessageRetentionPeriod=sqs.MAX_RETENTION_S,
            **kind,
        )
        self.alarm(queue, {"Fn::GetAtt": [queue, "QueueName"]})
        return queue

    def alarm(self, queue_id: str, queue_name: Any) -> "Edits":
        self.add(
            f"{queue_id}Alarm",
            "AWS::CloudWatch::Alarm",
            Namespace="AWS/SQS",
            MetricName="ApproximateNumberOfMessagesVisible",
            Dimensions=[{"Name": "QueueName", "Value": queue_name}],
            Statistic="Maximum",
            Period=60,
            EvaluationPeriods=1,
            ComparisonOperator="GreaterThanThreshold",
            Threshold=0,
        )
        return self

    def grant(self, role: Policy, actions: list[str], resource: Any, needer: Resource) -> "Edits":
        """Let a role act. Lambda tries the right at deployment, so `needer` waits for it."""
        if not role.role_id or not role.role_id.startswith(self._stack):
            self._more_advice = f" Its role, which is defined elsewhere, needs {listed(actions)}."
            return self
        action = actions[0].partition(":")[2]
        policy = self.add(
            f"{needer.id}{action}",
            "AWS::IAM::Policy",
            PolicyName=f"{needer.id.rpartition('.')[2]}{action}",
            Roles=[{"Ref": role.role_id.removeprefix(self._stack)}],
            PolicyDocument=_document(Action=actions, Resource=resource),
        )
        waiter = written_id(needer)
        if waiter in self._app.resources and not self._app.resources[waiter].external:
            self.set(f"{waiter}.DependsOn", [policy])
        return self

    def allow(self, sender: Sender, sources: list[Resource], receiver: Resource, arn: str) -> None:
        """Let `sources` deliver to `receiver`, by their role or else by the receiver's policy."""
        service = service_of(arn)
        action, target = DELIVERY_ACTIONS[service], self.refer(receiver)
        if qualifier := arn.removeprefix(receiver.arn):
            target = {"Fn::Join": ["", [target, qualifier]]}
        if sender.role is not None and service == "s3":
            self.grant_bucket(sender.role, target, sources[0])
        elif sender.role is not None:
            self.grant(sender.role, [action], target, sources[0])
        elif service == "lambda":
            for source in sources:
                key, value = self._only_from(source)
                self.add(
                    f"{receiver.id}From{source.id.rpartition('.')[2]}",
                    "AWS::Lambda::Permission",
                    FunctionName=target,
                    Action=action,
                    Principal=sender.service,
                    **{key: value},
                )
        else:
            ref = self.refer(receiver, "Ref")
            self.admit(sender.service, sources, receiver.id, ref, target, service)

    def grant_bucket(self, role: Policy, arn: Any, needer: Resource) -> "Edits":
        objects = {"Fn::Join": ["", [arn, "/*"]]}
        return self.grant(role, ["s3:PutObject", "s3:ListBucket"], [arn, objects], needer)

    def admit(
        self, principal: str, sources: list[Resource], name: str, ref: Any, arn: Any, service: str
    ) -> None:
        """A policy by which a queue or topic takes messages from one service."""
        keys, values = zip(*map(self._only_from, sources), strict=True)
        test = "ArnEquals" if keys[0] == "SourceArn" else "StringEquals"
        document = _document(
            Principal={"Service": principal},
            Action=DELIVERY_ACTIONS[service],
            Resource=arn,
            Condition={test: {f"aws:{keys[0]}": list(values)}},
        )
        kind, plural = ("SQS::Queue", "Queues") if service == "sqs" else ("SNS::Topic", "Topics")
        who = principal.partition(".")[0].title()
        self.add(
            f"{name}{who}Policy", f"AWS::{kind}Policy", **{plural: [ref]}, PolicyDocument=document
        )

    def _only_from(self, source: Resource) -> tuple[str, Any]:
        service = service_of(source.arn)
        if service == "s3":  # the bucket waits for the permission, which so cannot name it
            return "SourceAccount", {"Ref": "AWS::AccountId"}
        if service == "execute-api":
            api = source.id.removeprefix(self._stack)
            place = "${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}"
            return "SourceArn", {"Fn::Sub": f"arn:{place}:${{{api}}}/*"}
        return "SourceArn", self.refer(source)

    def _keys(self, name: str) -> list[str]:
        """A setting's place under Resources."""
        keys = name.split(".")
        owners = (n for n in range(len(keys), 0, -1) if ".".join(keys[:n]) in self._app.resources)
        length = next(owners, self._stack.count(".") + 1)
        resource, *rest = keys[length - 1 :]
        if not rest or rest == ["DependsOn"]:
            return [resource, *rest]
        if rest[0] == "Events" and len(rest) > 2:
            rest[2:2] = _PROPERTIES
        return [resource, *_PROPERTIES, *rest]


def written_id(resource: Resource) -> str:
    """The logical id that the user wrote: its function's, for what SAM makes from an event."""
    for name in resource.origin.settings.values():
        owner, is_event, _ = name.partition(".Events.")
        if is_event and resource.id.startswith(owner):
            return owner
    return resource.id


def _document(**statement: Any) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}


def _lines(node: Mapping[str, Any] | list[Any], indent: str) -> list[str]:
    """Block style on the way to a value, and for any value that is too long for one line."""
    lines = []
    for key, value in enumerate(node) if isinstance(node, list) else node.items():
        if value is None:
            lines.append(f"{indent}# remove {key}")
        elif str(key).isdecimal():
            first, *rest = _lines(value, f"{indent}  ") if _is_block(value) else [_flow(value)]
            place = [] if isinstance(key, int) else [f"{indent}# in item {int(key) + 1}"]
            lines += [*place, f"{indent}- {first.lstrip()}", *rest]
        elif _is_block(value):
            lines += [f"{indent}{key}:", *_lines(value, f"{indent}  ")]
        else:
            lines.append(f"{indent}{key}: {_flow(value)}")
    return lines


def _is_block(value: Any) -> bool:
    if isinstance(value, list):
        return len(_flow(value)) > _FLOW_WIDTH
    return isinstance(value, dict) and not _tag(value)


def _tag(value: Mapping[str, Any]) -> str:
    name = next(iter(value), "")
    return name.removeprefix("Fn::") if name == "Ref" or name.startswith("Fn::") else ""


def _flow(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, dict):
        if tag := _tag(value):
            (argument,) = value.values()
            return f"!{tag} {_flow('.'.join(argument) if tag == 'GetAtt' else argument)}"
        return f"{{{', '.join(f'{key}: {_flow(item)}' for key, item in value.items())}}}"
    return value if isinstance(value, str) and _BARE.fullmatch(value) else json.dumps(value)
