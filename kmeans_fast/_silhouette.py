"""The silhouette (Rousseeuw, 1987): how much closer a row is to its cluster than to the next."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kmeans_fast._block import PIECE_ELEMENTS, Block
from kmeans_fast._groups import Groups
from kmeans_fast._pairs import Pairs
from kmeans_fast._types import Floats, Indices, Random

FEWEST_SAMPLED = 10  # from a cluster: with fewer, its distances would be mostly noise
FEWEST_QUERIES = 16  # in a pass over all rows; more hide the cost of reading them, and take memory
# Measuring each pair only once halves the work, but keeps n x k sums and wastes lanes on small
# clusters.
MOST_MIRRORED_SUMS, MIRRORED_ROWS_A_CLUSTER = 1 << 22, 64

# For each row: the weighted sum of its distances to its own cluster, and the least mean distance
# to another.
Distances = tuple[Floats, Floats]


def silhouettes(block: Block, groups: Groups) -> Floats:
    """Of each row. It is 0 for one that is alone in its cluster."""
    space = block.setting.space
    if space.unit:
        own, other = by_means(block, groups)
    elif space.name in ("euclidean", "manhattan") and isinstance(block.data, np.ndarray):
        own, other = by_kernel(block, groups)
    else:
        own, other = by_pieces(block, groups)
    # A row is not its own companion, but its copies are.
    itself = 1 if groups.weights is None else np.minimum(groups.weights, 1)
    companions = groups.masses[groups.labels] - itself
    own = np.divide(own, companions, out=other.copy(), where=companions > 0)
    larger = np.maximum(own, other)
    values: Floats = np.divide(other - own, larger, out=np.zeros(block.n), where=larger > 0)
    return values


def by_kernel(block: Block, groups: Groups) -> Distances:
    if block.n >= 2**31:
        raise ValueError(f"{block.n} rows have too many pairs to measure: set sample_size")
    order, weights = groups.order, groups.weighted(np.ones(block.n))
    manhattan = block.setting.space.name == "manhattan"
    pairs = Pairs(block.scaled_rows(), order.astype(np.int32), weights[order], manhattan)
    own, other = np.empty((2, block.n))
    if groups.k * MIRRORED_ROWS_A_CLUSTER <= block.n <= MOST_MIRRORED_SUMS // groups.k:
        own[order], other[order] = own_and_other(pairs.all_sums(groups.starts).T, groups, order)
    else:
        own[order], other[order] = pairs.own_and_other(groups.starts, groups.masses)
    return own, other


def by_means(block: Block, groups: Groups) -> Distances:
    """Cosine is linear in the unit rows, so it needs no pairs.

    If a cluster's unit rows have the mean m, a unit row x is on average 1 - x.m from them. That is
    s + (1 - s) c, where c is the row's cost at m, and s = 1 - |m| is the members' mean cost there.
    """
    centers = groups.means(block)
    spreads = groups.average(block.own_costs(centers, groups.labels))
    own, other = np.empty((2, block.n))
    for first, piece in block.pieces(groups.k):
        rows = slice(first, first + piece.n)
        sums = (spreads + (1 - spreads) * piece.all_costs(centers)) * groups.masses
        own[rows], other[rows] = own_and_other(sums, groups, rows)
    if block.pull is not None:  # A row of zeros is at 1 from every row but itself.
        own -= np.minimum(groups.weighted(block.pull == 0), 1)
    return own, other


def by_pieces(block: Block, groups: Groups) -> Distances:
    """For any block: a few rows at a time stand in as its centres."""
    length = max(FEWEST_QUERIES, PIECE_ELEMENTS // max(block.n, block.d))
    own, other = np.empty((2, block.n))
    for first in range(0, block.n, length):
        rows = np.arange(first, min(first + length, block.n))
        distances = block.all_distances(block.take(rows).as_centers(np.dtype(np.float64)))
        distances[rows, rows - first] = 0
        sums = np.array([groups.average(column) for column in distances.T]) * groups.masses
        own[rows], other[rows] = own_and_other(sums, groups, rows)
    return own, other


def own_and_other(sums: Floats, groups: Groups, rows: Indices | slice) -> Distances:
    """From some rows' sums of distances to every cluster."""
    at_own = np.arange(len(sums)), groups.labels[rows]
    means = np.divide(sums, groups.masses, out=np.full_like(sums, np.inf), where=groups.masses > 0)
    means[at_own] = np.inf
    return sums[at_own], means.min(axis=1)


def shuffled_rows(n: int, weights: Floats | None, random: Random) -> Indices:
    """Those that have weight."""
    return random.permutation(np.arange(n) if weights is None else np.flatnonzero(weights))


def sampled_silhouette(
    take: Callable[[Indices], Block], groups: Groups, shuffled: Indices, size: int
) -> float:
    """The mean, from the first rows of each cluster in `shuffled`, in proportion to its size."""
    pool = Groups(groups.labels[shuffled], groups.k, None)
    shares = np.maximum(np.rint(pool.sizes * min(size / len(shuffled), 1)), FEWEST_SAMPLED)
    ranks = np.arange(len(shuffled)) - pool.starts[:-1].repeat(pool.sizes)
    rows = np.sort(shuffled[pool.order[ranks < shares.repeat(pool.sizes)]])
    block = take(rows)
    sample = Groups(groups.labels[rows], groups.k, block.weights)
    return float(np.average(sample.average(silhouettes(block, sample)), weights=groups.masses))
