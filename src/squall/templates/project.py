"""The files around a template: how SAM, the CDK and the Serverless Framework lay them out."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from squall.documents import Map, read_text
from squall.errors import BadInput, Location
from squall.templates import cdk
from squall.templates.expansion import read_template
from squall.templates.values import as_dict, as_list, as_name, as_text, dig, texts_in

_USUAL_NAMES = ("template.yaml", "template.yml", "template.json", "serverless.template")
_PACKAGED = "cloudformation-template-update-stack.json"
_KNOWN_TRANSFORMS = ("AWS::Serverless-", "AWS::LanguageExtensions", "AWS::SecretsManager-")
_RESOURCES = re.compile(r"""^\W{0,8}Resources"?\s?:""", re.MULTILINE)
_MOST_LOOKED_AT, _MOST_NAMED = 100, 5
_PACKAGE_FIRST = "Run `serverless package`, then use the folder .serverless."


def find_templates(folder: Path) -> list[Path]:
    """A project's templates: one, or each top stack of a CDK app. Never a stale SAM build."""
    if folder.is_file():
        return [folder]
    for name in _USUAL_NAMES:
        if (folder / name).is_file():
            return [folder / name]
    for output in (folder, folder / "cdk.out", folder / ".serverless"):
        if (output / _PACKAGED).is_file():
            return [output / _PACKAGED]
        if stacks := cdk.stack_templates(output):
            return stacks
    remedy = f"Name the file. Squall looks for {_USUAL_NAMES[0]}, cdk.out and .serverless."
    if (folder / "cdk.json").is_file():
        remedy = "Run `cdk synth` first."
    elif any(folder.glob("serverless.*")):
        remedy = _PACKAGE_FIRST
    elif likely := ", ".join(map(str, islice(_likely_templates(folder), _MOST_NAMED))):
        remedy = f"Name the file, such as {likely}."
    cause = "There is no template here." if folder.is_dir() else "There is no such file or folder."
    raise BadInput(cause, remedy, Location(str(folder)))


def _likely_templates(folder: Path) -> Iterator[Path]:
    """Plain CloudFormation goes by any name, and often sits a folder down."""
    files = chain.from_iterable(
        sorted(folder.glob(f"{place}*.{suffix}"))
        for place in ("", "[!.]*/")
        for suffix in ("yaml", "yml", "json", "template")
    )
    for path in islice(files, _MOST_LOOKED_AT):
        with suppress(BadInput):
            if _RESOURCES.search(read_text(path)):
                yield path


def find_template(folder: Path) -> Path:
    """A project's one template."""
    first, *others = find_templates(folder)
    if others:
        remedy = f"Name one of: {', '.join(map(str, [first, *others]))}."
        raise BadInput("The project has several stacks.", remedy, Location(str(folder)))
    return first


def read_stack_template(path: Path) -> Map:
    template = read_template(path)
    if isinstance(template, Map) and "Resources" in template:
        return template
    remedy = "Give a SAM or CloudFormation template, or one that the CDK synthesized."
    if "provider" in as_dict(template) and "service" in template:
        remedy = _PACKAGE_FIRST
    raise BadInput("This is not a template: it has no Resources.", remedy, Location(str(path)))


def checked_resources(template: Map) -> Map:
    """The Resources section, once it is known to have the right shape."""
    resources = template.get("Resources")
    if not isinstance(resources, Map) or not resources:
        cause = "Resources must map logical ids to resources."
        raise BadInput(cause, "Check the indentation.", template.location_of("Resources"))
    if resources.pop("Fn::Transform", None):
        template["Transform"] = [*as_list(template.get("Transform")), "AWS::Include"]
    for name, body in resources.items():
        resources.refuse_repeat(name)
        if not isinstance(body, Map) or not isinstance(body.get("Type"), str):
            remedy = "Add one, or check the indentation."
            raise BadInput(f"{name} has no Type.", remedy, resources.location_of(name))
        body.refuse_repeat("Type")
        body.refuse_repeat("Properties")
        if not isinstance(body.get("Properties"), Map | None):
            cause = f"The Properties of {name} must be a mapping."
            raise BadInput(cause, "Check the indentation.", body.location_of("Properties"))
    return resources


def has_macros(template: Map) -> bool:
    """Whether AWS may add resources that Squall cannot see."""
    names = texts_in(template.get("Transform"))
    return any(not name.startswith(_KNOWN_TRANSFORMS) for name in names)


@dataclass(frozen=True)
class DeployOptions:
    name: str
    region: str = ""
    parameters: Mapping[str, str] = field(default_factory=dict)


def deploy_options(template: Path) -> DeployOptions:
    """The stack's name, region and parameters, as the project's own tool would deploy it."""
    folder = template.resolve().parent
    for key, artifact in cdk.artifacts(folder).items():
        if dig(artifact, "properties", "templateFile") == template.name:
            region = as_text(dig(artifact, "environment")).rpartition("/")[2]
            name = as_text(dig(artifact, "properties", "stackName")) or key
            return DeployOptions(name, "" if region == "unknown-region" else region)
    if (state := folder / "serverless-state.json").is_file():
        service = dig(read_template(state), "service")
        name = f"{dig(service, 'service')}-{dig(service, 'provider', 'stage')}"
        return DeployOptions(name, as_text(dig(service, "provider", "region")))
    stem = template.name.partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9]+", "-", folder.name if stem == "template" else stem).strip("-")
    options = _samconfig(template.parent)
    return DeployOptions(
        as_text(options.get("stack_name")) or name[:40] or "app",
        as_text(options.get("region")),
        options.get("parameter_overrides", {}),
    )


def _samconfig(folder: Path) -> dict[str, Any]:
    paths = (folder / f"samconfig.{suffix}" for suffix in ("toml", "yaml", "yml"))
    if (path := next(filter(Path.is_file, paths), None)) is None:
        return {}
    try:
        config = tomllib.loads(read_text(path)) if path.suffix == ".toml" else read_template(path)
        options: dict[str, Any] = {}
        for command in ("global", "deploy"):
            options |= as_dict(dig(config, "default", command, "parameters"))
        return options | {"parameter_overrides": _overrides(options.get("parameter_overrides"))}
    except ValueError as error:
        raise BadInput(f"Cannot read this: {error}.", "Correct it.", Location(str(path))) from None


def _overrides(written: Any) -> dict[str, str]:
    overrides: dict[str, str] = {}
    for entry in as_list(written):
        if isinstance(entry, dict):
            overrides |= entry
            continue
        for pair in shlex.split(as_text(entry)):
            long_form = re.fullmatch(r"ParameterKey=(\w+),ParameterValue=(.*)", pair)
            name, value = long_form.groups() if long_form else pair.partition("=")[::2]
            overrides[name] = value
    return overrides


def asset_path(template: Path, metadata: Mapping[str, Any], key: Any) -> Path | None:
    """The local copy of what the CDK or the Serverless Framework uploads under an S3 key."""
    folder = template.parent
    if isinstance(recorded := metadata.get("aws:asset:path"), str):
        return folder / recorded
    file_name = as_name(as_text(key)).rpartition("/")[2]
    if not file_name:
        return None
    if template.name == _PACKAGED:
        return folder / file_name if (folder / file_name).is_file() else None
    digest = file_name.partition(".")[0]
    for manifest in sorted(folder.glob("*.assets.json")):
        if path := dig(read_template(manifest), "files", digest, "source", "path"):
            return folder / as_text(path)
    return None
