"""`squall init`: runs an app over and over, with a placeholder for each thing it has asked for."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import filterfalse, takewhile
from pathlib import Path
from typing import Any

from squall.app import App, Function, Table
from squall.drills.guesses import ANY_NAME, Guesses, is_about_form
from squall.drills.output import as_yaml
from squall.drills.placeholders import PLACEHOLDER, placeholder_for
from squall.drills.plan import Options, app_of, make_plan, why_no_code
from squall.drills.project_events import first_load
from squall.drills.reader import drill_from
from squall.drills.result import Attempt, Blocked, CallMade, Result
from squall.drills.worker import Worker
from squall.engine.notes import Need
from squall.templates import find_templates

MAX_TRIALS = 60
_INVOCATIONS_PER_EVENT = 20  # in a trial; a queue would retry a failing event for days
# Where these count as no write, they keep an idempotency record. They look for nothing.
_BOOKKEEPING = ("PutItem", "UpdateItem", "DeleteItem")
_GIVEN_SECTIONS = {"parameter": "parameters", "secret": "secrets"}

_HEADING = "# A drill: what to send to the app, what goes wrong, and what must still hold.\n"
_OPENING: tuple[str, ...] = ("template", "parameters")
_COMMENTS = {
    "given": "What the code reads from the account. A 1 stands where it wants a number.",
    "http": "Third parties that the code calls. Give each the reply that the code expects.",
    "fakes": "Clients that are not HTTP. Each call takes this long and returns a stand-in.",
    "load": "{id} is unique to each event, and {n} counts from 0. For a spike, add `count: 1000`\n"
    "# and `over: 10s`. Squall made up any entry with `sample: true`: give it a real body.",
    "expect": "`squall run` exits with 1 unless these hold.",
}


@dataclass(frozen=True, slots=True)
class FirstDrill:
    text: str
    needs: tuple[Need, ...]  # that no placeholder can meet, such as a missing module


def first_drill(
    project: Path,
    folder: Path,
    worker: Worker,
    on_install: Callable[[str], object],
    parameters: Mapping[str, str] | None = None,
) -> FirstDrill:
    """A commented drill for the template at `project`, to be saved in `folder`."""
    first, *others = find_templates(project)
    place = project if others else first  # so that the drill takes up stacks that are added later
    document: dict[str, Any] = {"template": os.path.relpath(place.resolve(), folder.resolve())}
    if parameters:
        document["parameters"] = dict(parameters)
    app = app_of(drill_from(document, folder), {})
    load = first_load(app, project if project.is_dir() else project.parent)
    draft = _Draft(document, app)
    result = None
    for _ in range(MAX_TRIALS):
        drill = drill_from(draft.document | {"load": load}, folder)
        limit = {"max_invocations": _INVOCATIONS_PER_EVENT * (drill.events + 1)}
        plan = make_plan(drill_from(drill.written.raw | limit, folder), on_install)
        try:
            result = worker.run(plan, Options(explain=tuple(range(drill.events))))
        except Blocked as blocked:
            result = blocked.result
        if not draft.learn_from(result):
            break
    assert result is not None
    draft.drop_nameless_parameters()
    expect = {"done": "100%", "duplicated": 0} if load else {}
    text = _commented(draft.document | {"load": load, "expect": expect}, app)
    return FirstDrill(text, tuple(need for need in result.needs if need.kind != "placeholder"))


class _Draft:
    def __init__(self, document: dict[str, Any], app: App) -> None:
        self.document = document
        self._app = app
        self._guesses = Guesses(app.region)
        self._sought: list[tuple[str, Any]] = []  # each table, and a key that it lacked
        for function in app.all(Function):
            for field, reason in function.origin.unknown.items():
                if (name := field.removeprefix("environment.")) != field and not why_no_code(
                    function
                ):
                    variables = self._section("given", "environment", function.id)
                    variables[name] = placeholder_for(f"{name} {reason}", app.region)

    def learn_from(self, result: Result) -> bool:
        """Whether the run showed something to add."""
        before = as_yaml(self.document)
        failed = _first_attempts_of_failed_events(result)
        self._guesses.judge(failed)
        for need in result.needs:
            self._meet(need)
        if as_yaml(self.document) == before:
            self._explain(failed)
        return as_yaml(self.document) != before

    def drop_nameless_parameters(self) -> None:
        """One stands for a whole path only until the code has named something in it."""
        parameters = self.document.get("given", {}).get("parameters", {})
        for nameless in [name for name in parameters if name.endswith(ANY_NAME)]:
            folder = nameless.removesuffix(ANY_NAME) + "/"
            if sum(name.startswith(folder) for name in parameters) > 1:
                del parameters[nameless]

    def _section(self, *keys: str) -> dict[str, Any]:
        section = self.document
        for key in keys:
            section = section.setdefault(key, {})
        return section

    def _meet(self, need: Need) -> None:
        if need.kind in _GIVEN_SECTIONS:
            section = self._section("given", _GIVEN_SECTIONS[need.kind])
            if need.name not in section:
                section[need.name] = placeholder_for(need.name, self._app.region)
                self._guesses.watch(section, need.name)
        elif need.kind == "bucket":
            self._section("given", "objects", need.name)
        elif need.kind in ("host", "url"):
            url = need.name if need.kind == "url" else f"https://{need.name}/*"
            endpoints = self.document.setdefault("http", [])
            if all(endpoint["url"] != url for endpoint in endpoints):
                endpoints.append({"url": url, "latency": "100ms", "status": 200, "body": {}})
                self._guesses.watch(endpoints[-1], "body")
        elif need.kind == "database" and (found := re.search(r"fakes:\n  ([\w.]+):", need.fix)):
            self._section("fakes")[found[1]] = {"latency": "5ms", "side_effect": True}

    def _explain(self, failed: list[Attempt]) -> None:
        """Make one change that may get the code further.

        What is missing may be a mark of work done, so it is left out if the code went on to write,
        or failed on something else.
        """
        for attempt in filterfalse(is_about_form, failed):
            calls = [c for c in attempt.calls if c.writes or c.operation not in _BOOKKEEPING]
            for call in takewhile(lambda call: not call.writes, reversed(calls)):
                add = self._add_object if call.service == "s3" else self._add_item
                if (call.missed or call is calls[-1]) and add(call):
                    return
        self._guesses.make(failed)

    def _add_object(self, read: CallMade) -> bool:
        if not read.missed:
            return False
        objects, key = self._section("given", "objects", read.target), str(read.missed["Key"])
        is_new = key not in objects
        if is_new:
            objects[key] = PLACEHOLDER
            self._guesses.watch(objects, key)
        return is_new

    def _add_item(self, read: CallMade) -> bool:
        table = self._app.resources.get(read.target)
        if not isinstance(table, Table) or (table.id, read.missed) in self._sought:
            return False
        if not read.missed and table.id in self.document.get("given", {}).get("items", {}):
            return False
        self._sought.append((table.id, read.missed))
        keys = filter(None, (table.partition_key, table.sort_key))
        item = {key: 1 if table.attribute_types.get(key) == "N" else PLACEHOLDER for key in keys}
        items = self._section("given", "items").setdefault(table.id, [])
        items.append(item | dict(read.missed or {}))
        self._guesses.watch(items, len(items) - 1)
        return True


def _first_attempts_of_failed_events(result: Result) -> list[Attempt]:
    """One for each event and function, the furthest along first."""
    first: dict[tuple[str, str], Attempt] = {}
    for story in result.explained:
        for step in story.steps:
            if step.attempt and story.fate != "done":
                first.setdefault((story.event, step.resource), step.attempt)
    return list(reversed(first.values()))


def _commented(document: dict[str, Any], app: App) -> str:
    sections = [_HEADING + as_yaml({key: document[key] for key in _OPENING if key in document})]
    for key, comment in _COMMENTS.items():
        if document.get(key):
            sections.append(f"# {comment}\n{as_yaml({key: document[key]}, roomy=key == 'given')}")
    target = next((function.id for function in app.all(Function)), "Worker")
    sections.append(
        "# Then break something:\n# faults:\n"
        f"#   - {{target: {target}, effect: crash, when: after, share: 0.1}}\n"
        "#   - {target: dynamodb, effect: throttle, at: 0s, for: 5m}\n"
    )
    return "\n".join(sections)
