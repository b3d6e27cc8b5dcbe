"""Tells an error in the set-up from an error in the app."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from squall.app import Function
from squall.engine.invocation import Failure
from squall.engine.notes import Need

if TYPE_CHECKING:
    from squall.runtimes.node.bundle import NodeBundle

# Lambda provides the SDK, and only a build needs esbuild, so neither has to be deployed.
_FOR_DEVELOPMENT = ("@aws-sdk/", "aws-sdk", "esbuild")
_CANNOT_START = frozenset(
    f"Runtime.{kind}"
    for kind in (
        "CallbackHandlerDeprecated", "HandlerNotFound", "ImportModuleError",
        "MalformedHandlerName", "UserCodeSyntaxError",
    )
)  # fmt: skip


def install_command(module: str, folder: Path) -> str:
    """The command that makes a module, such as `@scope/name/part`, importable from a folder."""
    package = "/".join(module.split("/")[: 2 if module.startswith("@") else 1])
    command = ["npm", "install", "--prefix", str(folder)]
    if package not in _listed_in(folder / "package.json"):
        command += ["--save-dev"] * package.startswith(_FOR_DEVELOPMENT) + [package]
    return shlex.join(command)


def need_behind(
    failure: Failure, missing: str | None, function: Function, bundle: "NodeBundle"
) -> Need | None:
    """What is wrong, if the code could not even be loaded. `missing` names a module."""
    where = failure.site or function.origin.of("handler")
    if missing is not None:
        text = f"{function.id} imports {missing}, which is not installed."
        fix = f"Install it:\n  {install_command(missing, Path(bundle.package))}"
        if missing.startswith((".", "/", "#", "file:")):
            text = f"{function.id} imports {missing}, which is not there."
            fix = "Check the path. An ES module's imports need their extensions."
        for arn in bundle.unknown_layers[:1]:
            fix += f'\nIf a layer brings it, say where that is:\nlayers:\n  "{arn}": FOLDER'
        return Need("module", missing, text, fix, True, where)
    if failure.type in _CANNOT_START:
        text = f"{function.id} cannot start ({failure.type}): {failure.message.rstrip('.')}."
        fix = "Correct that file." if failure.site else "Check the function's Handler and CodeUri."
        if Path(bundle.code, bundle.handler).with_suffix(".ts").is_file():
            fix = "TypeScript needs a build. Give the function: Metadata: {BuildMethod: esbuild}"
        return Need("code", function.id, text, fix, True, where)
    return None


def _listed_in(manifest: Path) -> list[str]:
    try:
        content = json.loads(manifest.read_bytes())
        return [*content.get("dependencies", ()), *content.get("devDependencies", ())]
    except (OSError, ValueError, AttributeError, TypeError):
        return []  # npm will say what is wrong with it
