"""A Node.js function's code, its packages, and the `node` to run it with."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from squall.app import Code, Function
from squall.app.facts.nodejs import major_version
from squall.errors import SetupProblem
from squall.runtimes.bundle import Bundle, folder_of, inline_at, is_source, mapped_layer
from squall.runtimes.node import esbuild

# Before this, each `require` of a built-in module rebinds the shim's imports to its own patches.
OLDEST_NODE = (20, 12)
_START_TIMEOUT_S = 30
_QUESTION = "`${process.version} ${process.features.require_module} ${process.execPath}`"


class Node(NamedTuple):
    path: str
    major: int
    minor: int
    requires_es_modules: bool  # unless it is told not to


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeBundle(Bundle):
    node: Node
    handler: str
    modules: tuple[str, ...]  # node_modules folders, for what is not found from the code's own
    package: str  # the folder in which the user would run `npm install`


def node_bundle_for(
    function: Function, project: Path, layers: Mapping[str, Path | Sequence[str]]
) -> NodeBundle:
    where, project = function.origin.of("code"), project.resolve()
    node = _node_for(function)
    source = folder_of(function.code, function.id, where, inline_name="index.js")
    home = source if is_source(function.code) else project
    package = next((each for each in (home, *home.parents) if _is_package(each)), project)
    installed = [*_node_modules_above(home), *_node_modules_above(project), *_node_path()]
    code, handler = source, function.handler
    if function.code.build_method == "esbuild" and is_source(function.code):
        code, handler = esbuild.build(function, source, installed, package)
    mounts, unknown = [], []
    for layer in reversed(function.layers):  # a later layer overwrites an earlier one
        content = layer if layer.path else mapped_layer(layer.remote, layers)
        if isinstance(content, Code):
            folder = folder_of(content, f"A layer of {function.id}", function.origin.of("layers"))
            is_bare = layer.build_method and not (folder / "nodejs").is_dir()
            mounts.append(("/opt/nodejs" if is_bare else "/opt", folder))
        elif content is None:
            unknown.append(layer.remote)
    in_layers = [each for mount in mounts for each in _layer_modules(*mount, function.runtime)]
    return NodeBundle(
        code=str(code),
        layers=tuple((mount, str(folder)) for mount, folder in mounts),
        paths=(),
        unknown_layers=tuple(unknown),
        shown_as=None if is_source(function.code) else where,
        inline_at=inline_at(function.code, where),
        node=node,
        handler=handler,
        modules=tuple(dict.fromkeys(str(each.resolve()) for each in (*in_layers, *installed))),
        package=str(package),
    )


def node_on_path() -> Node | None:
    found = shutil.which("node")
    return _ask(found, Path.cwd()) if found else None


def _node_for(function: Function) -> Node:
    node = node_on_path()
    if node and (node.major, node.minor) >= OLDEST_NODE:
        return node
    problem = f"{node.path} is {node.major}.{node.minor}" if node else "no `node` on PATH works"
    raise SetupProblem(
        f"{function.id} needs Node.js {'.'.join(map(str, OLDEST_NODE))} or later, and {problem}.",
        f"Install it from https://nodejs.org, or with nvm:\n"
        f"  nvm install {max(major_version(function.runtime), OLDEST_NODE[0])}\n"
        f"To do without this function's code, add to the drill:\n"
        f"functions:\n  {function.id}: {{stand_in: {{}}}}",
        function.origin.of("runtime"),
    )


@cache
def _ask(command: str, folder: Path) -> Node | None:
    """The program behind `node`. A version manager's stub needs the user's own home and folder
    to choose one, and the engine's process has neither."""
    question = [command, "--print", _QUESTION]
    try:
        answer = subprocess.run(
            question, cwd=folder, capture_output=True, timeout=_START_TIMEOUT_S, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.search(r"^v(\d+)\.(\d+)\S* (\w+) (.+)$", os.fsdecode(answer.stdout), re.MULTILINE)
    return Node(found[4], int(found[1]), int(found[2]), found[3] == "true") if found else None


def _is_package(folder: Path) -> bool:
    return (folder / "package.json").is_file()


def _node_modules_above(folder: Path) -> Iterator[Path]:
    return filter(Path.is_dir, (each / "node_modules" for each in (folder, *folder.parents)))


def _node_path() -> Iterator[Path]:
    listed = os.environ.get("NODE_PATH", "").split(os.pathsep)
    return filter(Path.is_dir, map(Path, filter(None, listed)))


def _layer_modules(mount: str, folder: Path, runtime: str) -> Iterator[Path]:
    root = folder if mount == "/opt/nodejs" else folder / "nodejs"
    versioned = root / f"node{major_version(runtime)}"
    return filter(Path.is_dir, (versioned / "node_modules", root / "node_modules"))
