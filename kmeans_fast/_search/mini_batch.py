"""Stochastic steps: each centre is a fading average of the batches' rows (Sculley, 2010)."""

from typing import Any, cast

import numpy as np

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.reassignment import Reassignment

# A batch is every so-manieth row, which copies nothing and suits sorted rows. Being prime, the
# stride seldom falls in step with a pattern in their order.
STRIDES = (7, 11, 13, 17, 23, 29, 37, 47, 59, 79, 101, 127)
# Rows; fewer would be mostly overhead. It is doubled for reviving, where there are steps to spare.
SMALLEST_BATCH = 2048
REASSIGNING = 0.75  # the share of the steps, from the first, in which idle centres are moved
STEPS_A_REASSIGNMENT = 3  # at most; in them the axes turn, and the halves of a split part
# Rows over their effective number. Above it, two more passes check what the steps gained.
LOPSIDED = 2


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
    """Long steps shake the centers out of poor places, and the last pass averages the noise away.

    The formulas for the sizes of batches and steps are those of e-means (arXiv 2611.09501).
    """
    n, k, metric = rows.n, len(centers), cast(MeanMetric, problem.metric)
    size = 0.035 * k**0.135 * n**0.876 * passes**0.813 / (2 if rows.d <= 16 else 1)
    size = max(round(size), 2 * k, SMALLEST_BATCH * (2 if reassigns and passes > 2 else 1))
    stride = next((stride for stride in STRIDES if stride * size >= n), STRIDES[-1])
    # The rate is rounded, since a power may differ in its last bit from one machine to another.
    rate = min(0.9, round(k**-0.46 * (n / stride) ** 0.9 * n**-0.45 * passes**-0.11, 2))
    offsets = np.argsort(random.random((passes, stride)), kind="stable").ravel().tolist()
    means = RunningMeans(centers)
    reassignment = Reassignment(centers, metric, rows.resources) if reassigns else None
    for step, offset in enumerate(offsets):
        batch, done = rows.take(slice(offset, None, stride)), step / len(offsets)
        fall = (
            done * done * (3 - 2 * done)
        )  # This is nearly a cosine, with the same bits everywhere.
        decay = 1 - rate * (1 - 0.9 * fall) if step <= len(offsets) - stride else 1
        labels = metric.label(batch, means.centers)
        if reassignment and done < REASSIGNING:
            reassignment.follow_axes(batch, means.centers, labels, decay)
        means.add(metric.accumulate(batch, means.centers, labels), decay)
        # Time is checked before a reassignment, which leaves cosine centers off length one.
        if problem.clock.tick("stochastic passes"):
            break
        if (
            reassignment
            and done < REASSIGNING
            and (step + 1) % min(passes, STEPS_A_REASSIGNMENT) == 0
        ):
            means.centers = reassignment.reassign(means.centers, means.sums)
    # If a few rows hold most of the weight, batches that lack them lead their centers astray.
    is_lopsided = n > LOPSIDED * effective_rows(rows, metric)
    if is_lopsided and metric.inertia(rows, centers) < metric.inertia(rows, means.centers):
        return centers
    return means.centers


def effective_rows(rows: Rows, metric: BaseMetric) -> float:
    """Return how many rows of equal weight would tell as much as these do (Kish, 1965)."""
    if (weights := metric.effective_weights(rows)) is None:
        return rows.n
    shares = weights / weights.sum()
    return 1 / float(np.square(shares, out=shares).sum())
