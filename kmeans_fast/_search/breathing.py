"""Breathing k-means (Fritzke, 2020), which moves many badly placed centers at once.

One breath adds centers by splitting clusters, and runs Lloyd iterations. It then merges the
cheapest pairs until k centers are left, and iterates again. The result is kept if its inertia is
lower. All the heavy work is in ordinary iterations, with their fast filters and all threads, so
this suits samples that are too large for the swap search.
"""

from typing import cast

import numpy as np

from kmeans_fast._base.types import Centers, Floats, frozen
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._search.merging import cheapest_merges
from kmeans_fast._search.plan import Breathing
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.splitting import Splits, greatest_first

MAX_DEPTH_DIVISOR = 8  # A breath moves at most one center in this many.
POWER_STEPS = 2  # The iterations that follow a split turn its halves the rest of the way.
SPLIT_OFFSET = 0.8  # The halves of Gaussian rows have their means this many deviations out.


def breathe(problem: Problem, centers: Centers, plan: Breathing) -> Centers:
    """Return the best centers after at most `plan.breaths` breaths on the problem's dense rows.

    A breath's depth is the number of centers that it moves. It fails if it saves less than the
    share `plan.min_gain` of an average cluster's cost for each of them. A failure cuts the depth to
    a third, and a few failures in a row at depth 1 end the search.
    """
    k, descent = problem.k, problem.until(plan.descent)
    best = problem.descend(centers, descent)
    depth, failures = max(1, k // MAX_DEPTH_DIVISOR), 0
    for _ in range(plan.breaths):
        is_perfect = best.n_distinct or not best.inertia
        if is_perfect or failures >= plan.patience or problem.clock.expired:
            break
        centers, weights = breathe_in(problem, best, depth, failures)
        if problem.limits is None:  # Limits hold for k clusters, and the rows would ignore them.
            grown = problem.descend(centers, descent)
            centers, weights = grown.centers, grown.sums.weights
        trial = problem.descend(breathe_out(problem, centers, weights), descent)
        gain = 1 - trial.inertia / best.inertia
        if gain > 0:
            best = trial
        if gain < plan.min_gain * depth / k:
            failures, depth = failures + (depth == 1), max(1, depth // 3)
        else:
            failures = 0
    return best.centers


def breathe_in(
    problem: Problem, partition: Partition, count: int, skipped: int
) -> tuple[Centers, Floats]:
    """Split the best `count` clusters after the `skipped`. Return all centers, and their weights.

    Each half keeps the whole weight, so that the two are not the first to be merged again.
    """
    rows, centers, weights = problem.rows, partition.centers, partition.sums.weights
    splits = Splits(centers, metric := cast(MeanMetric, problem.metric))
    splits.follow(rows, centers, partition.collect("labels"), [0] * POWER_STEPS)
    gains = splits.gains(weights)
    targets = np.roll(greatest_first(gains)[: np.count_nonzero(gains)], -skipped)[:count]
    grown = centers.copy()
    grown[targets], added = splits.halves(centers, weights, targets, SPLIT_OFFSET)
    if not metric.can_be_centers(grown := np.concatenate([grown, added])):
        return centers, weights
    return metric.centers_at(grown, grown.dtype), np.append(weights, weights[targets])


def breathe_out(problem: Problem, centers: Centers, weights: Floats) -> Centers:
    """Return k centers, by merging the neighboring clusters that cost least to merge."""
    metric, rows = problem.metric, problem.rows
    while (surplus := len(centers) - problem.k) > 0:
        merges = cheapest_merges(centers, weights, np.arange(len(centers)), metric, rows)
        merges = merges.take(slice(surplus))
        centers = frozen(np.delete(merges.apply(centers, weights, metric), merges.freed, axis=0))
        weights = weights + np.bincount(merges.partners, weights[merges.freed], len(weights))
        weights = np.delete(weights, merges.freed)
    return centers
