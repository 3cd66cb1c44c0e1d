"""Breathing k-means (Fritzke, 2020), which moves many badly placed centers at once.

One breath adds centers by splitting the costliest clusters and runs Lloyd iterations. It then
merges the cheapest pairs until k centers are left, and iterates again. The result is kept if its
inertia is lower. All the heavy work is in ordinary iterations, with their fast filters, so this
suits samples that are too large for the swap search.
"""

import numpy as np

from kmeans_fast._base.types import Centers, Random, frozen
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.split_merge import (
    costliest_first,
    merge_costs,
    nearest_others,
    splitting_centers,
)

MAX_DEPTH_DIVISOR = 8  # A breath moves at most one center in this many.


def breathe(
    problem: Problem,
    centers: Centers,
    plan: Plan,
    random: Random,
    *,
    breaths: int,
    patience: int,
    min_gain: float,
) -> Centers:
    """Return the best centers after at most `breaths` breaths.

    `plan` says when each run of iterations ends. A breath's depth is the number of centers that it
    moves. It fails if it saves less than the share `min_gain` of an average cluster's cost for each
    of them. A failure cuts the depth to a third, and `patience` failures in a row at depth 1 end
    the search.
    """
    rows, k, best = problem.source.whole, problem.k, problem.descend(centers, plan)
    assert rows is not None
    depth, failures = max(1, k // MAX_DEPTH_DIVISOR), 0
    for _ in range(breaths):
        if best.n_distinct or not best.inertia or failures >= patience or plan.clock.expired:
            break
        # After a failure, other clusters get their turn.
        to_split = np.roll(costliest_first(best.sums.costs), -failures)[:depth]
        added = splitting_centers(
            rows, problem.metric, best.centers, best.collect("labels"), to_split, random
        )
        grown = problem.descend(frozen(np.concatenate([best.centers, added])), plan)
        if grown.n_distinct:
            break
        trial = problem.descend(merge_cheapest_pairs(grown, k), plan)
        gain = 1 - trial.inertia / best.inertia
        if gain > 0:
            best = trial
        if gain < min_gain * depth / k:
            failures, depth = failures + (depth == 1), max(1, depth // 3)
        else:
            failures = 0
    return best.centers


def merge_cheapest_pairs(partition: Partition, k: int) -> Centers:
    """Return k centers, by merging the neighboring clusters that cost least to merge.

    No cluster is merged twice. If that leaves too many centers, those that would be cheapest to
    merge are dropped.
    """
    centers, weights, source = partition.centers.copy(), partition.sums.weights, partition.source
    everyone = np.arange(len(centers))
    partners, gaps = nearest_others(partition.centers, everyone, source.metric, source.resources)
    order = np.argsort(merge_costs(weights, weights[partners], gaps), kind="stable").tolist()
    kept, surplus = np.ones(len(centers), bool), len(centers) - k
    joined: set[int] = set()
    for cluster in order:
        partner = int(partners[cluster])
        if surplus and joined.isdisjoint((cluster, partner)):
            joined.update((cluster, partner))
            share = weights[cluster] / (weights[cluster] + weights[partner])
            middle = centers[partner] * (1 - share) + centers[cluster] * share
            if source.metric.can_be_centers(middle):
                centers[partner] = middle
            kept[cluster], surplus = False, surplus - 1
    kept[[cluster for cluster in order if kept[cluster]][:surplus]] = False
    return frozen(centers[kept])
