"""Breathing k-means (Fritzke, 2020), which moves many badly placed centers at once.

One breath adds centers by splitting the costliest clusters and runs Lloyd iterations. It then
merges the cheapest pairs until k centers are left, and iterates again. The result is kept if its
inertia is lower. All the heavy work is in ordinary iterations, with their fast filters, so this
suits samples that are too large for the swap search.
"""

import numpy as np

from kmeans_fast._base.types import Centers, Indices, Random, frozen
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import SmallGain
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.split_merge import costliest_first, merge_costs, nearest_others

MAX_DEPTH_DIVISOR = 8  # A breath moves at most one center in this many.
MAX_POLISH_ITERATIONS, MAX_BREATH_ITERATIONS = 100, 6  # These limit each run of iterations.
# A new center starts this share of the way from the old one to a row, and so halves the cluster.
# If it started on the row itself, then in many dimensions it would keep only that row.
SPLIT_STEP = 1 / 32


def breathe(
    problem: Problem, rows: Rows, centers: Centers, effort: Effort, random: Random
) -> Centers:
    """Return the best centers after at most `effort.breaths` breaths on these rows.

    A breath's depth is the number of centers that it moves. It fails if it saves less than the
    share `effort.min_gain` of an average cluster's cost for each of them. A failure cuts the depth
    to a third, and a few failures in a row at depth 1 end the search.
    """
    problem, k = problem.on(rows), problem.k
    max_iter = MAX_POLISH_ITERATIONS if effort.polish else MAX_BREATH_ITERATIONS
    plan = Plan([SmallGain(3 * effort.tolerance)], max_iter, problem.clock)
    patience = min(len(centers), 8) if effort.polish else 2
    best = problem.descend(centers, plan)
    depth, failures = max(1, k // MAX_DEPTH_DIVISOR), 0
    for _ in range(effort.breaths):
        if best.n_distinct or not best.inertia or failures >= patience or plan.clock.expired:
            break
        # After a failure, other clusters get their turn.
        to_split = np.roll(costliest_first(best.sums.costs), -failures)[:depth]
        added = splitting_centers(rows, best, to_split, random)
        grown = problem.descend(frozen(np.concatenate([best.centers, added])), plan)
        if grown.n_distinct:
            break
        trial = problem.descend(merge_cheapest_pairs(grown, k), plan)
        gain = 1 - trial.inertia / best.inertia
        if gain > 0:
            best = trial
        if gain < effort.min_gain * depth / k:
            failures, depth = failures + (depth == 1), max(1, depth // 3)
        else:
            failures = 0
    return best.centers


def splitting_centers(rows: Rows, partition: Partition, chosen: Indices, random: Random) -> Centers:
    """Return a second center for each chosen cluster that has a row with a positive cost.

    The new center lies a short step from the old one, towards one of the cluster's rows. That row
    is drawn at random, and rows with a higher weighted cost are more likely.
    """
    metric, centers = partition.source.metric, partition.centers
    labels = partition.collect("labels")
    numbers = np.flatnonzero(np.isin(labels, chosen, kind="table"))
    if not len(numbers):
        return centers[:0]
    members, labels = rows.take(numbers), labels[numbers]
    odds = metric.own_costs(members, centers, labels) / (1 - random.random(members.n))
    odds *= 1.0 if (weights := metric.effective_weights(members)) is None else weights
    highest = np.zeros(len(centers))
    np.maximum.at(highest, labels, odds)
    drawn = np.flatnonzero((odds == highest[labels]) & (odds > 0))
    if not len(drawn):
        return centers[:0]
    chosen, first = np.unique(labels[drawn], return_index=True)
    towards = metric.centers_on(members.take(drawn[first]), centers.dtype)
    added: Centers = centers[chosen] * (1 - SPLIT_STEP) + towards * SPLIT_STEP
    return added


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
