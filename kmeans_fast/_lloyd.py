"""Lloyd's algorithm: assign, update, ask the stop rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, nan
from typing import NamedTuple

from kmeans_fast._clock import Clock
from kmeans_fast._partition import Partition
from kmeans_fast._rules import for_user
from kmeans_fast._source import Source
from kmeans_fast._types import Centers
from kmeans_fast.stop import Record, Rule, Step


class Plan(NamedTuple):
    rules: Sequence[Rule]
    max_iter: int
    clock: Clock
    callback: Callable[[Step], object] | None = None
    weight_unit: float = 1.0  # what the source's weights were divided by
    reason_at_max_iter: str = "max_iter"


class Trail:
    """Where a run has been. Updates that may raise the inertia can lead it round in a cycle."""

    def __init__(self) -> None:
        self.visited: set[bytes] = set()
        self.best: Centers | None = None
        self.least_inertia = inf
        self.closed = False  # whether the last step had been taken before

    def visit(self, centers: Centers, inertia: float) -> None:
        from hashlib import sha256

        place = sha256(centers.data).digest()  # The centres fix all that follows.
        self.closed = place in self.visited
        self.visited.add(place)
        if self.best is None or inertia < self.least_inertia:
            self.best, self.least_inertia = centers, inertia


class Run:
    """One descent, as the stop rules see it."""

    step: Step
    stop_reason: str

    def __init__(self, partition: Partition, plan: Plan) -> None:
        self.partition, self.plan = partition, plan
        self.history: list[Record] = []
        self.costs = self.costs_before = partition.tally.costs
        # Like the costs, and unlike a step's, these are in the plan's unit of weight.
        self.inertia = self.inertia_before = nan
        self.trail = Trail()

    def record(self, shift: float) -> None:
        partition, iteration = self.partition, len(self.history)
        self.inertia_before, self.inertia = self.inertia, partition.inertia
        inertia, n_moved = self.inertia * self.plan.weight_unit, partition.tally.n_moved
        self.costs_before, self.costs = self.costs, partition.tally.costs
        self.step = Step(iteration, partition.centers, inertia, shift, n_moved)
        self.history.append(Record(iteration, inertia, shift, n_moved))
        if self.may_go_round():
            self.trail.visit(partition.centers, self.inertia)
        self.plan.clock.tick("iterating", inertia)
        for rule in self.plan.rules:
            rule.observe(self.step)
        if self.plan.callback is not None:
            self.plan.callback(for_user(self.step))

    def may_go_round(self) -> bool:
        """Where updates descend, only rounding makes a cycle, and some step of it gains nothing."""
        if not self.partition.source.setting.space.descends:
            return True
        return self.inertia >= self.inertia_before and not self.partition.settled

    def reason_to_stop(self) -> str | None:
        if self.partition.settled:
            return "unchanged"
        if self.trail.closed:
            return "cycle"
        if self.step.iteration:
            for rule in self.plan.rules:
                if rule.fires(self):
                    return rule.reason
        if self.plan.clock.expired:
            return "time_limit"
        return self.plan.reason_at_max_iter if self.step.iteration >= self.plan.max_iter else None

    def end(self, reason: str) -> None:
        self.stop_reason = reason
        if reason == "cycle" and self.trail.best is not None:
            self.partition.assign(self.trail.best)


def lloyd(source: Source, start: Centers | Partition, plan: Plan) -> Run:
    """Iterate from these centres, or from a partition that has been assigned.

    The source's blocks are left with the final labels.
    """
    partition = start if isinstance(start, Partition) else Partition.of(source, start)
    del start  # Wide centres are large.
    run = Run(partition, plan)
    run.record(shift=0.0)
    while not (reason := run.reason_to_stop()):
        before = partition.centers
        partition.assign(partition.tally.update(before))
        run.record(partition.tally.largest_move(before, partition.centers))
    run.end(reason)
    return run
