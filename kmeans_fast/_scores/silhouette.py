"""The silhouette (Rousseeuw, 1987): how much closer a row is to its cluster than to the next."""

from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Floats, Indices, Random
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.groups import Groups
from kmeans_fast._scores.indices import weight_of_one_row
from kmeans_fast._sources.source import Source

MIN_SAMPLED = 10  # With fewer rows from a cluster, its mean distances would be mostly noise.


def silhouettes(source: Source, rows: Rows, groups: Groups) -> Floats:
    """Return the silhouette of each of these rows, or 0 for one that is alone in its cluster.

    Distances to a row count with its weight in `groups`. In a sample, that may exceed its weight
    in `rows`, since the row also stands for others that were not drawn.
    """
    own, other, to_itself = source.metric.pair_sums(rows, groups)
    # A row is left out of its own mean distance, but its further copies are not.
    itself: Floats | float = 1
    if rows.weights is not None and groups.weights is not None:
        one_copy = np.minimum(rows.weights, weight_of_one_row(source))
        itself = (groups.weights - rows.weights) + one_copy
    rest = groups.masses[groups.labels] - itself
    own = np.divide(own - to_itself * itself, rest, out=other.copy(), where=rest > 0)
    larger = np.maximum(own, other)
    values: Floats = np.divide(other - own, larger, out=np.zeros(rows.n), where=larger > 0)
    return values


class Shuffle(NamedTuple):
    """The rows that have weight, ordered so that the first m are a weighted sample, for any m.

    This is priority sampling (Duffield, Lund and Thorup, 2007).
    """

    rows: Indices
    priorities: Floats | None  # These are in falling order, or None if there are no weights.


def shuffled_rows(n: int, weights: Floats | None, random: Random) -> Shuffle:
    """Return a random order of n rows, in which heavier rows tend to come first."""
    if weights is None:
        return Shuffle(random.permutation(np.arange(n)), None)
    rows = np.flatnonzero(weights)
    priorities = weights[rows] / (1 - random.random(len(rows)))
    order = np.argsort(-priorities, kind="stable")
    return Shuffle(rows[order], priorities[order])


def sampled_silhouette(source: Source, groups: Groups, shuffle: Shuffle, size: int) -> float:
    """Estimate the mean silhouette from each cluster's first rows in the shuffle."""
    pool = Groups(groups.labels[shuffle.rows], groups.k, None)
    (order, starts), counts = pool.sorted, rows_to_draw(pool.sizes, groups, size)
    ranks = np.arange(len(shuffle.rows)) - starts[:-1].repeat(pool.sizes)
    drawn = np.sort(shuffle.rows[order[ranks < counts.repeat(pool.sizes)]])
    rows, labels = source.take(drawn), groups.labels[drawn]
    weights = rows.weights
    if weights is not None and shuffle.priorities is not None:
        # Sums are unbiased if a row weighs at least the first priority that its cluster left out.
        floors, is_cut = np.zeros(groups.k), counts < pool.sizes
        floors[is_cut] = shuffle.priorities[order[(starts[:-1] + counts)[is_cut]]]
        weights = np.maximum(weights, floors[labels])
    sample = Groups(labels, groups.k, weights)
    cluster_means = sample.average(silhouettes(source, rows, sample))
    return float(np.average(cluster_means, weights=groups.masses))


def rows_to_draw(sizes: Indices, groups: Groups, size: int) -> Indices:
    """Return how many rows to draw from each cluster, for a sample of about `size`."""
    if size >= sizes.sum():
        return sizes
    counts = sizes * (size / sizes.sum())
    if groups.weights is not None:
        # Half of the sample goes by weight, since a heavy cluster counts for much in the mean.
        # The other half goes by size, since a light cluster may be a heavy one's nearest.
        counts = (counts + size * (groups.masses / groups.masses.sum())) / 2
    return np.array(np.maximum(np.rint(counts), MIN_SAMPLED), np.intp)
