"""What one service hands to another."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from squall.engine.ledger import Branch

NUMBER_ATTRIBUTE = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


@dataclass(slots=True)
class Message:
    """A queue's or topic's message, a bus's detail, a function's event, a record, an object
    or a table's item as plain JSON."""

    body: str
    branch: Branch
    key: str | None = None  # a FIFO group, a partition key or an object's key
    attributes: Mapping[str, Mapping[str, Any]] | None = None  # as SendMessage takes them
    deduplication_id: str | None = None
    source: str | None = None  # with the next two, for a bus
    detail_type: str | None = None
    resources: tuple[str, ...] = ()
    content: bytes | None = None  # an object that is not text, in place of `body`
    sender: str = ""  # the logical id of what sent it; empty for the drill's load
    is_dead_letter: bool = False  # if so, it is lost where it finds no subscriber or rule


class Inbox(Protocol):
    def accept(self, message: Message) -> None:
        """Take over the message's branch, or raise AwsError and leave it with the sender.

        A `duplicate` fault is the inbox's to apply. No handler may start before this returns.
        """
