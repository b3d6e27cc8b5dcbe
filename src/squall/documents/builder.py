"""Builds a document from steps: open, add a value, close.

It enforces the limits as it goes, so a hostile file is refused before it has cost anything.
"""

from dataclasses import dataclass
from typing import Any

from squall.documents.nodes import NOWHERE, Map, Seq
from squall.errors import BadInput, Location

MAX_BYTES = 8_000_000
MAX_DEPTH = 100
MAX_VALUES = 500_000  # with every alias written out
MAX_CHARACTERS = 4 * MAX_BYTES  # likewise

_MERGE_KEY = "<<"


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not been reached."""

    node: Map | Seq
    tag: str | None
    anchor: str | None
    values_before: int
    characters_before: int
    deepest: int
    key: str | None = None
    key_location: Location = NOWHERE


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    values: int
    characters: int
    height: int


class Builder:
    def __init__(self, file: str, allow_repeats: bool) -> None:
        self._allow_repeats = allow_repeats
        self.here = Location(file, 1)
        self._open = [_Open(Seq(), None, None, 0, 0, 0)]
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0

    @property
    def result(self) -> Any:
        documents = self._open[0].node
        filled = [index for index, document in enumerate(documents) if document is not None]
        if len(filled) > 1:
            cause = "The file holds more than one YAML document."
            raise BadInput(cause, "Remove the `---` above.", documents.location_of(filled[1]))
        return list(documents)[filled[0]] if filled else None

    def move_to(self, line: int) -> None:
        if line != self.here.line:
            self.here = Location(self.here.file, line)

    def open(self, node: Map | Seq, tag: str | None = None, anchor: str | None = None) -> None:
        node.location = self.here
        depth = len(self._open)
        self._open.append(_Open(node, tag, anchor, self._values, self._characters, depth))
        self._count(1, 0, 0)

    def close(self) -> None:
        done = self._open.pop()
        parent = self._open[-1]
        parent.deepest = max(parent.deepest, done.deepest)
        if isinstance(done.node, Map) and _MERGE_KEY in done.node:
            _merge(done.node)
        value = _long_form(done.tag, done.node, done.node.location)
        if done.anchor:
            self._anchors[done.anchor] = _Anchored(
                value,
                self._values - done.values_before,
                self._characters - done.characters_before,
                done.deepest - len(self._open) + 1,
            )
        self._add(value, done.node.location)

    def scalar(
        self, text: str, value: Any, tag: str | None = None, anchor: str | None = None
    ) -> None:
        parent = self._open[-1]
        if tag and tag.startswith("!"):
            value = _long_form(tag, text, self.here)
        elif tag == "tag:yaml.org,2002:str" or (parent.key is None and type(parent.node) is Map):
            value = text
        if anchor:
            self._anchors[anchor] = _Anchored(value, 1, len(text), 0)
        self._count(1, len(text), 0)
        self._add(value, self.here)

    def alias(self, anchor: str) -> None:
        if anchor not in self._anchors:
            cause = f"The alias *{anchor} has no finished anchor above it."
            raise BadInput(cause, f"Define &{anchor} first, or quote the value.", self.here)
        anchored = self._anchors[anchor]
        self._count(anchored.values, anchored.characters, anchored.height)
        self._add(anchored.value, self.here)

    def _count(self, values: int, characters: int, height: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise BadInput(
                f"With its aliases written out, the file has over {MAX_VALUES:,} values "
                f"or {MAX_CHARACTERS:,} characters.",
                "Use fewer aliases, or split the file.",
                self.here,
            )
        depth = len(self._open) - 1 + height
        if depth > MAX_DEPTH:
            raise too_deep(self.here)
        if height:
            self._open[-1].deepest = max(self._open[-1].deepest, depth)

    def _add(self, value: Any, location: Location) -> None:
        parent = self._open[-1]
        if isinstance(parent.node, Seq):
            parent.node.add(value, location)
        elif parent.key is not None:
            parent.node.put(parent.key, value, parent.key_location)
            parent.key = None
        elif not isinstance(value, str):
            remedy = "If this is text that starts with { or [, put it in quotes."
            raise BadInput("A key must be text.", remedy, location)
        else:
            parent.key, parent.key_location = value, location
            if value in parent.node:
                parent.node.repeated[value] = parent.node.location_of(value)
                parent.node.locations[value] = location
                if not self._allow_repeats:
                    parent.node.refuse_repeat(value)


def too_deep(location: Location) -> BadInput:
    return BadInput(f"The file nests over {MAX_DEPTH} levels deep.", "Flatten it.", location)


def _long_form(tag: str | None, value: Any, location: Location) -> Any:
    """Spell out a CloudFormation short tag: `!Sub x` is `{"Fn::Sub": x}`."""
    if not tag or tag == "!" or not tag.startswith("!"):
        return value
    name = tag[1:] if tag in ("!Ref", "!Condition") else f"Fn::{tag[1:]}"
    if name == "Fn::GetAtt" and isinstance(value, str):
        value = Seq(value.split(".", 1), location)
    return Map({name: value}, location)


def _merge(node: Map) -> None:
    merged = node.pop(_MERGE_KEY)
    for source in merged if isinstance(merged, list) else [merged]:
        if not isinstance(source, Map):
            remedy = "Give it an alias of a mapping."
            raise BadInput("`<<` can only merge mappings.", remedy, node.location_of(_MERGE_KEY))
        for key in source:
            if key not in node:
                node.put(key, source[key], source.location_of(key))
