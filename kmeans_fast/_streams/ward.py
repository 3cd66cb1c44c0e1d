"""Ward's (1963) merging of weighted clusters: which to merge, and where their centers go."""

from __future__ import annotations

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, frozen
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Resources
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.split_merge import merge_costs


def ward_groups(
    points: Centers, weights: Floats, count: int, metric: BaseMetric, resources: Resources
) -> Indices:
    """Merge the cheapest pair until `count` groups remain, and return each point's group.

    A group is named by the number of its first point.
    """
    weights = weights / weights.sum()  # Shares cannot make a cost overflow.
    gaps = metric.all_costs(DenseRows(points, None, resources), points)
    costs = merge_costs(weights[:, None], weights[None, :], gaps)
    np.fill_diagonal(costs, np.inf)
    groups, partners = np.arange(len(points)), costs.argmin(axis=1)
    least = costs.min(axis=1)
    for _ in range(len(points) - count):
        first = int(least.argmin())
        kept, gone = sorted((first, int(partners[first])))
        # This is the Lance-Williams update, which needs no coordinates.
        together = weights + weights[kept] + weights[gone]
        merged = (weights + weights[kept]) / together * costs[kept]
        merged += (weights + weights[gone]) / together * costs[gone]
        merged -= weights / together * least[first]
        costs[kept] = costs[:, kept] = merged
        costs[gone] = costs[:, gone] = np.inf
        weights[kept] += weights[gone]
        groups[groups == gone] = kept
        partners[kept] = gone
        stale = np.flatnonzero((partners == kept) | (partners == gone))
        partners[stale], least[stale] = costs[stale].argmin(axis=1), costs[stale].min(axis=1)
        partners[gone], least[gone] = -1, np.inf
    return groups


def absorbed(
    centers: Centers,
    weights: Floats,
    rows: Centers,
    masses: Floats,
    targets: Indices,
    metric: BaseMetric,
) -> Centers:
    """Return the centers after each row, of the given mass, has joined its target cluster."""
    changed, places = np.unique(targets, return_inverse=True)
    totals = weights[changed] + np.bincount(places, masses)
    means = centers[changed] * (weights[changed] / totals)[:, None]
    np.add.at(means, places, rows * (masses / totals[places])[:, None])
    if not metric.can_be_centers(means):  # Where directions cancel, the center stays where it is.
        means = np.where(means.any(axis=1, keepdims=True), means, centers[changed])
    centers = centers.copy()
    centers[changed] = metric.centers_at(means, centers.dtype)
    return frozen(centers)
