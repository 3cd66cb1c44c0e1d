"""The stop rules that the library supplies itself, and the reading of the `stop` option."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._base.types import frozen
from kmeans_fast.stop import Rule, RunState, Step, Unchanged

FIXED_POINT_ROWS = 5000  # by default, smaller inputs run until nothing changes
SMALL_GAIN = 1e-4  # and larger ones until an iteration gains less than this share
COSTLIEST_COUNTED = 8  # a cluster counts for at most this many median clusters


def for_user(step: Step) -> Step:
    """Copy the step's centres, since some libraries write through the read-only flag."""
    return step._replace(centers=frozen(step.centers.copy()))


class Function(Rule):
    reason = "function"

    def __init__(self, function: Callable[[Step], object]) -> None:
        self.function = function

    def fires(self, run: RunState) -> bool:
        return bool(self.function(for_user(run.step)))


class SmallGain(Rule):
    """Like InertiaChange, but a cluster of outliers cannot hide what the others still gain."""

    reason = "inertia_change"

    def __init__(self, share: float = SMALL_GAIN) -> None:
        self.share = share

    def fires(self, run: RunState) -> bool:
        costs = run.costs
        median = np.partition(costs, (len(costs) - 1) // 2)[(len(costs) - 1) // 2]
        typical = np.minimum(costs, COSTLIEST_COUNTED * median).sum()
        return bool(abs((run.costs_before - costs).sum()) < self.share * typical)


def read_rules(stop: Any) -> list[Rule]:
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
    return [Unchanged() if n < FIXED_POINT_ROWS else SmallGain(share)]
