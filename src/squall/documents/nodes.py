"""Mappings and lists that remember their lines."""

from collections.abc import Iterable, Mapping
from typing import Any

from squall.errors import BadInput, Location

NOWHERE = Location("")


class Map(dict[str, Any]):
    """A mapping that knows where it starts and where each key was written."""

    __slots__ = ("location", "locations", "repeated")

    def __init__(
        self,
        items: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        location: Location = NOWHERE,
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

    def __init__(self, items: Iterable[Any] = (), location: Location = NOWHERE) -> None:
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
