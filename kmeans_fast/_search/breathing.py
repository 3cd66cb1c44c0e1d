"""Moving many centres at once: split the costliest clusters, then merge the closest.

After Fritzke, "Breathing k-means" (2020). It runs on the screens, so it suits large samples.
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
    split_centers,
)

DEEPEST = 8  # a breath moves at most one centre in so many


def breathe(
    problem: Problem,
    centers: Centers,
    plan: Plan,
    random: Random,
    *,
    breaths: int,
    patience: int,
    notable: float,
) -> Centers:
    """The plan is for each descent. A breath fails if each centre that it moves gains less than
    the share `notable` of a cluster's cost. Failures make breaths shallower, and then end them."""
    rows, k, best = problem.source.whole, problem.k, problem.descend(centers, plan)
    assert rows is not None
    depth, failures = max(1, k // DEEPEST), 0
    for _ in range(breaths):
        if best.n_distinct or not best.inertia or failures >= patience or plan.clock.expired:
            break
        hosts = np.roll(costliest_first(best.sums.costs), -failures)[:depth]
        added = split_centers(
            rows, problem.metric, best.centers, best.collect("labels"), hosts, random
        )
        grown = problem.descend(frozen(np.concatenate([best.centers, added])), plan)
        if grown.n_distinct:
            break
        trial = problem.descend(merged(grown, k), plan)
        gain = 1 - trial.inertia / best.inertia
        if gain > 0:
            best = trial
        if gain < notable * depth / k:
            failures, depth = failures + (depth == 1), max(1, depth // 3)
        else:
            failures = 0
    return best.centers


def merged(partition: Partition, k: int) -> Centers:
    """Join the pairs that cost least to join, until k centres are left."""
    centers, weights, source = partition.centers.copy(), partition.sums.weights, partition.source
    everyone = np.arange(len(centers))
    partners, gaps = nearest_others(partition.centers, everyone, source.metric, source.resources)
    order = np.argsort(merge_costs(weights, weights[partners], gaps), kind="stable").tolist()
    kept, spare = np.ones(len(centers), bool), len(centers) - k
    joined: set[int] = set()
    for cluster in order:
        partner = int(partners[cluster])
        if spare and joined.isdisjoint((cluster, partner)):
            joined.update((cluster, partner))
            share = weights[cluster] / (weights[cluster] + weights[partner])
            middle = centers[partner] * (1 - share) + centers[cluster] * share
            if source.metric.can_be_centers(middle):
                centers[partner] = middle
            kept[cluster], spare = False, spare - 1
    kept[[cluster for cluster in order if kept[cluster]][:spare]] = False
    return frozen(centers[kept])
