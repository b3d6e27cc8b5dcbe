"""How DynamoDB refuses a request that is wrong in itself."""

from collections.abc import Sequence
from typing import Any

from squall.services.errors import AwsError
from squall.services.wire.shapes import constraint_message


class Invalid(AwsError):
    def __init__(self, message: str) -> None:
        super().__init__("ValidationException", message)


class TooLarge(Invalid):
    def __init__(self) -> None:
        super().__init__("Item size has exceeded the maximum allowed size")


def bad_parameter(detail: str) -> Invalid:
    return Invalid(f"One or more parameter values were invalid: {detail}")


def broken_constraint(member: str, rule: str) -> Invalid:
    return Invalid(constraint_message(member, rule))


def require(params: dict[str, Any], members: Sequence[str]) -> None:
    """The SDK for JavaScript sends a request whatever it lacks."""
    for member in members:
        if params.get(member) is None:
            raise broken_constraint(member, "not be null")


def choice(params: dict[str, Any], member: str, choices: Sequence[str]) -> str:
    """The value of an enumerated member. The first choice is its default."""
    value: str = params.get(member, choices[0])
    if value not in choices:
        raise broken_constraint(member, f"satisfy enum value set: [{', '.join(choices)}]")
    return value


def check_length(member: str, length: int, most: int) -> None:
    if length < 1:
        raise broken_constraint(member, "have length greater than or equal to 1")
    if length > most:
        raise broken_constraint(member, f"have length less than or equal to {most}")
