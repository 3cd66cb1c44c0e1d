"""Sums of the distances between all pairs of rows, by cluster, as the silhouette needs them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Floats, Indices
from kmeans_fast._core import DensePoints
from kmeans_fast._native.silhouette import Pairs
from kmeans_fast._rows.base import PIECE_ELEMENTS, Rows
from kmeans_fast._rows.groups import Groups

MIN_QUERIES = 16  # A pass over all rows serves at least this many, to hide the cost of reading.
# Measuring each pair only once halves the work. But it keeps n x k sums, and wastes vector lanes
# on small clusters, so it has these limits.
MAX_SYMMETRIC_SUMS, MIN_SYMMETRIC_CLUSTER_ROWS = 1 << 22, 64


class PairSums(NamedTuple):
    """For each row: the weighted sum of its distances to the rows of its own cluster, the least
    mean distance to another cluster, and the distance from the row to itself within that sum."""

    own: Floats
    other: Floats
    itself: Array | int = 0


def pair_sums_by_kernel(points: DensePoints, groups: Groups) -> PairSums:
    if (n := len(groups.labels)) >= 2**31:
        raise ValueError(f"{n} rows have too many pairs to measure: set sample_size")
    order, starts = groups.sorted
    pairs = Pairs(points, order.astype(np.int32), groups.weighted(np.ones(n))[order])
    own, other = np.empty((2, n))
    if groups.k * MIN_SYMMETRIC_CLUSTER_ROWS <= n <= MAX_SYMMETRIC_SUMS // groups.k:
        own[order], other[order] = own_and_other(pairs.all_sums(starts).T, groups, order)
    else:
        own[order], other[order] = pairs.own_and_other(starts, groups.masses)
    return PairSums(own, other)


def pair_sums_by_pieces(
    rows: Rows, groups: Groups, distances_to: Callable[[Indices], Floats]
) -> PairSums:
    """This serves any metric. `distances_to` gives those from all rows to a few of them."""
    length = max(MIN_QUERIES, PIECE_ELEMENTS // max(rows.n, rows.d))
    own, other = np.empty((2, rows.n))
    for first in range(0, rows.n, length):
        some = np.arange(first, min(first + length, rows.n))
        distances = distances_to(some)
        distances[some, some - first] = 0
        sums = np.array([groups.average(column) for column in distances.T]) * groups.masses
        own[some], other[some] = own_and_other(sums, groups, some)
    return PairSums(own, other)


def own_and_other(sums: Floats, groups: Groups, some: Indices | slice) -> tuple[Floats, Floats]:
    """Reduce some rows' sums of distances to every cluster to the first two fields of PairSums."""
    at_own = np.arange(len(sums)), groups.labels[some]
    means = np.divide(sums, groups.masses, out=np.full_like(sums, np.inf), where=groups.masses > 0)
    means[at_own] = np.inf
    return sums[at_own], means.min(axis=1)
