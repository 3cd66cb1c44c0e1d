"""The silhouette (Rousseeuw, 1987): how much closer a row is to its cluster than to the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kmeans_fast._block import PIECE_ELEMENTS, Block
from kmeans_fast._core import DensePoints
from kmeans_fast._groups import Groups
from kmeans_fast._native.silhouette import Pairs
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
    """Return each row's silhouette, which is 0 for a row that is alone in its cluster.

    Distances to a row count with its weight in `groups`. In a sample that may exceed its weight in
    `block`, since it also stands for rows that were not drawn.
    """
    space = block.setting.space
    if space.unit:
        own, other = by_means(block, groups)
    elif space.name in ("euclidean", "manhattan") and isinstance(block.data, np.ndarray):
        own, other = by_kernel(block, groups)
    else:
        own, other = by_pieces(block, groups)
    # A row is not its own companion, but its copies are.
    companions = groups.masses[groups.labels] - weight_less_copies(block, groups)
    own = np.divide(own, companions, out=other.copy(), where=companions > 0)
    larger = np.maximum(own, other)
    values: Floats = np.divide(other - own, larger, out=np.zeros(block.n), where=larger > 0)
    return values


def weight_less_copies(block: Block, groups: Groups) -> Floats | int:
    """Return the part of each row's weight that does not stand for further copies of it."""
    if block.weights is None or groups.weights is None:
        return 1
    return (groups.weights - block.weights) + np.minimum(block.weights, 1)


def by_kernel(block: Block, groups: Groups) -> Distances:
    if block.n >= 2**31:
        raise ValueError(f"{block.n} rows have too many pairs to measure: set sample_size")
    order, weights = groups.order, groups.weighted(np.ones(block.n))
    points = DensePoints(block.data, block.setting.space.coordinates, block.setting.n_threads)
    pairs = Pairs(points, order.astype(np.int32), weights[order])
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
    centers = groups.means(block.setting.space.block(block.data, groups.weights, block.setting))
    spreads = groups.average(block.own_costs(centers, groups.labels))
    own, other = np.empty((2, block.n))
    for first, piece in block.pieces(groups.k):
        rows = slice(first, first + piece.n)
        sums = (spreads + (1 - spreads) * piece.all_costs(centers)) * groups.masses
        own[rows], other[rows] = own_and_other(sums, groups, rows)
    if block.pull is not None:  # A row of zeros is at 1 from every row but itself.
        own -= (block.pull == 0) * weight_less_copies(block, groups)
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


def sampled_silhouette(
    take: Callable[[Indices], Block], groups: Groups, shuffle: Shuffle, size: int
) -> float:
    """Estimate the mean silhouette from each cluster's first rows in the shuffle."""
    pool = Groups(groups.labels[shuffle.rows], groups.k, None)
    quotas = cluster_quotas(pool.sizes, groups, size)
    ranks = np.arange(len(shuffle.rows)) - pool.starts[:-1].repeat(pool.sizes)
    rows = np.sort(shuffle.rows[pool.order[ranks < quotas.repeat(pool.sizes)]])
    block, labels = take(rows), groups.labels[rows]
    weights = block.weights
    if weights is not None and shuffle.priorities is not None:
        # Sums are unbiased if a row weighs at least the first priority that its cluster left out.
        floors, is_cut = np.zeros(groups.k), quotas < pool.sizes
        floors[is_cut] = shuffle.priorities[pool.order[(pool.starts[:-1] + quotas)[is_cut]]]
        weights = np.maximum(weights, floors[labels])
    sample = Groups(labels, groups.k, weights)
    return float(np.average(sample.average(silhouettes(block, sample)), weights=groups.masses))


def cluster_quotas(sizes: Indices, groups: Groups, size: int) -> Indices:
    """Return how many rows to draw from each cluster, for a sample of about `size`."""
    if size >= sizes.sum():
        return sizes
    quotas = sizes * (size / sizes.sum())
    if groups.weights is not None:
        # A heavy cluster counts for much in the mean, but a light one may be its nearest.
        quotas = (quotas + size * (groups.masses / groups.masses.sum())) / 2
    return np.array(np.maximum(np.rint(quotas), FEWEST_SAMPLED), np.intp)
