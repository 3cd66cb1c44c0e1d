"""A start for rows that are all about equally far from each other, as documents are.

Such a row is closer to a mean of many rows than to any other single row. So a seed that lies on a
row would keep only that row for ever. Instead, the rows are given random labels, and the first
centers are the means of those groups.

Lloyd iterations would then stall, because a row's rare words hold it to the mean that it is part
of. So each batch of rows is labeled by the means of a different batch. Few rows cannot spare a part
for that, so they then go on by Hartigan's rule, which leaves a row out of its own mean.
"""

from typing import cast

import numpy as np

from kmeans_fast._base.types import Centers, Labels, Random
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.pool import Pool
from kmeans_fast._search.problem import Problem

MAX_UNEXPLAINED = 0.75  # Seeds that leave more of the total variance than this have found little.
MIN_ROWS_PER_CLUSTER = 16  # With fewer rows than this in a batch, a mean is mostly noise.
MAX_BATCHES = 4  # The pool is cut into this many batches, or fewer if it is small.
SHAKING_STEPS, RESTING_STEPS = 16, 4
SMALL_CLUSTER = 0.25  # A cluster is small if it has less than this share of the average size.
MOVING_SHARE = 0.8  # If all rows could move at once, pairs of them would change places for ever.
# At first, the noise in a row's costs has this many times the span that its best choice usually
# saves. It fades to nothing over the share COOLING of the steps.
HEAT, COOLING = 1.2, 0.75


def seeds_explain_little(problem: Problem, sample: Pool, seeds: Centers, random: Random) -> bool:
    """Whether the means of the seeds' clusters leave nearly as much inertia as one mean does.

    The means come from half of the sample and are tested on the other half, since any few rows lie
    close to their own mean.
    """
    if len(seeds) == 1:
        return False
    metric, fetch = problem.metric, sample.batches(2, random)
    known, unseen = fetch(0), fetch(1)

    def inertia_after_update(centers: Centers) -> float:
        labels = metric.checked(known, metric.label, known, centers)
        centers = metric.accumulate(known, centers, labels).update(centers)
        return metric.checked(unseen, metric.inertia, unseen, centers)

    return inertia_after_update(seeds) > MAX_UNEXPLAINED * inertia_after_update(seeds[:1])


def random_partition(problem: Problem, pool: Pool, hartigan_steps: int, random: Random) -> Centers:
    """Return centers that are fitted to the whole pool."""
    if not hartigan_steps:
        return cross_label(problem, pool, random)
    return anneal(problem, pool.rows(), cross_label(problem, pool, random), hartigan_steps, random)


def cross_label(problem: Problem, pool: Pool, random: Random) -> Centers:
    """Return centers that start from random labels and are improved one batch at a time.

    The early batches are small, so that their noise shakes the centers out of poor places. The last
    ones each have half of the pool, so that the centers come to rest.
    """
    k, metric = problem.k, problem.metric
    # The heaviest row stands in for the center of any cluster that gets no weight.
    heaviest = 0 if pool.sample.weights is None else pool.sample.weights.argmax()
    anchor = pool._replace(sample=pool.sample.part(np.full(k, heaviest, np.intp))).rows()
    centers, is_first = metric.centers_on(anchor, problem.dtype), True
    shaking = min(max(pool.sample.n // (2 * MIN_ROWS_PER_CLUSTER * k), 2), MAX_BATCHES)
    for count, steps in ((shaking, SHAKING_STEPS), (2, RESTING_STEPS)):
        fetch = pool.batches(count, random)
        for step in range(steps):
            batch = fetch(step % count)
            labels = metric.checked(batch, metric.label, batch, centers)
            if is_first:
                labels, is_first = (random.permutation(batch.n) % k).astype(np.int32), False
            labels = refill_small_clusters(labels, k, random)
            centers = metric.accumulate(batch, centers, labels).update(centers)
            if problem.clock.tick("stochastic passes"):
                return centers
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


def anneal(problem: Problem, rows: Rows, centers: Centers, steps: int, random: Random) -> Centers:
    """Return the centers after some noisy steps, in which most rows move by Hartigan's rule.

    A row of weight w costs W / (W + w) times its usual cost to join a cluster of weight W, and
    saves W / (W - w) times its usual cost by leaving its own, because the means shift.
    """
    metric, everyone = cast(MeanMetric, problem.metric), np.arange(rows.n)
    labels, weights = metric.label(rows, centers), metric.effective_weights(rows)
    weights = np.ones(rows.n) if weights is None else weights
    for step in range(steps + 1):
        sums = metric.accumulate(rows, centers, labels)
        centers = sums.update(centers)
        if step == steps or problem.clock.tick("stochastic passes"):
            break
        totals = sums.weights + weights[:, None]
        totals[everyone, labels] = sums.weights[labels] - weights
        # A row that is its whole cluster gets a cost of zero there, so it stays.
        costs = metric.all_costs(rows, centers) * (
            sums.weights / np.where(totals > 0, totals, np.inf)
        )
        heat = (
            HEAT * max(0, 1 - step / (COOLING * steps)) * (costs.mean() - costs.min(axis=1).mean())
        )
        best = (costs + heat * random.random(costs.shape)).argmin(axis=1)
        labels = np.where(random.random(rows.n) < MOVING_SHARE, best, labels).astype(np.int32)
    return centers
