"""Mini-batch k-means (Sculley, 2010), which fits the centers to the pool in a few passes.

Each step labels one batch of rows, and moves every center to a weighted mean of all the rows that
it has been given. The weights of earlier batches decay. Early steps decay fast, so their noise
shakes centers out of poor places. The last pass has no decay, so it averages the noise away.
"""

from typing import Any, cast

import numpy as np

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.reassignment import Reassignment

# A batch takes rows at a fixed stride, which copies nothing and suits sorted rows. A prime stride
# seldom falls in step with a pattern in the order of the rows.
STRIDES = (7, 11, 13, 17, 23, 29, 37, 47, 59, 79, 101, 127)
MIN_BATCH_ROWS = 2048  # The time for a smaller batch would be mostly overhead.
REASSIGNING_SHARE = 0.75  # Centers are reassigned only until this share of the steps is done.
MAX_STEPS_PER_REASSIGNMENT = 3  # In between, the axes turn and the halves of a split move apart.
UNEVEN_RATIO = 2  # Weights are uneven if there are this many times more rows than effective rows.


class RunningMeans:
    """Centers that are decaying averages of the rows that they were given. It holds no rows."""

    def __init__(self, centers: Centers) -> None:
        self.centers = centers
        self.sums: Any = None  # This is an `Accumulator`, once there has been a batch.

    def add(self, sums: Accumulator, decay: float) -> None:
        """Move towards a batch, given its sums about the present centers.

        The weights of all earlier rows are multiplied by `decay`.
        """
        if self.sums is not None:
            self.sums.decay(decay)
            sums = self.sums.merge(sums)
        self.sums = sums
        if sums.inertia:  # Otherwise every row is on its center, and a move would only round.
            self.centers = sums.update(self.centers)


def take_passes(
    problem: Problem, rows: Rows, centers: Centers, passes: int, reassigns: bool, random: Random
) -> Centers:
    """Return the centers after `passes` passes of mini-batch steps over the rows.

    With `reassigns`, centers that do little are also moved between steps, and the smallest batch is
    doubled if there are steps to spare. The formulas for the batch size and the rate of decay are
    those of e-means (arXiv 2611.09501). The rate falls to a tenth along a curve that is nearly a
    cosine. Where weights are uneven, the given centers are returned if the steps made them worse.
    """
    n, k, metric = rows.n, len(centers), cast(MeanMetric, problem.metric)
    size = 0.035 * k**0.135 * n**0.876 * passes**0.813 / (2 if rows.d <= 16 else 1)
    size = max(round(size), 2 * k, MIN_BATCH_ROWS * (2 if reassigns and passes > 2 else 1))
    stride = next((stride for stride in STRIDES if stride * size >= n), STRIDES[-1])
    # The rate is rounded, since a power may differ in its last bit from one machine to another.
    rate = min(0.9, round(k**-0.46 * (n / stride) ** 0.9 * n**-0.45 * passes**-0.11, 2))
    offsets = np.argsort(random.random((passes, stride)), kind="stable").ravel().tolist()
    means = RunningMeans(centers)
    reassignment = Reassignment(centers, metric, rows.resources) if reassigns else None
    for step, offset in enumerate(offsets):
        batch, done = rows.take(slice(offset, None, stride)), step / len(offsets)
        fall = done * done * (3 - 2 * done)  # A cosine's bits would depend on the machine.
        decay = 1 - rate * (1 - 0.9 * fall) if step <= len(offsets) - stride else 1
        labels = metric.label(batch, means.centers)
        reassignment = reassignment if done < REASSIGNING_SHARE else None
        if reassignment:
            reassignment.follow_axes(batch, means.centers, labels, decay)
        means.add(metric.accumulate(batch, means.centers, labels), decay)
        # Time is checked before a reassignment, which leaves cosine centers off length one.
        if problem.clock.tick("stochastic passes"):
            break
        if reassignment and (step + 1) % min(passes, MAX_STEPS_PER_REASSIGNMENT) == 0:
            means.centers = reassignment.reassign(means.centers, means.sums)
    # If a few rows hold most of the weight, batches that lack them lead their centers astray.
    is_uneven = n > UNEVEN_RATIO * effective_rows(rows, metric)
    if is_uneven and metric.inertia(rows, centers) < metric.inertia(rows, means.centers):
        return centers
    return means.centers


def effective_rows(rows: Rows, metric: BaseMetric) -> float:
    """Return how many rows of equal weight would give as precise a mean (Kish, 1965)."""
    if (weights := metric.effective_weights(rows)) is None:
        return rows.n
    shares = weights / weights.sum()
    return 1 / float(np.square(shares, out=shares).sum())
