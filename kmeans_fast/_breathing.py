"""Moving many centres at once: split the costliest clusters, then merge the closest.

After Fritzke, "Breathing k-means" (2020). It runs on the screens, so it suits large samples.
"""

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._partition import Partition
from kmeans_fast._source import ArraySource
from kmeans_fast._twins import costliest_first, merge_costs, nearest_others, twins_of
from kmeans_fast._types import Centers, Random, frozen

DEEPEST = 8  # a breath moves at most one centre in so many


def breathe(
    block: Block,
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
    source, k = ArraySource(block), len(centers)
    best = lloyd(source, centers, plan).partition
    labels, depth, failures = block.labelled(best.centers), max(1, k // DEEPEST), 0
    for _ in range(breaths):
        if best.n_distinct or not best.inertia or failures >= patience or plan.clock.expired:
            break
        hosts = np.roll(costliest_first(best.tally.costs), -failures)[:depth]
        twins = twins_of(block, best.centers, labels, hosts, random)[1]
        grown = lloyd(source, frozen(np.concatenate([best.centers, twins])), plan).partition
        if grown.n_distinct:
            break
        trial = lloyd(source, merged(block, grown, k), plan).partition
        gain = 1 - trial.inertia / best.inertia
        if gain > 0:
            best, labels = trial, block.labelled(trial.centers)
        if gain < notable * depth / k:
            failures, depth = failures + (depth == 1), max(1, depth // 3)
        else:
            failures = 0
    block.forget()
    return best.centers


def merged(block: Block, partition: Partition, k: int) -> Centers:
    """Join the pairs that cost least to join, until k centres are left."""
    centers, weights, space = partition.centers.copy(), partition.tally.weights, block.setting.space
    partners, gaps = nearest_others(partition.centers, np.arange(len(centers)), block.setting)
    order = np.argsort(merge_costs(weights, weights[partners], gaps), kind="stable").tolist()
    kept, spare = np.ones(len(centers), bool), len(centers) - k
    joined: set[int] = set()
    for cluster in order:
        partner = int(partners[cluster])
        if spare and joined.isdisjoint((cluster, partner)):
            joined.update((cluster, partner))
            share = weights[cluster] / (weights[cluster] + weights[partner])
            middle = centers[partner] * (1 - share) + centers[cluster] * share
            if middle.any() or not space.unit:
                centers[partner] = middle
            kept[cluster], spare = False, spare - 1
    kept[[cluster for cluster in order if kept[cluster]][:spare]] = False
    return frozen(centers[kept])
