"""Reassignment between mini-batch steps: centers that do little are used to split clusters.

In many dimensions a center easily gets stuck on a row or two. It is moved if merging its cluster
into the nearest other one costs less than a split elsewhere saves.
"""

import numpy as np

from kmeans_fast._base.types import Centers, frozen
from kmeans_fast._native.accumulator import DenseAccumulator
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.merging import cheapest_merges
from kmeans_fast._search.splitting import Splits, greatest_first

SPLIT_OFFSET = 1 / 8  # Each half starts this many standard deviations from the old center.
ISOLATION = 10  # A center stays if its cost at its neighbor is this many times a row's mean cost.
MOVABLE_SHARE = 1 / 3  # Only this share of the centers, those with the least weight, may move.


def reassign(centers: Centers, sums: DenseAccumulator, splits: Splits, batch: Rows) -> Centers:
    """Return the centers after the moves, and update `sums` and `splits` to match them.

    The cheapest merges are paired with the best splits for as long as that lowers the inertia. An
    isolated center stays, since it may serve a small, far group that the last batches lacked.
    """
    weights, costs, metric = sums.weights, sums.costs, splits.metric
    light = weights.argsort(kind="stable")[: max(1, int(MOVABLE_SHARE * len(centers)))]
    merges = cheapest_merges(centers, weights, light, metric, batch)
    freed, partners = batch.stored_alike(centers[merges.freed], None), merges.partners
    gaps = metric.own_costs(freed, centers, partners.astype(np.int32))
    with np.errstate(over="ignore"):
        is_isolated = gaps * weights[partners] > ISOLATION * costs[partners]
        is_isolated |= gaps * weights.sum() > ISOLATION * costs.sum()
    merges, gains = merges.take(~is_isolated), splits.gains(weights)
    merges = merges.take(merges.losses < gains[greatest_first(gains)[: len(merges.losses)]])
    gains[merges.freed] = 0
    targets = greatest_first(gains)[: len(merges.losses)]
    pays = merges.losses < gains[targets]
    if not pays.any():
        return centers
    idle, targets, moved = merges.freed[pays], targets[pays], centers.copy()
    moved[idle], moved[targets] = splits.halves(centers, weights, targets, SPLIT_OFFSET)
    sums.split(targets, idle)
    splits.share(targets, idle)
    return frozen(moved)
