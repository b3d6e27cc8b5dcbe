"""One run within a search, and what is learnt from it."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from squall.drills.plan import Options, Plan
from squall.drills.result import Blocked, Result
from squall.drills.worker import Worker
from squall.errors import Location

if TYPE_CHECKING:
    from squall.drills.session import Session


@dataclass(frozen=True, slots=True)
class Site:
    """The calls that one line of a function makes to one operation of one target."""

    function: str
    target: str
    operation: str
    location: Location | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Calls:
    """How a site was used in one run."""

    at_s: int  # the second in which it was first called
    skip: int  # like calls from other lines came first in that second
    writes: bool
    most: int  # in one invocation
    for_dead_letters: bool  # it was called for nothing else


@dataclass(frozen=True, kw_only=True)
class Trial:
    plan: Plan
    # For a hunt: survey the calls, and stop once events have gone in circles for this long.
    patience: int | None = None
    stop_at: float = math.inf  # a `time.time()` at which a hunt takes what is known by then


@dataclass(frozen=True, kw_only=True)
class Outcome:
    result: Result
    calls: Mapping[Site, Calls] = field(default_factory=dict)
    first_runs_s: Mapping[str, int] = field(default_factory=dict)  # of functions that got events
    writers: tuple[str, ...] = ()  # the functions that wrote for each event, with nobody waiting
    circling: tuple[str, ...] = ()  # the functions that still went round when it was stopped
    until_s: int | None = None  # what makes `squall run` end at the same point

    @property
    def is_cut_short(self) -> bool:
        return self.result.ended == "interrupted"


def run_trial(worker: Worker, trial: Trial, on_progress: Callable[[object], object]) -> Outcome:
    options = Options(stories=1)
    if trial.patience is None:
        return Outcome(result=worker.run(trial.plan, options, on_progress))
    worker.open(trial.plan, options)
    allowed_s = trial.stop_at - time.time()
    outcome: Outcome = worker.call(_pursue, trial.patience, allowed_s, on_progress=on_progress)
    if outcome.result.ended == "blocked":
        raise Blocked(outcome.result)
    return outcome


def _pursue(session: "Session", patience: int, allowed_s: float) -> Outcome:
    from squall.search.pursuit import Pursuit  # only the worker loads the services

    return Pursuit(session, patience, allowed_s).run()
