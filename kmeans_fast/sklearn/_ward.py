"""Ward's (1963) merging of weighted clusters: which to merge, and where their centres go."""

from __future__ import annotations

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, frozen
from kmeans_fast._metrics.base import Space
from kmeans_fast._rows.base import Setting
from kmeans_fast._search.split_merge import merge_costs


def ward_groups(points: Centers, weights: Floats, count: int, setting: Setting) -> Indices:
    """Merge the cheapest pair until `count` groups remain. A group is named by its first point."""
    weights = weights / weights.sum()  # Shares cannot make a cost overflow.
    gaps = setting.space.block(points, None, setting).all_costs(points)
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
    centers: Centers, weights: Floats, rows: Centers, masses: Floats, hosts: Indices, space: Space
) -> Centers:
    """Return the centres after each row, of the given mass, has joined its host's cluster."""
    changed, places = np.unique(hosts, return_inverse=True)
    totals = weights[changed] + np.bincount(places, masses)
    means = centers[changed] * (weights[changed] / totals)[:, None]
    np.add.at(means, places, rows * (masses / totals[places])[:, None])
    if space.unit:  # Opposite directions cancel, and then the centre stays where it is.
        means = np.where(means.any(axis=1, keepdims=True), means, centers[changed])
    centers = centers.copy()
    centers[changed] = space.tidy(means, centers.dtype)
    return frozen(centers)
