"""A function's Python dependencies: found in a virtualenv, or installed into the cache."""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from squall.errors import Location, SetupProblem
from squall.runtimes.cache import cached_folder

_INSTALL_TIMEOUT_S = 900
_PIP_LINES_SHOWN = 8
_COMMENT = re.compile(r"(^|\s)#.*")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]*(\S+)")
_OWN_PACKAGES = Path(sysconfig.get_path("purelib")).resolve()


class Package(NamedTuple):
    name: str  # as imported
    folder: str
    release: str  # the name of its .dist-info


@dataclass(frozen=True, slots=True)
class Requirements:
    lines: tuple[str, ...]
    location: Location
    file: Path | None = None  # if pip should read them from there

    @classmethod
    def of(cls, folder: Path) -> "Requirements":
        """What `sam build` would install for a folder of source."""
        listed, project = folder / "requirements.txt", folder / "pyproject.toml"
        where = Location(str(listed if listed.is_file() else project))
        try:
            if listed.is_file():
                return cls(tuple(_read(listed, ())), where, listed)
            table = tomllib.loads(project.read_text("utf-8-sig")) if project.is_file() else {}
        except (OSError, ValueError) as error:
            raise SetupProblem(f"This cannot be read: {error}.", "Correct it.", where) from None
        lines = table.get("project", {}).get("dependencies", ())
        return cls(tuple(map(str, lines)), where)


def provide(
    wanted: Sequence[Requirements],
    shipped: Sequence[Path],
    project: Path,
    on_install: Callable[[str], object],
) -> list[Path]:
    """Folders to import from, after those that are `shipped` and before Squall's own."""
    virtualenv = _virtualenv(project)
    at_hand = [*shipped, virtualenv or _OWN_PACKAGES]
    folders = [_install(each, on_install) for each in wanted if not _are_met(each.lines, at_hand)]
    if virtualenv not in (None, _OWN_PACKAGES):
        assert virtualenv is not None
        folders += [virtualenv, *_editable(virtualenv)]
    return folders


def installed_in(folder: Path) -> tuple[Package, ...]:
    return _installed_in(folder, tuple(sorted(path.name for path in folder.glob("*.dist-info"))))


@lru_cache(maxsize=64)
def _installed_in(folder: Path, releases: tuple[str, ...]) -> tuple[Package, ...]:
    found = {}
    for release in releases:
        record = folder / release / "RECORD"
        for line in record.read_bytes().splitlines() if record.is_file() else ():
            name = os.fsdecode(re.split(rb"[/.,]", line, maxsplit=1)[0])
            if name.isidentifier():
                found[name] = Package(name, str(folder), release)
    return tuple(found.values())


def _read(file: Path, within: tuple[Path, ...]) -> Iterator[str]:
    content = file.read_bytes()
    # PowerShell's `pip freeze > requirements.txt` writes UTF-16, which pip accepts.
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    for raw in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = _COMMENT.sub("", raw).strip()
        if line:
            yield line
        if included := _INCLUDE.fullmatch(line):
            other = (file.parent / included[1]).resolve()
            if other.is_file() and other not in within:
                yield from _read(other, (*within, other))


def _virtualenv(project: Path) -> Path | None:
    """The project's packages, if they were installed for the Python that Squall runs on."""
    project = project.resolve()
    candidates = []
    for folder in (project, *project.parents):
        candidates += [folder / ".venv", folder / "venv"]
        if (folder / ".git").exists():
            break
    if active := os.environ.get("VIRTUAL_ENV"):
        candidates.append(Path(active))
    inside = f"lib/python3.{sys.version_info.minor}/site-packages"
    return next(
        ((path / inside).resolve() for path in candidates if (path / inside).is_dir()), None
    )


def _editable(site_packages: Path) -> Iterator[Path]:
    for file in sorted(site_packages.glob("*.pth")):
        for line in os.fsdecode(file.read_bytes()).splitlines():
            if line.startswith("/") and Path(line).is_dir():
                yield Path(line).resolve()


def _are_met(lines: Sequence[str], folders: Sequence[Path], extra: str = "") -> bool:
    if not lines:
        return True
    from importlib.metadata import distributions

    from packaging.requirements import InvalidRequirement, Requirement

    for line in lines:
        if _INCLUDE.fullmatch(line):
            continue
        try:
            wanted = Requirement(line.partition(" --hash")[0])
        except InvalidRequirement:
            return False  # an option or a path, which only pip understands
        if wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            continue
        if wanted.name == "squall":
            continue  # handlers can always import squall.guard
        found = next(iter(distributions(name=wanted.name, path=[*map(str, folders)])), None)
        if found is None or not wanted.specifier.contains(found.version, prereleases=True):
            return False
        optional = [each for each in found.requires or () if "extra" in each]
        if not all(_are_met(optional, folders, name) for name in wanted.extras - {extra}):
            return False
    return True


def _install(wanted: Requirements, on_install: Callable[[str], object]) -> Path:
    def run_pip(target: Path) -> None:
        on_install(str(wanted.file or ", ".join(wanted.lines)))
        what = ["--requirement", str(wanted.file)] if wanted.file else ["--", *wanted.lines]
        options = ["--quiet", "--no-input", "--disable-pip-version-check", "--target", str(target)]
        try:
            subprocess.run(
                [sys.executable, "-m", "pip", "install", *options, *what],
                cwd=wanted.file and wanted.file.parent,
                capture_output=True,
                timeout=_INSTALL_TIMEOUT_S,
                check=True,
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.stderr or b"").decode(errors="replace").splitlines()[-_PIP_LINES_SHOWN:]
            raise SetupProblem(
                "\n".join(["These requirements could not be installed. pip said:", *said]),
                "Correct them, or install them into a .venv beside the template.",
                wanted.location,
            ) from None

    machine = (sys.implementation.cache_tag, sysconfig.get_platform())
    return cached_folder(repr((machine, wanted.lines, _local_sources(wanted))), run_pip)


def _local_sources(wanted: Requirements) -> list[tuple[str, int]]:
    """The state of requirements that are paths, so that an edit there installs them again."""
    beside = Path(wanted.location.file).parent
    named = [line.removeprefix("-e").strip() for line in wanted.lines]
    roots = [(beside / name).resolve() for name in named if name.startswith((".", "/"))]
    return sorted(
        (str(file), file.stat().st_mtime_ns)
        for root in roots
        for file in ([root] if root.is_file() else root.rglob("*.py"))
        if "build" not in file.relative_to(root).parts
    )
