"""From template files to an App."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from types import MappingProxyType
from typing import Any

from squall.app import App, Resource
from squall.errors import BadInput, Location
from squall.templates.deployment import Deployment, Given
from squall.templates.project import find_templates
from squall.templates.readers import (
    alarms,
    apis,
    events,
    functions,
    machines,
    mappings,
    messaging,
    others,
    storage,
)
from squall.templates.readers.links import Links
from squall.templates.settings import Change, Setting, changes_of, misspelt, refuse_unread
from squall.templates.slips import refuse_slips

_READERS = (functions, messaging, events, storage, mappings, apis, machines, alarms, others)
_NONE: Mapping[str, Any] = MappingProxyType({})


def load_app(
    templates: Path | Sequence[Path],
    *,
    parameters: Mapping[str, str] = _NONE,
    settings: Sequence[Setting] = (),
    references: Mapping[str, str] = _NONE,
    secrets: Mapping[str, str] = _NONE,
    imports: Mapping[str, str] = _NONE,
    outside: Mapping[str, Any] = _NONE,
) -> App:
    """Read one app from templates, or from the project folders that hold them.

    `references` and `secrets` are SSM values and secrets by name, `imports` are the exports of
    other stacks, and `outside` is CloudFormation for resources that exist elsewhere.
    """
    places = [templates] if isinstance(templates, Path | str) else templates
    paths = [path for place in places for path in find_templates(Path(place))]
    paths = list({path.resolve(): path for path in paths}.values())
    if not paths:
        raise BadInput("No template is given.", "Name at least one.")
    given = Given(
        parameters=parameters,
        references=references,
        secrets=secrets,
        imports=imports,
        outside=outside,
    )
    try:
        app, deployment = _load(paths, given, settings)
    except BadInput as error:
        if blamed := [each for each in settings if each.location == error.location]:
            _explain_misspelling(paths, given, settings, blamed, error)
        raise
    except RecursionError:
        cause = "Values depend on each other in a circle, or through too many steps."
        raise BadInput(cause, "Break the chain.", Location(str(paths[0]))) from None
    for change in deployment.changes:
        _check(change, deployment, app)
    return app


def _load(
    paths: Sequence[Path], given: Given, settings: Sequence[Setting]
) -> tuple[App, Deployment]:
    deployment = Deployment(paths, given, settings)
    links = Links(deployment)
    found = {each.id: each for reader in _READERS for each in reader.read(links)}
    for resource in deployment.resources():
        refuse_slips(resource)
    triggered = others.invoked(App(resources=found))
    found |= {each.id: each for each in others.permitted(links, triggered)}
    found |= {each.id: each for each in links.outsiders(found)}
    helpers = others.deployment_helpers(App(resources=found), links)
    resources: dict[str, Resource] = {}
    # In the order written; after them those that no template has, as the default bus.
    for name in dict.fromkeys([*(each.id for each in deployment.resources()), *found]):
        if name in found and name not in helpers:
            is_outside = deployment.outside_resource(name) is not None
            resources[name] = replace(found[name], external=True) if is_outside else found[name]
    name, *other_names = deployment.names
    region = deployment.region.name
    left_out = {
        stack.qualified(local_id): str(condition)
        for stack in deployment.stacks
        for local_id, condition in stack.absent.items()
    }
    app = App(
        resources=resources,
        name=name,
        other_names=tuple(other_names),
        region=region,
        left_out=left_out,
    )
    return app, deployment


def _check(change: Change, deployment: Deployment, app: App) -> None:
    location = change.setting.location
    if not change.takers:
        ids = [resource.id for resource in deployment.resources()]
        # The id is the first key that is not a stack's name.
        stacks = {name.rpartition(".")[0] for name in ids}
        starts = list(accumulate(change.keys, "{}.{}".format))
        name = next((start for start in starts if start not in stacks), change.setting.name)
        raise BadInput(f"There is no resource {name}.", app.suggest(name, ids), location)
    names = [stack.qualified(".".join((name, *keys))) for stack, name, keys in change.takers]
    if len(set(names)) > 1:
        cause = f"{change.setting.name} fits more than one stack."
        raise BadInput(cause, f"Write {' or '.join(names)}.", location)
    if change.keys[:2] == ("Globals", "Function"):
        heirs = deployment.of_type("AWS::Lambda::Function")
        names = [".".join((each.id, *change.keys[2:])) for each in heirs]
    if names and not change.vouched:
        refuse_unread(change, names[0], deployment.readable)


def _explain_misspelling(
    paths: Sequence[Path],
    given: Given,
    settings: Sequence[Setting],
    blamed: Sequence[Setting],
    error: BadInput,
) -> None:
    """SAM refuses a misspelt property without saying what was meant; the app without it can."""
    for change in changes_of(blamed):
        if any(f"property {key} not defined" in error.cause for key in change.keys):
            _, deployment = _load(paths, given, [each for each in settings if each not in blamed])
            raise misspelt(change, ".".join(change.keys), deployment.readable) from None
