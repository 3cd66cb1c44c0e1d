"""The one Lloyd loop: update the centers, assign the rows, and ask the stop rules."""

from collections.abc import Callable, Sequence
from math import inf, nan
from typing import NamedTuple
lazy from hashlib import sha256

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import for_user
from kmeans_fast.stop import Record, Rule, Step


class Plan(NamedTuple):
    """When a run ends, and who watches it."""

    rules: Sequence[Rule]
    max_iter: int
    clock: Clock
    callback: Callable[[Step], object] | None = None
    reason_at_max_iter: str = "max_iter"


class CycleDetector:
    """It remembers the centers that a run has had, and the best of them."""

    def __init__(self) -> None:
        self.visited: set[bytes] = set()
        self.best: Centers | None = None
        self.least_inertia = inf
        self.found_cycle = False

    def visit(self, centers: Centers, inertia: float) -> None:
        digest = sha256(centers.data).digest()  # The centers alone fix all later steps.
        self.found_cycle = digest in self.visited
        self.visited.add(digest)
        if self.best is None or inertia < self.least_inertia:
            self.best, self.least_inertia = centers, inertia


class Run:
    """One descent. It is the `RunState` that the stop rules see."""

    step: Step
    stop_reason: str

    def __init__(self, partition: Partition, plan: Plan) -> None:
        self.partition, self.plan, self.clock = partition, plan, plan.clock
        self.history: list[Record] = []
        self.costs = self.costs_before = partition.sums.costs
        self.inertia = self.inertia_before = nan
        self.cycles = CycleDetector()

    def record(self, shift: float) -> None:
        partition, iteration = self.partition, len(self.history)
        self.inertia_before, self.inertia = self.inertia, partition.inertia
        self.costs_before, self.costs = self.costs, partition.sums.costs
        inertia, n_moved = self.inertia * partition.source.weight_unit, partition.sums.n_moved
        self.step = Step(iteration, partition.centers, inertia, shift, n_moved)
        self.history.append(Record(iteration, inertia, shift, n_moved))
        # If updates never raise the inertia, only rounding can cause a cycle, and some step of
        # that cycle gains nothing. So only such steps need to be remembered.
        gained_nothing = self.inertia >= self.inertia_before and not partition.settled
        if gained_nothing or not partition.source.metric.always_descends:
            self.cycles.visit(partition.centers, self.inertia)
        self.clock.tick("iterating", inertia)
        for rule in self.plan.rules:
            rule.observe(self.step)
        if self.plan.callback is not None:
            self.plan.callback(for_user(self.step))

    def reason_to_stop(self) -> str | None:
        if self.partition.settled:
            return "unchanged"
        if self.cycles.found_cycle:
            return "cycle"
        if self.step.iteration:
            for rule in self.plan.rules:
                if rule.fires(self):
                    return rule.reason
        if self.clock.expired:
            return "time_limit"
        return self.plan.reason_at_max_iter if self.step.iteration >= self.plan.max_iter else None


def lloyd(partition: Partition, plan: Plan) -> Run:
    """Iterate on a partition that has been assigned. It is left with the final labels."""
    run = Run(partition, plan)
    run.record(shift=0.0)
    while not (reason := run.reason_to_stop()):
        before = partition.centers
        partition.assign(partition.sums.update(before))
        run.record(partition.sums.largest_move(before, partition.centers))
    run.stop_reason = reason
    if reason == "cycle" and run.cycles.best is not None:
        partition.assign(run.cycles.best)
    partition.without_bounds()
    return run
