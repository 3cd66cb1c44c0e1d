"""A start for rows that are all nearly as far from each other, as documents are.

Any other row is closer to a mean of many than to a seed on such a row, so most seeds would keep
one row for ever. Here the rows are dealt out at random instead. Lloyd iterations would then stall,
since a row's rare words hold it to the mean that it is part of; so each batch is labelled by the
means of another.
"""

from functools import lru_cache

import numpy as np

from kmeans_fast._base.types import Centers, Labels, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem

DIFFUSE = 0.75  # seeds that leave this share of the inertia about one mean have found little
ROWS_A_CLUSTER = 16  # in a batch; with fewer, their means are mostly noise
WIDEST_STRIDE = 4  # a batch is every so-manieth row. Small ones shake, and large ones settle.
STEPS_A_PASS = 4
SMALL_POOL = 1 << 20  # values; its batches are kept, since SciPy is slow to cut them
STARVING = 0.25  # of the mean size; the noise in a smaller cluster's mean drives its rows away


def is_diffuse(sample: Rows, metric: BaseMetric, seeds: Centers) -> bool:
    """Whether the seeds leave nearly as much inertia as a single mean does."""
    if not 1 < len(seeds) <= sample.n // ROWS_A_CLUSTER:
        return False
    together = metric.accumulate(sample, one := seeds[:1], np.zeros(sample.n, np.int32))
    together.update(one)
    apart = metric.accumulate(sample, seeds, metric.label(sample, seeds))
    return apart.inertia > DIFFUSE * together.inertia


def random_partition(problem: Problem, pool: Rows, passes: int, random: Random) -> Centers:
    k, metric = problem.k, problem.metric
    stride = min(max(pool.n // (2 * ROWS_A_CLUSTER * k), 2), WIDEST_STRIDE)
    strides = [stride] * (STEPS_A_PASS * passes) + [2] * passes
    # The heaviest row stands in for the center of any cluster that gets no weight.
    weights = metric.effective_weights(pool)
    anchor = 0 if weights is None else int(weights.argmax())
    centers = metric.centers_on(pool.take(np.full(k, anchor)), problem.dtype)

    @lru_cache(WIDEST_STRIDE if pool.n * pool.row_size < SMALL_POOL else 0)
    def batch_of(offset: int, stride: int) -> Rows:
        return pool.take(slice(offset, None, stride))

    for step, stride in enumerate(strides):
        batch = batch_of(step % stride, stride)
        if step == 0:
            labels = (random.random(batch.n).argsort(kind="stable") % k).astype(np.int32)
        else:
            labels = metric.label(batch, centers)
        centers = metric.accumulate(batch, centers, feed_starving(labels, k, random)).update(
            centers
        )
        if problem.clock.tick("stochastic passes"):
            break
    return centers


def feed_starving(labels: Labels, k: int, random: Random) -> Labels:
    """Each gets a random half of one of the largest clusters."""
    sizes = np.bincount(labels, minlength=k)
    order = sizes.argsort(kind="stable")
    starving = order[sizes[order] * k < STARVING * len(labels)][: k // 2]
    heirs = np.arange(k, dtype=np.int32)
    heirs[order[::-1][: len(starving)]] = starving
    return np.where(random.random(len(labels)) < 0.5, heirs[labels], labels)
