"""The stop rules that the library supplies itself, and the reading of the `stop` option."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._base.types import frozen
from kmeans_fast.stop import Rule, RunState, Step, Unchanged

FIXED_POINT_ROWS = 5000  # By default, an input with fewer rows runs until no label changes.
SMALL_GAIN = 1e-4  # A larger one runs until an iteration gains less than this share of the inertia.
MAX_COST_RATIO = 8  # `SmallGain` caps each cluster's cost at this many times the median cluster's.


def for_user(step: Step) -> Step:
    """Return the step with a copy of its centers, as some libraries write to read-only arrays."""
    return step._replace(centers=frozen(step.centers.copy()))


class Function(Rule):
    """A user's function as a rule. It stops the run by returning a true value."""

    reason = "function"

    def __init__(self, function: Callable[[Step], object]) -> None:
        self.function = function

    def fires(self, run: RunState) -> bool:
        return bool(self.function(for_user(run.step)))


class SmallGain(Rule):
    """Stop when an iteration changes the inertia by less than a share of it.

    Unlike `InertiaChange`, it takes that share of a capped inertia, in which no cluster's cost
    exceeds a multiple of the median cluster's cost. Otherwise one cluster of outliers could make
    the inertia so large that the other clusters' progress would seem small.
    """

    reason = "inertia_change"

    def __init__(self, share: float = SMALL_GAIN) -> None:
        self.share = share

    def fires(self, run: RunState) -> bool:
        costs = run.costs
        median = np.partition(costs, (len(costs) - 1) // 2)[(len(costs) - 1) // 2]
        capped_inertia = np.minimum(costs, MAX_COST_RATIO * median).sum()
        return bool(abs((run.costs_before - costs).sum()) < self.share * capped_inertia)


def read_rules(stop: Any) -> list[Rule]:
    """Return the `stop` option as a list of rules. It may be a rule, a function or a list."""
    rules: list[Rule] = []
    for rule in stop if isinstance(stop, list | tuple) else [stop]:
        if isinstance(rule, type) or not (isinstance(rule, Rule) or callable(rule)):
            raise TypeError(
                "stop must be a rule such as kf.stop.Shift(0.01), a function of a Step, "
                f"or a list of those, not {rule!r}"
            )
        rules.append(rule if isinstance(rule, Rule) else Function(rule))
    return rules


def default_rules(n: int, share: float = SMALL_GAIN) -> list[Rule]:
    """Return the rules for a fit on n rows where the user gave none."""
    return [Unchanged() if n < FIXED_POINT_ROWS else SmallGain(share)]
