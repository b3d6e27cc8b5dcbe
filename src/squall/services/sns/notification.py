"""A published message: what SNS demands of it, and the forms in which subscribers get it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from squall.app.facts import sns
from squall.services.errors import AwsError
from squall.services.message import NUMBER_ATTRIBUTE

Attributes: TypeAlias = Mapping[str, Mapping[str, Any]]

_NOT_IN_NAME = re.compile(r"[^\w.-]", re.ASCII)
_TYPE = re.compile(r"(String|Number|Binary)(\..+)?")
_SIGNATURE = "U3F1YWxsIGRvZXMgbm90IHNpZ24u"


@dataclass(slots=True)
class Notification:
    body: str
    attributes: Attributes = field(default_factory=dict)
    subject: str | None = None
    group: str | None = None
    deduplication_id: str | None = None
    bodies: Mapping[str, str] = field(default_factory=dict)  # by protocol
    # The topic sets these.
    id: str = ""
    timestamp: str = ""
    sequence_number: str = ""

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any]) -> "Notification":
        """Read the parameters of Publish, or one entry of PublishBatch."""
        body, subject = entry.get("Message", ""), entry.get("Subject")
        if subject is not None and not (
            0 < len(subject) <= sns.MAX_SUBJECT_CHARACTERS and subject.isprintable()
        ):
            remedy = (
                f"Keep the Subject to one line of 1 to {sns.MAX_SUBJECT_CHARACTERS} characters."
            )
            raise invalid("Subject", remedy)
        attributes = entry.get("MessageAttributes", {})
        for name, attribute in attributes.items():
            if problem := _name_problem(name) or _value_problem(name, attribute):
                raise AwsError("ParameterValueInvalid", problem)
        group, deduplication_id = entry.get("MessageGroupId"), entry.get("MessageDeduplicationId")
        bodies = _bodies(body) if entry.get("MessageStructure") == "json" else {}
        return cls(body, attributes, subject, group, deduplication_id, bodies)

    @property
    def size_bytes(self) -> int:
        size = len(self.body.encode(errors="replace"))
        for name, attribute in self.attributes.items():
            text = f"{name}{attribute['DataType']}{attribute.get('StringValue', '')}"
            binary = attribute.get("BinaryValue", "").rstrip("=")
            size += len(text.encode(errors="replace")) + len(binary) * 3 // 4
        return size

    def body_for(self, protocol: str) -> str:
        return self.bodies.get(protocol, self.bodies.get("default", self.body))

    def envelope(self, protocol: str, topic_arn: str, subscription_arn: str) -> dict[str, Any]:
        """The JSON document that a subscriber gets without raw delivery."""
        site = f"https://sns.{topic_arn.split(':')[3]}.amazonaws.com"
        is_lambda = protocol == "lambda"
        url = "Url" if is_lambda else "URL"
        envelope: dict[str, Any] = {"Type": "Notification", "MessageId": self.id}
        if self.sequence_number:
            envelope["SequenceNumber"] = self.sequence_number
        envelope["TopicArn"] = topic_arn
        if self.subject or is_lambda:
            envelope["Subject"] = self.subject
        envelope |= {"Message": self.body_for(protocol), "Timestamp": self.timestamp}
        if not self.sequence_number:
            envelope |= {"SignatureVersion": "1", "Signature": _SIGNATURE}
            envelope[f"SigningCert{url}"] = f"{site}/SimpleNotificationService-{'0' * 32}.pem"
        envelope[f"Unsubscribe{url}"] = (
            f"{site}/?Action=Unsubscribe&SubscriptionArn={subscription_arn}"
        )
        if self.attributes or is_lambda:
            envelope["MessageAttributes"] = {
                name: {
                    "Type": attribute["DataType"],
                    "Value": attribute.get("StringValue", attribute.get("BinaryValue")),
                }
                for name, attribute in self.attributes.items()
            }
        return envelope


def invalid(what: str, remedy: str = "") -> AwsError:
    error = AwsError("InvalidParameter", f"Invalid parameter: {what}")
    error.remedy = remedy
    return error


def _bodies(text: str) -> dict[str, str]:
    try:
        document = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise invalid("Message Structure - JSON message body failed to parse") from None
    bodies = {protocol: body for protocol, body in document.items() if isinstance(body, str)}
    if "default" not in bodies:
        raise invalid("Message Structure - No default entry in JSON message body")
    return bodies


def _name_problem(name: str) -> str:
    if len(name.encode()) > sns.MAX_ATTRIBUTE_NAME_BYTES:
        limit = sns.MAX_ATTRIBUTE_NAME_BYTES
        return f"Length of message attribute name must be less than {limit} bytes."
    if found := _NOT_IN_NAME.search(name):
        return (
            f"Invalid non-alphanumeric character '#x{ord(found[0]):X}' was found in the message "
            "attribute name. Can only include alphanumeric characters, hyphens, underscores, or "
            "dots."
        )
    if name.startswith(".") or name.endswith("."):
        where = "starting" if name.startswith(".") else "ending"
        return f"Invalid message attribute name {where} with character '.' was found."
    return "Message attribute name can not have successive '.' character." if ".." in name else ""


def _value_problem(name: str, attribute: Mapping[str, str]) -> str:
    subject, data_type = f"The message attribute '{name}'", attribute.get("DataType", "")
    found = _TYPE.fullmatch(data_type)
    if found is None:
        return (
            f"{subject} has an invalid message attribute type, the set of supported type prefixes "
            "is Binary, Number, and String."
        )
    if not (attribute.get("StringValue") or attribute.get("BinaryValue")):
        return (
            f"{subject} must contain non-empty message attribute value for message attribute type "
            f"'{data_type}'."
        )
    member = "Binary" if found[1] == "Binary" else "String"
    if not attribute.get(f"{member}Value"):
        return f"{subject} with type '{data_type}' must use field '{member}'."
    if found[1] == "Number" and not NUMBER_ATTRIBUTE.fullmatch(attribute["StringValue"]):
        return f"Could not cast message attribute '{name}' value to number."
    return ""
