"""The silhouette (Rousseeuw, 1987): how much closer a row is to its cluster than to the next."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Floats, Indices, Random
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.groups import Groups
from kmeans_fast._scores.indices import weight_of_one_row
from kmeans_fast._sources.source import Source

MIN_SAMPLED = 10  # from a cluster: with fewer, its distances would be mostly noise


def silhouettes(source: Source, rows: Rows, groups: Groups) -> Floats:
    """Return the silhouette of each of these rows of a source; 0 for one alone in its cluster.

    Distances to a row count with its weight in `groups`. In a sample that may exceed its weight in
    `rows`, since it also stands for rows that were not drawn.
    """
    own, other, to_itself = source.metric.pair_sums(rows, groups)
    # A row is not its own companion, but its further copies are.
    itself: Any = 1
    if rows.weights is not None and groups.weights is not None:
        itself = (groups.weights - rows.weights) + np.minimum(
            rows.weights, weight_of_one_row(source)
        )
    companions = groups.masses[groups.labels] - itself
    own = np.divide(own - to_itself * itself, companions, out=other.copy(), where=companions > 0)
    larger = np.maximum(own, other)
    values: Floats = np.divide(other - own, larger, out=np.zeros(rows.n), where=larger > 0)
    return values


class Shuffle(NamedTuple):
    """The rows that have weight, in an order whose every beginning is a sample drawn by weight.

    This is priority sampling (Duffield, Lund and Thorup, 2007).
    """

    rows: Indices
    priorities: Floats | None  # They fall, and are None where the rows have no weights.


def shuffled_rows(n: int, weights: Floats | None, random: Random) -> Shuffle:
    if weights is None:
        return Shuffle(random.permutation(np.arange(n)), None)
    rows = np.flatnonzero(weights)
    priorities = weights[rows] / (1 - random.random(len(rows)))
    order = np.argsort(-priorities, kind="stable")
    return Shuffle(rows[order], priorities[order])


def sampled_silhouette(source: Source, groups: Groups, shuffle: Shuffle, size: int) -> float:
    """Estimate the mean silhouette from each cluster's first rows in the shuffle."""
    pool = Groups(groups.labels[shuffle.rows], groups.k, None)
    (order, starts), quotas = pool.sorted, cluster_quotas(pool.sizes, groups, size)
    ranks = np.arange(len(shuffle.rows)) - starts[:-1].repeat(pool.sizes)
    drawn = np.sort(shuffle.rows[order[ranks < quotas.repeat(pool.sizes)]])
    rows, labels = source.take(drawn), groups.labels[drawn]
    weights = rows.weights
    if weights is not None and shuffle.priorities is not None:
        # Sums are unbiased if a row weighs at least the first priority that its cluster left out.
        floors, is_cut = np.zeros(groups.k), quotas < pool.sizes
        floors[is_cut] = shuffle.priorities[order[(starts[:-1] + quotas)[is_cut]]]
        weights = np.maximum(weights, floors[labels])
    sample = Groups(labels, groups.k, weights)
    return float(
        np.average(sample.average(silhouettes(source, rows, sample)), weights=groups.masses)
    )


def cluster_quotas(sizes: Indices, groups: Groups, size: int) -> Indices:
    """Return how many rows to draw from each cluster, for a sample of about `size`."""
    if size >= sizes.sum():
        return sizes
    quotas = sizes * (size / sizes.sum())
    if groups.weights is not None:
        # A heavy cluster counts for much in the mean, but a light one may be its nearest.
        quotas = (quotas + size * (groups.masses / groups.masses.sum())) / 2
    return np.array(np.maximum(np.rint(quotas), MIN_SAMPLED), np.intp)
