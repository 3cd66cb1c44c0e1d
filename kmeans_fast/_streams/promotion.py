"""Decide which of a stream's candidates get centers, and which clusters merge to free those."""

from collections.abc import Callable

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, frozen
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Resources
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.merging import merge_costs, nearest_others, ward_merge
from kmeans_fast._streams.candidates import Candidates, absorbed

# Two candidates lie together if the cost between them is under this share of that at a center.
TOGETHER = 0.25


def promoted(
    centers: Centers,
    weights: Floats,
    candidates: Candidates,
    floor: float,
    is_extreme: Callable[[Candidates, Floats], Array],
    metric: BaseMetric,
    resources: Resources,
) -> tuple[Centers, Floats, Candidates] | None:
    """Return the new centers, their weights and the remaining candidates; None if nothing moves.

    Clusters and candidates are merged, cheapest pair first, into as many groups as there are
    centers. A group of candidates alone gets a center, if it weighs at least `floor`. The
    outliers that `is_extreme` marks, given their costs at the centers, join no existing center.
    """
    masses = candidates.weights
    total = weights.sum() + masses.sum()
    closest, gaps = candidates.closest(centers, metric, resources)
    everyone, like = np.arange(len(centers)), DenseRows(centers, None, resources)
    neighbors, spans = nearest_others(centers, everyone, metric, like)
    losses = merge_costs(weights / total, weights[neighbors] / total, spans)
    if (masses / total * gaps).sum() <= losses.min():  # No merge can pay for itself.
        return None

    # To keep Ward's table small, only the candidates' closest centers and cheap pairs take part.
    cheap = losses.argsort(kind="stable")[: 2 * len(masses)]
    pool = np.unique(np.concatenate([closest, cheap, neighbors[cheap]]))
    unused, pool = pool[weights[pool] == 0], pool[weights[pool] > 0]
    # Outliers that lie far from each other are no evidence of a cluster, so they take no part.
    between = metric.all_costs(DenseRows(candidates.means, None, resources), candidates.means)
    support = (between <= TOGETHER * gaps[:, None]) @ masses
    entrants = np.flatnonzero(support >= floor)
    if not len(entrants):
        return None
    while True:
        points = frozen(np.vstack([centers[pool], candidates.means[entrants]]))
        sizes = np.append(weights[pool], masses[entrants])
        groups = ward_groups(points, sizes, len(pool) + len(unused), metric, resources)
        is_new = groups >= len(pool)  # Centers come first, so they name the groups that have one.
        outliers = is_new & (np.bincount(groups, sizes)[groups] < floor)
        if not outliers.any():
            break
        if not len(entrants := entrants[~outliers[len(pool) :]]):
            return None
    # Candidates that outweigh their group's center take it over, even if another one is closer.
    held = np.bincount(groups[len(pool) :], sizes[len(pool) :], len(groups))[groups]
    joins = is_new | ((held >= floor) & (held > np.bincount(groups, sizes)[groups] / 2))
    joins[: len(pool)] = False
    joins[len(pool) :] &= is_new[len(pool) :] | ~is_extreme(candidates, gaps)[entrants]
    if not joins.any():
        return None

    # Each new group takes the number of a center that was merged away, or of an unused one.
    numbers, new_groups = np.append(pool, np.zeros_like(entrants)), np.unique(groups[is_new])
    merged = np.flatnonzero(groups[: len(pool)] != np.arange(len(pool)))
    numbers[new_groups] = np.append(pool[merged], unused)[: len(new_groups)]
    moving = np.append(merged, np.flatnonzero(joins))
    targets, weights = numbers[groups[moving]], weights.copy()
    weights[numbers[new_groups]] = 0
    centers = absorbed(centers, weights, points[moving], sizes[moving], targets, metric)
    weights += np.bincount(targets, sizes[moving], len(centers))
    others = np.delete(np.arange(len(masses)), entrants[joins[len(pool) :]])
    return centers, weights, candidates.take(others)


def ward_groups(
    points: Centers, weights: Floats, count: int, metric: BaseMetric, resources: Resources
) -> Indices:
    """Merge the cheapest pair until `count` groups remain, and return each point's group.

    A group is named by the number of its first point.
    """
    # Shares cannot make a cost overflow.
    groups = ward_merge(points, weights / weights.sum(), count, metric, resources)[1]
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    return np.asarray(firsts[places])
