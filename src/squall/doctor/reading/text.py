"""Files as text, as JSON values and as rows."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from squall.documents import read_text
from squall.errors import BadInput, Location

MAX_FILE_BYTES = 256 * 1024**2
DELIMITERS = ",;\t|"

_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(r'\s*(\{|\[\s*[\[\]{"])')


def text_of(path: Path) -> str:
    text = read_text(path, MAX_FILE_BYTES)
    if not text.strip():
        raise BadInput("The file is empty.", "Save it again.", Location(str(path)))
    return text


def is_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_values(text: str, path: Path) -> Iterator[Any]:
    """One value, or several in a row, as pages and JSON Lines are."""
    decoder, position = json.JSONDecoder(), 0
    while (position := _skip_space(text, position)) < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            cause = f"This is not valid JSON: {getattr(error, 'msg', 'it is too deep or long')}."
            location = Location(str(path), getattr(error, "lineno", 0))
            raise BadInput(cause, "Save the whole of the command's output.", location) from None
        yield value


def rows_of(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        location = Location(str(path), reader.line_num)
        raise BadInput(f"This is not valid CSV: {error}.", "Save it again.", location) from None


@contextmanager
def shaped_like(what: str, file: str) -> Iterator[None]:
    """Turn a missing member, or one of the wrong type, into bad input."""
    try:
        yield
    except _MISSHAPEN as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        cause = f"This is not {what}: {detail}."
        raise BadInput(cause, "Save the reply as AWS gave it.", Location(file)) from None


def _skip_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position
