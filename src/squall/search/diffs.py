"""Turns settings into a diff of the templates' own text, which keeps its comments and layout."""

import difflib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from squall.app import App
from squall.drills.output import as_yaml

_NO_FINAL_NEWLINE = "\n\\ No newline at end of file\n"


def diff_for(settings: Mapping[str, Any], app: App) -> tuple[str, tuple[str, ...]]:
    """The diff, and the names of the settings that no template's text has a place for."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    homeless = []
    for name, value in settings.items():
        resource = app.owner_of(name)
        try:
            if resource is None or resource.construct_path:  # the CDK would write over it
                raise LookupError
            file = resource.origin.location.file
            if file not in before:
                before[file] = after[file] = Path(file).read_bytes().decode()
            keys = name.removeprefix(f"{resource.id}.").split(".")
            if keys[0] == "Events":
                keys.insert(2, "Properties")
            path = ["Resources", resource.id.rpartition(".")[2], "Properties", *keys]
            after[file] = _with(after[file], path, value)
        except (LookupError, OSError, ValueError, yaml.YAMLError):
            homeless.append(name)
    return "".join(_unified(file, before[file], after[file]) for file in before), tuple(homeless)


def _unified(file: str, before: str, after: str) -> str:
    name = os.path.relpath(file)
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), name, name)
    return "".join(line if line.endswith("\n") else line + _NO_FINAL_NEWLINE for line in lines)


def _with(text: str, path: Sequence[str], value: Any) -> str:
    """Raises LookupError if the text has no place for it."""
    node: Any = yaml.compose(text, yaml.SafeLoader)
    for depth, key in enumerate(path):
        if not isinstance(node, yaml.MappingNode) or not node.tag.endswith(":map"):
            raise LookupError
        name, child = next((pair for pair in node.value if pair[0].value == key), (None, None))
        if name is None or child is None:
            if depth < len(("Resources", "Id")):
                raise LookupError
            return text if value is None else _inserted(text, node, path[depth:], value)
        if child.start_mark.index < name.end_mark.index:  # an alias, so others share it
            raise LookupError
        node = child
    if value is None or not (isinstance(node, yaml.ScalarNode) or node.flow_style):
        raise LookupError
    return text[: node.start_mark.index] + json.dumps(value) + text[node.end_mark.index :]


def _inserted(text: str, mapping: yaml.MappingNode, path: Sequence[str], value: Any) -> str:
    nested: Any = value
    for key in reversed(path):
        nested = {key: nested}
    first = mapping.value[0][0].start_mark if mapping.value else None
    at = first.index if first else mapping.end_mark.index - 1
    indent = text[text.rfind("\n", 0, at) + 1 : at]
    next_line = ("\r\n" if "\r\n" in text else "\n") + indent
    if not mapping.flow_style:
        new = "".join(line + next_line for line in as_yaml(nested, roomy=True).splitlines())
    else:
        is_json = text.lstrip("\ufeff \r\n").startswith("{")
        new = json.dumps(nested)[1:-1] if is_json else as_yaml(nested).strip()
        new += "" if first is None else f",{next_line if indent.isspace() else ' '}"
    return text[:at] + new + text[at:]
