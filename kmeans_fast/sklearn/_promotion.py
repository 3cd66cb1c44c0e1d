"""Whether a stream's candidates are worth a centre, and which clusters merge to free one."""

from __future__ import annotations

import numpy as np

from kmeans_fast._base.types import Centers, Floats, frozen
from kmeans_fast._rows.base import Setting
from kmeans_fast._search.split_merge import merge_costs, nearest_others
from kmeans_fast.sklearn._candidates import Candidates
from kmeans_fast.sklearn._ward import absorbed, ward_groups


def promoted(
    centers: Centers, weights: Floats, candidates: Candidates, floor: float, setting: Setting
) -> tuple[Centers, Floats, Candidates] | None:
    """Return the new centres, their weights and the remaining candidates; None if nothing moves.

    Clusters and candidates are merged, cheapest pair first, into as many groups as there are
    centres. A group of candidates alone gets a centre, if it weighs at least `floor`.
    """
    masses = candidates.weights
    total = weights.sum() + masses.sum()
    hosts, gaps = candidates.hosts(centers, setting)
    heirs, spans = nearest_others(centers, np.arange(len(centers)), setting)
    losses = merge_costs(weights / total, weights[heirs] / total, spans)
    if (masses / total * gaps).sum() <= losses.min():
        return None

    # Only the hosts and the cheapest pairs take part, which keeps Ward's table small.
    cheap = losses.argsort(kind="stable")[: 2 * len(masses)]
    pool = np.unique(np.concatenate([hosts, cheap, heirs[cheap]]))
    unused, pool = pool[weights[pool] == 0], pool[weights[pool] > 0]
    entrants = np.arange(len(masses))
    while True:
        points = frozen(np.vstack([centers[pool], candidates.means[entrants]]))
        sizes = np.append(weights[pool], masses[entrants])
        groups = ward_groups(points, sizes, len(pool) + len(unused), setting)
        is_new = groups >= len(pool)  # A group with a centre is named by it, as centres come first.
        strays = is_new & (np.bincount(groups, sizes)[groups] < floor)
        if not strays.any():
            break
        if not len(entrants := entrants[~strays[len(pool) :]]):
            return None
    # Candidates that outweigh their group's centre take it over, even if another one is closer.
    held = np.bincount(groups[len(pool) :], sizes[len(pool) :], len(groups))[groups]
    joins = is_new | ((held >= floor) & (held > np.bincount(groups, sizes)[groups] / 2))
    joins[: len(pool)] = False
    if not joins.any():
        return None

    # Each new group takes the number of a centre that was merged away, or of an unused one.
    numbers, founders = np.append(pool, np.zeros_like(entrants)), np.unique(groups[is_new])
    merged = np.flatnonzero(groups[: len(pool)] != np.arange(len(pool)))
    numbers[founders] = np.append(pool[merged], unused)[: len(founders)]
    moving = np.append(merged, np.flatnonzero(joins))
    targets, weights = numbers[groups[moving]], weights.copy()
    weights[numbers[founders]] = 0
    centers = absorbed(centers, weights, points[moving], sizes[moving], targets, setting.space)
    weights += np.bincount(targets, sizes[moving], len(centers))
    others = np.delete(np.arange(len(masses)), entrants[joins[len(pool) :]])
    return centers, weights, candidates.take(others)
