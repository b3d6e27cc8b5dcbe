"""What `sam build` does for `BuildMethod: esbuild`, with the output kept in Squall's cache."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from squall.app import Function
from squall.errors import Location, SetupProblem
from squall.runtimes.cache import cached_folder
from squall.runtimes.node.needs import install_command

_BUILD_TIMEOUT_S = 120
_EXTENSIONS = ("", ".ts", ".js", ".mts", ".mjs", ".cts", ".cjs", ".tsx")
_DEFAULTS = {"Format": "cjs", "Target": "es2020"}
# Squall chooses where the output and its map go. The last is for npm, not esbuild.
_NOT_PASSED = ("EntryPoints", "OutExtension", "Sourcemap", "SourcesContent", "UseNpmCi")
_COMMA_LISTS = ("MainFields", "Conditions", "ResolveExtensions", "Target")
_FIRST_ERROR = re.compile(r"\[ERROR\] (.+)(?:\n\n +(.+):(\d+):\d+:\n)?")
_UNRESOLVED = re.compile(r'Could not resolve "([^./].*)"')


def build(
    function: Function, source: Path, installed: Sequence[Path], package: Path
) -> tuple[Path, str]:
    """The folder that holds the bundle, and the handler's name within it."""
    where, properties = function.origin.of("code"), _DEFAULTS | dict(function.code.build_properties)
    handler = PurePosixPath(function.handler)
    module = handler.name.partition(".")[0]
    command = [
        _program(function, installed, package),
        f"./{_entry(function, source, handler.parent / module)}",
        *("--bundle", "--platform=node", "--log-level=error", "--color=false"),
        *("--sourcemap=inline", "--sources-content=false", f"--source-root={source}"),
        *_flags(properties),
    ]
    variables = os.environ | {"NODE_PATH": os.pathsep.join(map(str, installed))}
    try:
        built = subprocess.run(
            command, cwd=source, env=variables, capture_output=True, timeout=_BUILD_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        remedy = f"Install it again:\n  {install_command('esbuild', package)}"
        raise SetupProblem(f"esbuild did not run: {error}.", remedy, where) from None
    if built.returncode:
        raise _refusal(function, built.stderr.decode(errors="replace"), source, package)
    name = f"{module}.mjs" if properties["Format"] == "esm" else f"{module}.js"
    key = f"{name} {built.stdout.decode('latin-1')}"
    return cached_folder(key, lambda to: (to / name).write_bytes(built.stdout)), handler.name


def _program(function: Function, installed: Sequence[Path], package: Path) -> str:
    folders = [*(str(each / ".bin") for each in installed), *os.get_exec_path()]
    if found := shutil.which("esbuild", path=os.pathsep.join(folders)):
        return found
    raise SetupProblem(
        f"{function.id} is built with esbuild, which is not installed.",
        f"Install it:\n  {install_command('esbuild', package)}",
        function.origin.of("code"),
    )


def _entry(function: Function, source: Path, module: PurePosixPath) -> str:
    """Of the entry points, the one that the handler is in."""
    given = function.code.build_properties.get("EntryPoints") or str(module)
    patterns = [str(each) for each in (given if isinstance(given, list) else [given])]
    files = [
        file
        for pattern in patterns
        for extension in _EXTENSIONS
        for file in _matches(source, pattern + extension)
        if file.is_file() and file.stem == module.name
    ]
    if not files:
        raise SetupProblem(
            f"{function.id}'s handler is in none of its entry points: {', '.join(patterns)}.",
            f"List the file for {module} under BuildProperties.EntryPoints, from {source}.",
            function.origin.of("handler"),
        )
    return os.path.relpath(max(files, key=lambda file: file.match(f"{module}.*")), source)


def _matches(source: Path, pattern: str) -> list[Path]:
    is_glob = "*" in pattern and not pattern.startswith("/")
    return sorted(source.glob(pattern)) if is_glob else [source / pattern]


def _flags(properties: Mapping[str, Any]) -> Iterator[str]:
    for name, value in properties.items():
        if name in _NOT_PASSED:
            continue
        flag = "--" + re.sub(r"(?<!^)(?=[A-Z])", "-", name).lower()
        if isinstance(value, dict):
            yield from (f"{flag}:{key}={each}" for key, each in value.items())
        elif not isinstance(value, list):
            yield f"{flag}={str(value).lower() if isinstance(value, bool) else value}"
        elif name in _COMMA_LISTS:
            yield f"{flag}={','.join(map(str, value))}"
        else:
            yield from (f"{flag}:{each}" for each in value)


def _refusal(function: Function, said: str, source: Path, package: Path) -> SetupProblem:
    found = _FIRST_ERROR.search(said)
    problem = found[1] if found else said.strip()[-500:]
    where, remedy = function.origin.of("code"), "Check the function's BuildProperties."
    if found and found[2]:
        where, remedy = Location(str(source / found[2]), int(found[3])), "Correct that line."
    if unresolved := _UNRESOLVED.fullmatch(problem):
        remedy = f"Install it:\n  {install_command(unresolved[1], package)}"
    return SetupProblem(f"esbuild cannot build {function.id}: {problem}.", remedy, where)
