"""Lloyd's algorithm: assign, update, ask the stop rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kmeans_fast._clock import Clock
from kmeans_fast._partition import Partition
from kmeans_fast._source import Source
from kmeans_fast._types import Centers
from kmeans_fast.stop import Record, Rule, Step


class Plan(NamedTuple):
    rules: Sequence[Rule]
    max_iter: int
    clock: Clock
    callback: Callable[[Step], object] | None = None


class Run:
    """One descent, as the stop rules see it."""

    step: Step
    stop_reason: str

    def __init__(self, partition: Partition, plan: Plan) -> None:
        self.partition, self.plan = partition, plan
        self.history: list[Record] = []
        self.costs = self.costs_before = partition.tally.costs

    def record(self, shift: float) -> None:
        partition, iteration = self.partition, len(self.history)
        inertia, n_moved = partition.inertia, partition.tally.n_moved
        self.costs_before, self.costs = self.costs, partition.tally.costs
        self.step = Step(iteration, partition.centers, inertia, shift, n_moved)
        self.history.append(Record(iteration, inertia, shift, n_moved))
        self.plan.clock.tick("iterating", inertia)
        if self.plan.callback is not None:
            self.plan.callback(self.step)

    def reason_to_stop(self) -> str | None:
        if self.partition.settled:
            return "unchanged"
        if self.step.iteration:
            for rule in self.plan.rules:
                if rule.fires(self):
                    return rule.reason
        if self.plan.clock.expired:
            return "time_limit"
        return "max_iter" if self.step.iteration >= self.plan.max_iter else None


def lloyd(source: Source, centers: Centers, plan: Plan) -> Run:
    """Iterate from these centres. The source's blocks are left with the final labels."""
    partition = Partition(source)
    partition.assign(centers)
    run = Run(partition, plan)
    run.record(shift=0.0)
    while not (reason := run.reason_to_stop()):
        before = partition.centers
        partition.assign(partition.tally.update(before))
        run.record(source.setting.space.largest_move(before, partition.centers))
    run.stop_reason = reason
    return run
