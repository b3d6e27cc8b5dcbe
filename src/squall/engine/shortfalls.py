"""The writes of one invocation that never took effect, and what that means for its events."""

from dataclasses import dataclass

from squall.engine.fates import Cause
from squall.engine.ledger import Branch
from squall.engine.writes import Write, marks_of, steady_part


@dataclass(slots=True)
class Shortfall:
    write: Write
    reason: str
    exact: bool
    unread: str  # the part of a successful reply that reported it, if it came that way

    def made_good_by(self, write: Write, branch: Branch) -> bool:
        failed = self.write
        if write.target == failed.target:
            if write.payload == failed.payload or (write.key and write.key == failed.key):
                return True
            if self.unread and write.operation == failed.operation:
                # Another entry is no substitute, though it names the same event.
                given = branch.payload
                return steady_part(write.payload, given) == steady_part(failed.payload, given)
            if not self.exact or (self.unread and write.kind == "keyed"):
                return False  # the next item of a larger job does not replace this one
        marks = marks_of(branch, failed.payload)
        return not marks or any(mark in write.payload for mark in marks)

    def cause(self, function: str) -> Cause:
        write = self.write
        if self.unread:
            kind = "unread-partial-failure"
            fix = f"Read {self.unread} in the reply; send again what failed, or raise."
        else:
            kind = "swallowed-error"
            fix = (
                "Let the error reach Lambda, so that the event is retried. If this call does "
                f"not matter, list {write.target} under `optional` in the drill."
            )
        summary = (
            f"{function} reported success although its {write.operation} to {write.target} "
            f"never took effect ({self.reason})."
        )
        return Cause(kind, function, summary, fix, write.site, function)


# An attempt that wrote one thing and failed at the next leaves a debt on the event. A retry that
# succeeds without writing anything was misled by the first write, and the second is lost.


def owe(function: str, branch: Branch, write: Write) -> None:
    branch.may_owe = True
    for event in branch.events:
        event.owed = (event.owed or {}) | {function: (branch, write)}


def owed(function: str, branch: Branch) -> Write | None:
    """The write at which an earlier attempt broke off, if none has taken effect since."""
    for event in branch.events:
        if event.owed and (debt := event.owed.get(function)) and debt[0] is branch:
            return debt[1]
    return None


def forgive(function: str, branch: Branch) -> None:
    for event in branch.events:
        if event.owed:
            event.owed.pop(function, None)


def skipped(function: str, write: Write) -> Cause:
    summary = (
        f"{function}'s {write.operation} to {write.target} never took effect, and the "
        "retry skipped it, as an earlier write had made the event look done."
    )
    fix = "Record an event as done only after its work, and make that work idempotent."
    return Cause("skipped-on-retry", function, summary, fix, write.site, function)
