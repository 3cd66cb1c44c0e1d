"""Rules that say when Lloyd's iterations end, and the steps that they see.

Pass a rule, or a list of rules, as the `stop` option of `kf.kmeans`. The rules are asked after
each update of the centers, and the first to fire ends the run. Whatever they say, a run also ends
when no row changes cluster, or at `max_iter`. A function of a `Step` can serve as a rule too.

Examples
--------
>>> import kmeans_fast as kf
>>> rules = [kf.stop.TimeLimit(60), lambda step: step.inertia < 100]
>>> kf.kmeans(range(10), 2, init=[0, 1], stop=rules).stop_reason
'function'
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.errors import non_negative
from kmeans_fast._base.types import Centers, Floats

__all__ = ["InertiaChange", "Record", "Shift", "Step", "TimeLimit", "Unchanged"]


class Step(NamedTuple):
    """The state of a run after an update of the centers and the labeling that follows it.

    This named tuple is what a `callback`, or a function given as `stop`, receives.

    Attributes
    ----------
    iteration : int
        The number of updates of the centers so far. It is 0 at the start.
    centers : ndarray of shape (k, d)
        The centers, in the units of X. The array is read-only.
    inertia : float
        The inertia of the rows at this step's centers.
    shift : float
        The largest distance that a center moved in this update. It is measured in a straight line
        under every metric, after any scaling, and is 0 at the start.
    n_moved : int
        The number of rows that changed cluster. At the start, that is all of them.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> steps = []
    >>> fit = kf.kmeans([1, 2, 10, 11], 2, init=[0, 5], callback=steps.append)
    >>> steps[1].centers.ravel(), steps[1].shift
    (array([ 1.5, 10.5]), 5.5)
    """

    iteration: int
    centers: Centers
    inertia: float
    shift: float
    n_moved: int


class Record(NamedTuple):
    """A `Step` without its centers. `fit.history` holds one such named tuple for each step.

    Attributes
    ----------
    iteration : int
        The number of updates of the centers so far. It is 0 at the start.
    inertia : float
        The inertia of the rows at this step's centers.
    shift : float
        The largest distance that a center moved in this update. It is measured in a straight line
        under every metric, after any scaling, and is 0 at the start.
    n_moved : int
        The number of rows that changed cluster. At the start, that is all of them.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.kmeans([1, 2, 10, 11], 2, init=[0, 5]).history[1]
    Record(iteration=1, inertia=1.0, shift=5.5, n_moved=0)
    """

    iteration: int
    inertia: float
    shift: float
    n_moved: int


class RunState(Protocol):
    """What a `Rule` may read about the run, after an update of the centers.

    The inertias and costs here may be in another unit of weight than `step.inertia`, so only their
    ratios have meaning.

    Attributes
    ----------
    step : Step
        The step that has just been made.
    clock : Clock
        Its `elapsed` is the number of seconds since the call began.
    inertia, inertia_before : float
        The inertia after the last update, and before it.
    costs, costs_before : ndarray of shape (k,)
        Each cluster's part of the inertia after the last update, and before it.
    """

    step: Step
    clock: Clock
    inertia: float
    inertia_before: float
    costs: Floats
    costs_before: Floats


class Rule(ABC):
    """The base class of the stop rules. A subclass sets `reason` and defines `fires`.

    For most needs, a plain function of a `Step` is simpler than a subclass.

    Attributes
    ----------
    reason : str
        What `fit.stop_reason` says if this rule ends the run.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> class FewMoved(kf.stop.Rule):
    ...     reason = "few_moved"
    ...     def fires(self, run):
    ...         return run.step.n_moved <= 1
    >>> kf.kmeans(range(10), 2, init=[0, 1], stop=FewMoved()).stop_reason
    'few_moved'
    """

    reason: ClassVar[str]

    def observe(self, step: Step) -> None:  # noqa: B027
        """Take note of a step. By default this does nothing.

        Parameters
        ----------
        step : Step
            Each step in turn, from step 0. A rule that keeps state should reset it at step 0,
            since the same rule serves every run.
        """

    @abstractmethod
    def fires(self, run: RunState) -> bool:
        """Say whether the run should end after this update.

        Parameters
        ----------
        run : RunState
            The latest step, the clock, and the inertia before and after the update.

        Returns
        -------
        bool
            True ends the run.
        """


@dataclass(frozen=True)
class Unchanged(Rule):
    """Go on until no row changes cluster, or until `max_iter`.

    This is the default for fewer than 5,000 rows. Pass it to run larger inputs to the end too, so
    that the centers are exactly those of the final labels.

    Attributes
    ----------
    reason : str
        "unchanged", which is what `fit.stop_reason` says if this rule ends the run.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.kmeans(range(10), 2, init=[0, 1], stop=kf.stop.Unchanged()).stop_reason
    'unchanged'
    """

    reason = "unchanged"

    def fires(self, run: RunState) -> bool:
        return False  # Every run ends once nothing changes, so this only replaces the default.


@dataclass(frozen=True)
class Shift(Rule):
    """Stop once no center has moved by more than `tol` in an update.

    Parameters
    ----------
    tol : float
        A straight-line distance, in the units of X after any scaling.

    Attributes
    ----------
    reason : str
        "shift", which is what `fit.stop_reason` says if this rule ends the run.

    Raises
    ------
    ValueError
        If `tol` is negative or NaN.
    TypeError
        If it is not a number.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.kmeans(range(10), 2, init=[0, 1], stop=kf.stop.Shift(1.0)).stop_reason
    'shift'
    """

    tol: float
    reason = "shift"

    def __post_init__(self) -> None:
        non_negative("tol", self.tol)

    def fires(self, run: RunState) -> bool:
        return run.step.shift <= self.tol


@dataclass(frozen=True)
class InertiaChange(Rule):
    """Stop once an iteration has changed the inertia by no more than a given share of it.

    Parameters
    ----------
    rtol : float
        The share of the inertia before the iteration. For example, 0.01 means 1%.

    Attributes
    ----------
    reason : str
        "inertia_change", which is what `fit.stop_reason` says if this rule ends the run.

    Raises
    ------
    ValueError
        If `rtol` is negative or NaN.
    TypeError
        If it is not a number.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.kmeans(range(10), 2, init=[0, 1], stop=kf.stop.InertiaChange(0.5)).stop_reason
    'inertia_change'
    """

    rtol: float
    reason = "inertia_change"

    def __post_init__(self) -> None:
        non_negative("rtol", self.rtol)

    def fires(self, run: RunState) -> bool:
        return abs(run.inertia_before - run.inertia) <= self.rtol * run.inertia_before


@dataclass(frozen=True)
class TimeLimit(Rule):
    """Stop once the whole call, with its search and all its runs, has taken a given time.

    The rows are still labeled afterwards, so the call takes somewhat longer than the limit. Unlike
    the other rules, a time limit does not replace the default rule, but applies beside it.

    Parameters
    ----------
    seconds : float
        The time allowed, by the wall clock.

    Attributes
    ----------
    reason : str
        "time_limit", which is what `fit.stop_reason` says if this rule ends the run.

    Raises
    ------
    ValueError
        If `seconds` is negative or NaN.
    TypeError
        If it is not a number.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.kmeans(range(10), 2, init=[0, 1], stop=kf.stop.TimeLimit(0)).stop_reason
    'time_limit'
    """

    seconds: float
    reason = "time_limit"

    def __post_init__(self) -> None:
        non_negative("seconds", self.seconds)

    def fires(self, run: RunState) -> bool:
        return run.clock.elapsed >= self.seconds


StopRule = Rule | Callable[[Step], object]
