"""A stream's least useful centres are moved, to split its costliest clusters."""

from __future__ import annotations

import numpy as np

from kmeans_fast._base.types import Floats, frozen
from kmeans_fast._rows.base import Block
from kmeans_fast._search.mini_batch import RunningMeans
from kmeans_fast._search.split_merge import nearest_others

SPLIT_GAIN = 0.1  # A second centre is expected to save this share of a cluster's inertia.
# A cluster whose rows cost this many times those of a typical one is taken for two clusters, and
# a second centre is expected to save all the excess.
BLOATED = 1.5
# It may instead be one wide cluster. So a centre that is not starved goes to split it only if this
# share of the expected saving covers the loss.
CAUTION = 0.25
BLOATED_MEMORY = 0.01  # Its old mean lies between the two, so it keeps this share of its weight.
SPLIT_STEP = 0.2  # The new centre goes this far towards a row. On it, it would win that row alone.
TINY = np.finfo(float).tiny


def split_with_starved(means: RunningMeans, weights: Floats, share: float, batch: Block) -> bool:
    """Move the centres with under `share` of the largest weight, unless they are well apart.

    A centre that is close to a heavier one may also move, but only to a bloated cluster.
    Changes `means` and `weights`. Returns False if it must be tried again soon, because the batch
    had no row of the cluster that most needs a split.
    """
    tally, is_starved = means.tally, weights < share * weights.max()
    if tally is None or is_starved.all():
        return True
    centers, shares = means.centers, weights / weights.sum()
    row_costs = tally.costs / np.maximum(tally.weights, TINY)
    typical = np.sort(row_costs[~is_starved])[(np.count_nonzero(~is_starved) - 1) // 2]
    is_bloated = (row_costs > BLOATED * typical) & (typical > 0)
    gains = shares * np.where(is_bloated, row_costs - typical, SPLIT_GAIN * row_costs)
    gains[is_starved] = 0
    movers = np.flatnonzero(is_starved | (~is_bloated & is_bloated.any()))
    if not len(movers):
        return True
    heirs, gaps = nearest_others(centers, movers, batch.setting)
    losses = shares[movers] * gaps / np.where(is_starved[movers], 1, CAUTION)
    # Of two neighbours, only the lighter may leave.
    losses[~is_starved[movers] & (weights[movers] >= weights[heirs])] = np.inf
    if losses.min() >= gains.max():
        return True

    labels = batch.take(slice(None)).labelled(centers)
    rows = np.arange(batch.n) if batch.pull is None else np.flatnonzero(batch.pull)
    clusters, first = np.unique(labels[rows], return_index=True)
    if is_bloated[gains.argmax()] and gains.argmax() not in clusters:
        return False
    places = (-gains[clusters]).argsort(kind="stable")[: len(movers)]
    cheapest = losses.argsort(kind="stable")[: len(places)]
    worthwhile = losses[cheapest] < gains[clusters[places]]
    worthwhile &= is_starved[movers[cheapest]] | is_bloated[clusters[places]]
    if not worthwhile.any():
        return True
    movers, places = movers[cheapest[worthwhile]], places[worthwhile]
    hosts, centers = clusters[places], centers.copy()
    towards = batch.take(rows[first[places]]).as_centers(centers.dtype) - centers[hosts]
    centers[movers] = batch.setting.space.tidy(centers[hosts] + SPLIT_STEP * towards, centers.dtype)
    # The host shares its weight, which gives the newcomer time to settle.
    weights[hosts] /= 2
    weights[movers] = weights[hosts]
    memory = np.ones(len(weights))
    memory[movers], memory[hosts[is_bloated[hosts]]] = 0, BLOATED_MEMORY
    tally.decay(memory)
    means.centers = frozen(centers)
    return True
