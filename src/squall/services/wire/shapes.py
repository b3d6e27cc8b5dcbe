"""Holds a request's parameters to the types in botocore's model, as AWS's front ends do.

boto3 checks them before it sends. The SDK for JavaScript and hand-made requests do not. After
this, a service can trust each member's type, and an exception inside it is a fault of Squall's.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from squall.services.errors import AwsError
from squall.services.wire.models import description

_AS_GIVEN = {"string": str, "boolean": bool}
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_BITS = {"integer": 32, "long": 64}
_READERS: dict[str, Callable[[str], object]] = {
    "integer": int,
    "long": int,
    "double": float,
    "float": float,
    "boolean": "true".__eq__,
    "list": lambda text: [text],
}
_LATEST_TIME_S = 253_402_300_799  # the end of the year 9999


def conformed(service: str, operation: str, params: dict[str, Any]) -> dict[str, Any]:
    """The parameters without nulls or unknown members. Raises AwsError for a wrong type."""
    api = description(service)
    wanted = api["operations"].get(operation, {}).get("input")
    try:
        return _conformed(api["shapes"], wanted["shape"], params) if wanted else params
    except RecursionError:
        raise unreadable("The request is nested too deeply.") from None
    except AwsError as error:
        error.operation = operation
        raise


def from_text(kind: str, text: str) -> object:
    """A value that came in a form, a query string or a header."""
    try:
        return _READERS.get(kind, str)(text)
    except ValueError:
        raise unreadable(f"Unexpected value for the type {kind}.") from None


def unreadable(why: str) -> AwsError:
    return AwsError("SerializationException", why)


class _Incomplete(dict[str, Any]):
    """Lacks a required member. A service with no error of its own for that gets the usual one."""

    required: Sequence[str]

    def __missing__(self, member: str) -> Any:
        if member not in self.required:
            raise KeyError(member)
        raise AwsError("ValidationException", constraint_message(member, "not be null"))


def constraint_message(member: str, rule: str) -> str:
    return (
        f"1 validation error detected: Value at '{member[0].lower()}{member[1:]}' failed to "
        f"satisfy constraint: Member must {rule}"
    )


def _conformed(shapes: Mapping[str, Any], name: str, value: Any) -> Any:
    shape, given = shapes[name], type(value)
    kind = shape["type"]
    if given is _AS_GIVEN.get(kind) or "document" in shape:
        return value
    if given is dict and kind == "structure":
        return _structure(shapes, shape, value)
    if given is dict and kind == "map":
        inner = shape["value"]["shape"]
        return {key: _conformed(shapes, inner, item) for key, item in value.items()}
    if given is list and kind == "list":
        return [_conformed(shapes, shape["member"]["shape"], item) for item in value]
    if given is str and kind == "blob" and not len(value) % 4 and _BASE64.fullmatch(value):
        return value
    if given is str and kind == "timestamp":
        return _seconds(value)
    if given in (int, float) and _fits(kind, value):
        return int(value) if kind in _BITS else value
    raise unreadable(f"Unexpected value for {name}, which is of the type {kind}.")


def _structure(shapes: Mapping[str, Any], shape: Any, given: dict[str, Any]) -> dict[str, Any]:
    members, found = shape["members"], {}
    for member, value in given.items():
        if value is not None and member in members:
            found[member] = _conformed(shapes, members[member]["shape"], value)
    for member in shape.get("required", ()):
        if member not in found:
            incomplete = _Incomplete(found)
            incomplete.required = shape["required"]
            return incomplete
    return found


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise unreadable("A timestamp is neither a number nor in ISO 8601.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _fits(kind: str, number: float) -> bool:
    if kind in _BITS:
        return abs(number) < 1 << _BITS[kind] - 1
    if kind == "timestamp":
        return abs(number) <= _LATEST_TIME_S
    return kind in ("float", "double") and abs(number) < math.inf
