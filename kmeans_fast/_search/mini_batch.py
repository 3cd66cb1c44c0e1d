"""Mini-batch k-means (Sculley, 2010), which fits the centers to the pool in a few dozen steps.

Each step labels one batch of rows, and moves every center to a weighted mean of all the rows that
it has been given. The weights of earlier batches decay, as in e-means (arXiv 2611.09501). Early
steps decay fast, so their noise shakes centers out of poor places, and the last ones average it
away. Nesterov's momentum makes up for taking fewer, larger steps, which suit many threads.
"""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from kmeans_fast._base.types import Centers, Random, frozen
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._search.plan import Batching
from kmeans_fast._search.pool import Pool
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.reassignment import reassign
from kmeans_fast._search.splitting import Splits

RATE_FALL = 0.8  # The rate loses this share of its first value on the way.
AVERAGED_SHARE = 0.25  # The last pass has no decay, or this share of the steps if that is less.
REASSIGNING_SHARE = 0.85  # Centers are reassigned only until this share of the steps is done.
STEPS_PER_REASSIGNMENT = 3  # In between, the axes turn and the halves of a split move apart.


class RunningMeans:
    """Centers that are decaying averages of the rows that they were given. It holds no rows."""

    def __init__(self, centers: Centers) -> None:
        self.centers = centers
        self.sums: Any = None  # This is an `Accumulator`, once there has been a batch.

    def add(self, sums: Accumulator, decay: float, memory: float = 0) -> None:
        """Move towards a batch, given its sums about the present centers.

        The weights of all earlier rows are multiplied by `decay`, but no cluster's total is brought
        under `memory`.
        """
        if self.sums is not None:
            floors = memory / np.maximum(self.sums.weights, memory) if memory else 0
            self.sums.decay(np.maximum(decay, floors))
            sums = self.sums.merge(sums)
        self.sums = sums
        if sums.inertia:  # Otherwise every row is on its center, and a move would only round.
            self.centers = sums.update(self.centers)


def take_steps(
    problem: Problem, pool: Pool, centers: Centers, plan: Batching, random: Random
) -> Centers:
    """Return the centers after the steps of the plan.

    If a few rows hold most of the weight, batches that lack them lead their centers astray. The
    plan then asks for a check, and the given centers are returned if the steps made them worse.
    """
    metric, means = cast(MeanMetric, problem.metric), RunningMeans(centers)
    fetch, ahead = pool.batches(plan.batches, random), centers
    splits = Splits(centers, metric) if plan.reassigns else None
    for step, (number, decay) in enumerate(schedule(plan, random), 1):
        batch, before = fetch(number), means.centers
        labels = metric.checked(batch, metric.label, batch, ahead)
        splits = splits if step <= REASSIGNING_SHARE * plan.steps else None
        if splits:
            splits.follow(batch, before, labels, [decay])
        sums = metric.accumulate(batch, before, labels)
        means.add(sums, decay, plan.memory * float(sums.weights.sum()) / batch.n)
        # Time is checked before a reassignment, which leaves cosine centers off length one.
        if problem.clock.tick("stochastic passes"):
            break
        ahead = look_ahead(before, means.centers, plan.momentum if step > 1 else 0, metric)
        if splits and step % STEPS_PER_REASSIGNMENT == 0 and step < plan.steps:
            ahead = means.centers = reassign(means.centers, means.sums, splits, batch)

    def inertia(centers: Centers) -> float:
        return sum(metric.inertia(fetch(number), centers) for number in range(plan.batches))

    return min(means.centers, centers, key=inertia) if plan.is_checked else means.centers


def schedule(plan: Batching, random: Random) -> Iterator[tuple[int, float]]:
    """Yield the number of each step's batch, and the share of its weight that the past keeps.

    Each pass takes the batches in a new order. The rate falls along a curve that is nearly a
    cosine, whose own bits would depend on the machine. The last steps have no decay.
    """
    passes = -(-plan.steps // plan.batches)
    order = np.argsort(random.random((passes, plan.batches)), kind="stable").ravel()
    last_decay = plan.steps - min(plan.batches, int(AVERAGED_SHARE * plan.steps))
    for step, number in enumerate(order[-plan.steps :].tolist()):
        done = step / plan.steps
        rate = plan.rate * (1 - RATE_FALL * done * done * (3 - 2 * done))
        yield number, 1 - rate if step <= last_decay else 1


def look_ahead(before: Centers, after: Centers, momentum: float, metric: MeanMetric) -> Centers:
    """Return the centers as they would be after the share `momentum` of the same move again."""
    if not momentum:
        return after
    try:
        with np.errstate(over="raise", under="ignore"):
            ahead = after - before
            ahead *= momentum
            ahead += after
    except FloatingPointError:
        return after
    return frozen(ahead) if metric.can_be_centers(ahead) else after
