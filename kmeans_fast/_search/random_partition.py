"""A start for rows that are all about equally far from each other, as documents are.

Such a row is closer to a mean of many rows than to any other single row. So a seed that lies on a
row would keep only that row for ever. Instead, the rows are given random labels, and the first
centers are the means of those groups.

Lloyd iterations would then stall, because a row's rare words hold it to the mean that it is part
of. So each batch of rows is labeled by the means of a different batch.
"""

from functools import lru_cache

import numpy as np

from kmeans_fast._base.types import Centers, Labels, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem

MAX_UNEXPLAINED = 0.75  # Seeds that leave more of the total variance than this have found little.
MIN_ROWS_PER_CLUSTER = 16  # With fewer rows than this in a batch, a mean is mostly noise.
MAX_STRIDE = 4  # A batch takes the rows of the pool at this stride, or a shorter one.
STEPS_PER_PASS = 4
MAX_CACHED_VALUES = 1 << 20  # A smaller pool's batches are kept, since SciPy is slow to cut them.
SMALL_CLUSTER = 0.25  # A cluster is small if it has less than this share of the average size.


def seeds_explain_little(sample: Rows, metric: BaseMetric, seeds: Centers) -> bool:
    """Whether the seeds leave nearly as much inertia as a single mean does."""
    if not 1 < len(seeds) <= sample.n // MIN_ROWS_PER_CLUSTER:
        return False
    together = metric.accumulate(sample, one := seeds[:1], np.zeros(sample.n, np.int32))
    together.update(one)
    apart = metric.accumulate(sample, seeds, metric.label(sample, seeds))
    return apart.inertia > MAX_UNEXPLAINED * together.inertia


def random_partition(problem: Problem, pool: Rows, passes: int, random: Random) -> Centers:
    """Return centers that start from random labels and are improved one batch at a time.

    The early batches are small, so that their noise shakes the centers out of poor places. The last
    `passes` batches each have half of the pool, so that the centers come to rest.
    """
    k, metric = problem.k, problem.metric
    stride = min(max(pool.n // (2 * MIN_ROWS_PER_CLUSTER * k), 2), MAX_STRIDE)
    strides = [stride] * (STEPS_PER_PASS * passes) + [2] * passes
    # The heaviest row stands in for the center of any cluster that gets no weight.
    weights = metric.effective_weights(pool)
    anchor = 0 if weights is None else int(weights.argmax())
    centers = metric.centers_on(pool.take(np.full(k, anchor)), problem.dtype)

    @lru_cache(MAX_STRIDE if pool.n * pool.row_size < MAX_CACHED_VALUES else 0)
    def batch_of(offset: int, stride: int) -> Rows:
        return pool.take(slice(offset, None, stride))

    for step, stride in enumerate(strides):
        batch = batch_of(step % stride, stride)
        if step == 0:
            labels = (random.random(batch.n).argsort(kind="stable") % k).astype(np.int32)
        else:
            labels = metric.label(batch, centers)
        labels = refill_small_clusters(labels, k, random)
        centers = metric.accumulate(batch, centers, labels).update(centers)
        if problem.clock.tick("stochastic passes"):
            break
    return centers


def refill_small_clusters(labels: Labels, k: int, random: Random) -> Labels:
    """Return labels in which each small cluster also has a random half of one of the largest.

    Otherwise the noise in a small cluster's mean would drive its remaining rows away.
    """
    sizes = np.bincount(labels, minlength=k)
    order = sizes.argsort(kind="stable")
    small = order[sizes[order] * k < SMALL_CLUSTER * len(labels)][: k // 2]
    receivers = np.arange(k, dtype=np.int32)
    receivers[order[::-1][: len(small)]] = small
    return np.where(random.random(len(labels)) < 0.5, receivers[labels], labels)
