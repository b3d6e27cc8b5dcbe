"""Recognises a write that an earlier attempt, or this one, has already made for the same event."""

from collections.abc import Hashable
from dataclasses import replace

from squall.engine.fates import Cause
from squall.engine.ledger import Branch, Event, Ledger
from squall.engine.writes import Write, names_event, outline_of, steady_part, without_generated

# One write can be both: an increment is an effect, and its stream record a message.
_EFFECT, _MESSAGE = "effect", "message"
_OUTLINE = "outline"
_GUESSED = "guessed"  # marks an effect that may have been for another event of the batch


def can_repeat(write: Write, branch: Branch) -> bool:
    if write.kind == "keyed":
        return write.key is not None and without_generated(write.key, branch.payload) != write.key
    return write.kind != "message"


def is_done_anew(event: Event, effect: Hashable, key: str | None) -> bool:
    """Note an effect, and say whether it has taken hold before, with no key or another one."""
    if event.effects is None:
        event.effects = {}
    identity = hash(effect)
    if identity not in event.effects:
        event.effects[identity] = key
        return False
    return key is None or key != event.effects[identity]


def forget(event: Event, effect: Hashable) -> None:
    """For an effect that has been undone."""
    if event.effects:
        event.effects.pop(hash(effect), None)


class Repeats:
    """Numbers one attempt's writes, so that the nth of a kind is the same in every attempt."""

    __slots__ = ("_actions", "_counts", "_function", "_ledger")

    def __init__(self, ledger: Ledger, function: str) -> None:
        self._ledger = ledger
        self._function = function
        self._counts: dict[int, int] = {}  # by fingerprint
        self._actions: dict[tuple[Branch, str, str], int] = {}

    def route_of(self, write: Write, parent: Branch) -> int:
        """The same for the copies of a message that each attempt sends."""
        return self._identify(write, parent, _MESSAGE)

    def take_back(self, write: Write, branch: Branch) -> None:
        """Give the next such write this one's number, as it will be a second try at it."""
        for purpose in (_EFFECT, _MESSAGE):
            fingerprint = _fingerprint(write, branch, purpose)
            if self._counts.get(fingerprint):
                self._counts[fingerprint] -= 1

    def judge(self, write: Write, branch: Branch, exact: bool, has_read: bool) -> None:
        exact &= branch.exact
        # The very same request about the same event is a repeat even within one attempt.
        verbatim = (branch, write.target, write.payload)
        identity = self._actions.get(verbatim) or self._identify(write, branch, _EFFECT)
        if write.kind == "action" and names_event(write.payload, branch):
            self._actions[verbatim] = identity
            # Code that has read nothing cannot be resuming, so it is doing the same thing again.
            if write.key is None and self._resembles_earlier(write, branch) and not has_read:
                for event in branch.events:
                    self._ledger.duplicated(event, self._cause(write), exact)
                return
        for event in branch.events:
            if is_done_anew(event, identity, write.key):
                was_exact = hash((identity, _GUESSED)) not in (event.effects or ())
                self._ledger.duplicated(event, self._cause(write), exact and was_exact)
                if exact:
                    forget(event, (identity, _GUESSED))
            elif not exact:
                is_done_anew(event, (identity, _GUESSED), None)

    def _identify(self, write: Write, branch: Branch, purpose: str) -> int:
        fingerprint = _fingerprint(write, branch, purpose)
        nth = self._counts[fingerprint] = self._counts.get(fingerprint, 0) + 1
        return hash((fingerprint, nth))

    def _resembles_earlier(self, write: Write, branch: Branch) -> bool:
        """Whether an earlier attempt made a request like this, but for some numbers or tokens."""
        outline = replace(write, payload=outline_of(write.payload, branch.payload))
        identity, was_seen = self._identify(outline, branch, _OUTLINE), False
        for event in branch.events:
            event.effects = event.effects or {}
            was_seen |= identity in event.effects
            event.effects[identity] = None
        return was_seen

    def _cause(self, write: Write) -> Cause:
        function = self._function
        what = f"{function}'s {write.operation} to {write.target} took hold more than once"
        if write.key is None:
            summary = f"{what}."
            fix = "Make it idempotent, with a key or a condition that comes from the event."
        else:
            summary = f"{what}, each time under a new key."
            fix = "Derive the key from the event, not from the clock or a random id."
        return Cause("repeated-side-effect", function, summary, fix, write.site, function)


def _fingerprint(write: Write, branch: Branch, purpose: str) -> int:
    steady = steady_part(write.payload, branch.payload)
    return hash((branch.route, write.target, write.operation, steady, purpose))
