"""Tells a failure that the drill is to blame for from a real one: a made-up event that a handler
rejects, a variable that nobody gave, a placeholder that was never filled in."""

from collections import Counter

from squall.drills.drill import Drill, Load
from squall.drills.placeholders import PLACEHOLDER, unfilled
from squall.drills.stories import cut
from squall.engine.fates import Fate
from squall.engine.invocation import Failure, Invocation
from squall.engine.ledger import Branch, Event, Tally
from squall.engine.notes import Need
from squall.engine.world import World

# Queues and streams would go on for days.
_ENOUGH_TRIES = 4
_ENOUGH_FAILURES = 100
_LONGEST_MESSAGE = 200
_BAD_ENDS = (Fate.LOST, Fate.DEAD_LETTERED, Fate.REJECTED)


class SetupWatch:
    def __init__(self, world: World, drill: Drill) -> None:
        self._world = world
        self._blanks = unfilled(drill.written)
        self._failures_with_blanks: list[Invocation] = []
        self._samples: dict[Event, Load] = {}
        self._tries: Counter[Branch] = Counter()

    def watch(self, load: Load, branch: Branch) -> None:
        if not self._samples:
            self._world.observers.append(self._observe)
        self._samples[branch.events[0]] = load

    def failed(self, invocation: Invocation, failure: Failure) -> None:
        function = invocation.function
        name = failure.message.strip("'") if failure.type == "KeyError" else ""
        if failure.unset_variable and self._may_be_the_drills_doing(invocation):
            name = failure.unset_variable
        if reason := function.origin.unknown.get(f"environment.{name}"):
            text = f"{function.id} needs the variable {name}, which is unknown: {reason}."
            fix = f"given:\n  environment:\n    {function.id}: {{{name}: value}}"
            self._world.need(
                Need("variable", f"{function.id}.{name}", text, fix, True, failure.site)
            )
        elif self._blanks and self._may_be_the_drills_doing(invocation):
            self._failures_with_blanks.append(invocation)
            if len(self._failures_with_blanks) == _ENOUGH_FAILURES:
                self._blame_blanks()

    def judge(self, tally: Tally) -> None:
        if self._failures_with_blanks and tally.groups:
            self._blame_blanks()
        for event, load in self._samples.items():
            fate = tally.fates[event.number]
            runs = [what for _, _, what in event.story if isinstance(what, Invocation)]
            failed = [run for run in runs if run.failure]
            if fate in _BAD_ENDS and (failed or (runs and fate != Fate.LOST)):
                self._refused(load, (failed or runs)[-1])

    def _observe(self, invocation: Invocation) -> None:
        for branch in invocation.attempt.branches:
            for event in branch.events:
                if event in self._samples:
                    self._tries[branch] += 1
                    if self._tries[branch] == _ENOUGH_TRIES:
                        self._refused(self._samples[event], invocation)

    def _blame_blanks(self) -> None:
        first = self._failures_with_blanks[0]
        text = f"{first.function.id} {first.trouble()}, and the drill still has placeholders."
        places = "".join(f"\n  {blank.name}  {blank.location}" for blank in self._blanks)
        site = first.failure.site if first.failure else None
        fix = f"Replace each {PLACEHOLDER}:{places}"
        self._world.need(Need("placeholder", "", text, fix, True, site))

    def _refused(self, load: Load, invocation: Invocation) -> None:
        failure, function = invocation.failure, invocation.function.id
        if not self._may_be_the_drills_doing(invocation):
            return
        how = f"{failure.type}:" if failure else "it returned"
        said = failure.message if failure else invocation.response
        first_line = cut(said, whole=False, longest=_LONGEST_MESSAGE).partition("\n")[0]
        text = f"{function} rejects the sample event that Squall made up for {load.to}"
        text += f" ({how} {first_line})."
        route = f', route: "{load.route}"' if load.route else ""
        fix = (
            "Give a real one in a drill (`squall init` writes one), without `sample: true`:\n"
            f'load:\n  - {{to: {load.to}{route}, body: {{id: "{{id}}"}}}}'
        )
        location = (failure and failure.site) or invocation.function.origin.location
        self._world.need(Need("sample", f"{load.to} {load.route or ''}", text, fix, True, location))

    def _may_be_the_drills_doing(self, invocation: Invocation) -> bool:
        return not (
            invocation.outcome == "timeout"
            or (invocation.failure and invocation.failure.type == "StandInError")
            or any(strikes for _, strikes in self._world.faults.counts())
        )
