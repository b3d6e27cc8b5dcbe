"""Read YAML and JSON into mappings and lists that remember their lines.

Both formats are reduced to the same steps (open, add a value, close) and fed to one builder, which
enforces the limits as it goes, so a hostile file is refused before it has cost anything.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import contains
from pathlib import Path
from typing import Any

import yaml

from squall.errors import BadInput, Location

MAX_BYTES = 8_000_000
MAX_DEPTH = 100
MAX_VALUES = 500_000  # with every alias written out
MAX_CHARACTERS = 4 * MAX_BYTES  # likewise

_NOWHERE = Location("")
_MERGE_KEY = "<<"
_LINES_TO_A_BLOCK = 5  # its key may be followed by a few lines of tags and brackets
_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
# Narrower than YAML 1.1 on purpose: 012345678901, 12:30, 2012-10-17 and NO stay text.
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?[0-9]){0,30})")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\n{}\[\]]|[^\s,:{}\[\]]+')


class Map(dict[str, Any]):
    """A mapping that knows where it starts and where each key was written."""

    __slots__ = ("location", "locations", "repeated")

    def __init__(
        self,
        items: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        location: Location = _NOWHERE,
    ) -> None:
        super().__init__(items)
        self.location = location
        self.locations: dict[str | int, Location] = {}
        self.repeated: dict[str, Location] = {}  # where each key that came twice came first

    def location_of(self, key: str | int) -> Location:
        """The line of a key, or the mapping's own if it has no such key."""
        return self.locations.get(key, self.location)

    def put(self, key: str, value: Any, location: Location) -> None:
        self[key] = value
        self.locations[key] = location

    def with_items(self, items: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> "Map":
        """Another mapping, with this one's lines."""
        other = Map(items, self.location)
        other.locations.update(self.locations)
        other.repeated.update(self.repeated)
        return other

    def refuse_repeat(self, key: str) -> None:
        if key in self.repeated:
            cause = f"{key} is already set on line {self.repeated[key].line}."
            raise BadInput(cause, "Remove one of the two, or join them.", self.location_of(key))


class Seq(list[Any]):
    """A list that knows where it starts and where each item was written."""

    __slots__ = ("location", "locations")

    def __init__(self, items: Iterable[Any] = (), location: Location = _NOWHERE) -> None:
        super().__init__(items)
        self.location = location
        self.locations: dict[str | int, Location] = {}

    def location_of(self, index: str | int) -> Location:
        return self.locations.get(index, self.location)

    def add(self, value: Any, location: Location) -> None:
        self.locations[len(self)] = location
        self.append(value)


def plain(value: Any) -> Any:
    """A copy made of ordinary dicts and lists."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


def read_document(path: Path | str) -> Any:
    """The content of a YAML or JSON file; None if it is empty. Keys are always text."""
    return parse_document(read_text(path), str(path))


def read_text(path: Path | str, max_bytes: int = MAX_BYTES) -> str:
    location = Location(str(path))
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise BadInput(f"The file is over {max_bytes:,} bytes.", "Split it up.", location)
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        cause = f"Cannot read the file: {error.strerror}."
        raise BadInput(cause, "Check the path.", location) from None
    except UnicodeDecodeError as error:
        location = Location(str(path), error.object.count(b"\n", 0, error.start) + 1)
        raise BadInput("This is not UTF-8 text.", "Save the file as UTF-8.", location) from None


def first_line_of_block(text: str, key_line: int, lines: Sequence[str]) -> int | None:
    """Where a file's `lines` hold a key's text. None if it is written on one line, or folded."""
    written = [line.strip() for line in text.splitlines()]
    start = next((number for number, line in enumerate(written) if line), 0)
    for line in range(key_line + 1, key_line + 1 + _LINES_TO_A_BLOCK):
        found = lines[line - 1 + start : line + start]
        if [each.strip() for each in found] == written[start : start + 1]:
            return line
        # Fn::Join of a list with one line of the text in each item, whose quotes may be escaped.
        items = [each.replace('\\"', '"') for each in lines[line - 1 : line - 1 + len(written)]]
        if len(items) == len(written) > 1 and all(map(contains, items, written)):
            return line
    return None


def parse_document(text: str, file: str, *, allow_repeats: bool = False) -> Any:
    """Like `read_document`, for text that came from `file`.

    With `allow_repeats`, the last of two equal keys wins until `Map.refuse_repeat` is called.
    """
    builder = _Builder(file, allow_repeats)
    if _is_json(text, file):
        _feed_json(text, builder)
    else:
        _feed_yaml(text, builder)
    return builder.result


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
    key_location: Location = _NOWHERE


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    values: int
    characters: int
    height: int


class _Builder:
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
            raise _too_deep(self.here)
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


def _too_deep(location: Location) -> BadInput:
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


def _is_json(text: str, file: str) -> bool:
    """Text that only looks like JSON may be YAML's flow style, unless its name says otherwise."""
    must_be = file.lower().endswith(".json") and text.strip() != ""
    if not must_be and not text.lstrip().startswith(("{", "[")):
        return False
    try:
        json.loads(text)
    except RecursionError:
        raise _too_deep(Location(file)) from None
    except ValueError as error:
        if not must_be:
            return False
        raise BadInput(
            f"This is not valid JSON: {getattr(error, 'msg', error)}.",
            "Check the commas, quotes and brackets on this line and the one before.",
            Location(file, getattr(error, "lineno", 0)),
        ) from None
    return True


def _feed_json(text: str, builder: _Builder) -> None:
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            builder.move_to(builder.here.line + 1)
        elif token in "{[":
            builder.open(Map() if token == "{" else Seq())
        elif token in "}]":
            builder.close()
        else:
            value = token[1:-1] if token[0] == '"' and "\\" not in token else json.loads(token)
            builder.scalar(value if isinstance(value, str) else token, value)


def _feed_yaml(text: str, builder: _Builder) -> None:
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            builder.move_to(event.start_mark.line + 1 if event.start_mark else 0)
            if isinstance(event, yaml.ScalarEvent):
                value = event.value if event.style else _typed(event.value)
                builder.scalar(event.value, value, event.tag, event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                node = Map() if isinstance(event, yaml.MappingStartEvent) else Seq()
                builder.open(node, event.tag, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close()
            elif isinstance(event, yaml.AliasEvent):
                builder.alias(str(event.anchor))
    except yaml.MarkedYAMLError as error:
        builder.move_to(error.problem_mark.line + 1 if error.problem_mark else 0)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and so may notice first
            raise _too_deep(builder.here) from None
        cause = f"This is not valid YAML: {' '.join(filter(None, [error.problem, error.context]))}."
        remedy = "Check the indentation (spaces, not tabs) and the quotes, here and just above."
        if "block scalar" in cause:
            remedy = 'Quote a value that starts with > or |, such as ">= 100".'
        raise BadInput(cause, remedy, builder.here) from None
    except yaml.reader.ReaderError as error:
        builder.move_to(text.encode().count(b"\n", 0, error.position) + 1)
        cause = f"This is not valid YAML: {error.reason}."
        raise BadInput(cause, "Remove the character.", builder.here) from None
    except UnicodeEncodeError:  # a command's argument can hold any bytes
        raise BadInput("This is not UTF-8 text.", "Write it in UTF-8.", builder.here) from None


def _typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
