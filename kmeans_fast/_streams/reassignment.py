"""Move a stream's least useful centers, so that they split its costliest clusters.

A center is starved if it has only a small share of the largest cluster's weight. Moving it loses
what its rows would cost at the next center, and gains part of the inertia of the cluster that it
splits. The cheapest moves are paired with the greatest gains, for as long as that pays.
"""

import numpy as np

from kmeans_fast._base.types import Floats, frozen
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.merging import nearest_others
from kmeans_fast._search.mini_batch import RunningMeans
from kmeans_fast._streams.candidates import row_weights

SPLIT_GAIN = 0.1  # A second center is expected to save this share of a cluster's inertia.
# A cluster whose rows cost this many times those of a typical one is taken for two clusters, and
# a second center is expected to save all the excess.
BLOATED = 1.5
# It may instead be one wide cluster. So a center that is not starved goes to split it only if this
# share of the expected saving covers the loss.
CAUTION = 0.25
# A bloated cluster's mean lies between its two parts, so a split leaves it this share of its sums.
BLOATED_DECAY = 0.01
# The new center goes this far towards a row. On the row itself, it would win only that row.
SPLIT_STEP = 0.2
TINY = np.finfo(float).tiny


def reassign_starved(
    means: RunningMeans, weights: Floats, share: float, batch: Rows, metric: BaseMetric
) -> bool:
    """Move the centers with under `share` of the largest weight, unless they are well apart.

    A center that is close to a heavier one may also move, but only to a bloated cluster.
    This changes `means` and `weights`. Return False if it must be tried again soon, because the
    batch had no row of the cluster that most needs a split.
    """
    sums, is_starved = means.sums, weights < share * weights.max()
    if sums is None or is_starved.all():
        return True
    centers, shares = means.centers, weights / weights.sum()
    row_costs = sums.costs / np.maximum(sums.weights, TINY)
    typical = np.sort(row_costs[~is_starved])[(np.count_nonzero(~is_starved) - 1) // 2]
    is_bloated = (row_costs > BLOATED * typical) & (typical > 0)
    gains = shares * np.where(is_bloated, row_costs - typical, SPLIT_GAIN * row_costs)
    gains[is_starved] = 0
    movers = np.flatnonzero(is_starved | (~is_bloated & is_bloated.any()))
    if not len(movers):
        return True
    neighbors, gaps = nearest_others(centers, movers, metric, batch)
    losses = shares[movers] * gaps / np.where(is_starved[movers], 1, CAUTION)
    # Of two neighbors, only the lighter may leave.
    losses[~is_starved[movers] & (weights[movers] >= weights[neighbors])] = np.inf
    if losses.min() >= gains.max():
        return True

    rows = np.flatnonzero(row_weights(batch, metric))
    clusters, first = np.unique(metric.label(batch, centers)[rows], return_index=True)
    if is_bloated[gains.argmax()] and gains.argmax() not in clusters:
        return False
    places = (-gains[clusters]).argsort(kind="stable")[: len(movers)]
    cheapest = losses.argsort(kind="stable")[: len(places)]
    worthwhile = losses[cheapest] < gains[clusters[places]]
    worthwhile &= is_starved[movers[cheapest]] | is_bloated[clusters[places]]
    if not worthwhile.any():
        return True
    movers, places = movers[cheapest[worthwhile]], places[worthwhile]
    targets, centers = clusters[places], centers.copy()
    towards = metric.centers_on(batch.take(rows[first[places]]), centers.dtype) - centers[targets]
    centers[movers] = metric.centers_at(centers[targets] + SPLIT_STEP * towards, centers.dtype)
    # A split cluster shares its weight, which gives the new center time to settle.
    weights[targets] /= 2
    weights[movers] = weights[targets]
    decay = np.ones(len(weights))
    decay[movers], decay[targets[is_bloated[targets]]] = 0, BLOATED_DECAY
    sums.decay(decay)
    means.centers = frozen(centers)
    return True
