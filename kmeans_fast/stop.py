"""When the Lloyd iterations end.

Rules are asked after each update. Whatever they say, a run ends when nothing changes, or at
`max_iter`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.errors import non_negative
from kmeans_fast._base.types import Centers, Floats

__all__ = ["InertiaChange", "Record", "Shift", "Step", "TimeLimit", "Unchanged"]


class Step(NamedTuple):
    """The state after an update and the assignment that follows it. Step 0 is the start."""

    iteration: int
    centers: Centers
    inertia: float
    shift: float  # the largest move of a centre; 0 at the start
    n_moved: int  # rows that changed cluster; all of them at the start


class Record(NamedTuple):
    """A `Step` without its centres, as `fit.history` holds it."""

    iteration: int
    inertia: float
    shift: float
    n_moved: int


class RunState(Protocol):
    """What a rule may ask about the run, after an update."""

    step: Step
    clock: Clock
    # These are the inertia, and that of each cluster, after the last update and before it. They
    # may be in another unit of weight than the step's inertia, so only their ratios have meaning.
    inertia: float
    inertia_before: float
    costs: Floats
    costs_before: Floats


class Rule(ABC):
    reason: ClassVar[str]  # what `fit.stop_reason` says

    def observe(self, step: Step) -> None:  # noqa: B027
        """Take note of a step, from step 0. Most rules need not."""

    @abstractmethod
    def fires(self, run: RunState) -> bool: ...


@dataclass(frozen=True)
class Unchanged(Rule):
    """Go on until no row changes cluster."""

    reason = "unchanged"

    def fires(self, run: RunState) -> bool:
        return False  # Every run ends once nothing changes, so this only replaces the default.


@dataclass(frozen=True)
class Shift(Rule):
    """Stop once no centre has moved by more than `tol`, measured after any scaling."""

    tol: float
    reason = "shift"

    def __post_init__(self) -> None:
        non_negative("tol", self.tol)

    def fires(self, run: RunState) -> bool:
        return run.step.shift <= self.tol


@dataclass(frozen=True)
class InertiaChange(Rule):
    """Stop once an iteration has changed the inertia by no more than the share `rtol` of it."""

    rtol: float
    reason = "inertia_change"

    def __post_init__(self) -> None:
        non_negative("rtol", self.rtol)

    def fires(self, run: RunState) -> bool:
        return abs(run.inertia_before - run.inertia) <= self.rtol * run.inertia_before


@dataclass(frozen=True)
class TimeLimit(Rule):
    """Stop once the whole call, restarts and search included, has taken this long."""

    seconds: float
    reason = "time_limit"

    def __post_init__(self) -> None:
        non_negative("seconds", self.seconds)

    def fires(self, run: RunState) -> bool:
        return run.clock.elapsed >= self.seconds


StopRule = Rule | Callable[[Step], object]
