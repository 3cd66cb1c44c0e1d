"""The choice of a method for labelling dense rows. All give the same labels, at different speeds.

A filter computes every distance cheaply, in float32 or in int8, and leaves only the centers that
it cannot tell from the closest to the exact distance. The limits here were found by timing.
"""

from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Indices, Labels
from kmeans_fast._core import L2, DensePoints
from kmeans_fast._native import runner
from kmeans_fast._native.filters import ByteFilter, FloatFilter
from kmeans_fast._rows.base import Assigner

# Below this n x k x d, or this many rows, setting up a filter costs more than it saves.
MIN_FILTER_WORK, MIN_FILTER_ROWS = 16_000, 6
MAX_FILTER_CENTERS = 2**27  # The filters sort by keys of 32 bits, which hold a center's number.
MAX_FLOAT_FILTER_COLUMNS = 500_000  # The error bound does not hold for wider rows.
MAX_BYTE_FILTER_COLUMNS = 60_000  # The integer sums could overflow on wider rows.
BYTES_PER_ELEMENT, BYTES_PER_ROW = 1.5, 16  # These make the default budget for caches and bounds.
CACHE_OVERHEAD = 23  # The int8 cache takes d bytes for a row, and this many for padding and header.
MIN_BOUNDED_ROWS = 4  # With fewer rows for each center, keeping bounds costs more than a scan.
RECHECK_COST = 40  # One exact distance takes as long as int8 saves over float32 on so many pairs.
# Of fewer centers than the first, a shortlist of the nearest would hold most. The second limits
# memory, since each center takes 128 bytes in each thread.
MIN_SHORTLIST_CENTERS, MAX_SHORTLIST_CENTERS = 16, 1 << 18
SPILLING_COLUMNS = 1000  # A tile of rows this wide no longer fits the nearer caches.
GOLDEN_RATIO = 1.618034  # The fractions of its multiples are spread evenly.
# The int8 filter is first tried on this many rows, if there are this many times as many in all.
PROBED_ROWS, PROBE_RATIO = 64, 200


class BruteForce(NamedTuple):
    points: DensePoints

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.points.label(centers, labels)


class Filtered:
    """It starts with the filter that suits the shape, and gives up int8 if that proves loose."""

    def __init__(self, points: DensePoints, k: int, budget: int) -> None:
        self.points, self.k = points, k
        self.n, self.d = points.data.shape
        self.budget = budget if self.n >= MIN_BOUNDED_ROWS * k else 0
        self.filter: FloatFilter | ByteFilter | None = None

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.filter = self.filter or self.first_filter(centers)
        self.filter.assign(centers, before, labels)
        if isinstance(self.filter, ByteFilter) and is_loose(self.filter, self.n, self.k):
            self.filter = None  # This frees its memory before the next filter takes any.
            self.filter = self.float_filter()

    def first_filter(self, centers: Centers) -> FloatFilter | ByteFilter:
        points = self.points
        if points.coordinates.norm != L2 or not suits_bytes(self.d, self.k, self.budget > 0):
            return self.float_filter()
        if self.n >= PROBE_RATIO * PROBED_ROWS:
            sample = points.data[:: self.n // PROBED_ROWS]
            probed = DensePoints(sample, points.coordinates, points.n_threads)
            probe = ByteFilter(probed, np.arange(self.k, dtype=np.int32), 0, False)
            probe.assign(centers, None, np.empty(len(sample), np.int32))
            if is_loose(probe, len(sample), self.k):
                return self.float_filter()
        return self.byte_filter(centers)

    def float_filter(self) -> FloatFilter:
        """Its bounds take 8 bytes a row."""
        return FloatFilter(self.points, self.k, self.budget >= 8 * self.n)

    def byte_filter(self, centers: Centers) -> ByteFilter:
        """The budget goes first to the cache of rounded rows, and then to 4-byte group bounds."""
        spare, cache = self.budget // self.n, self.d + CACHE_OVERHEAD
        is_cached = spare >= cache + 8
        n_groups = max(0, (spare - is_cached * cache) // 4 - 1)
        order, panel = np.arange(self.k), 2 * runner.table.VECTOR_LANES
        if n_groups > 1 and self.k > panel:
            places = DensePoints(centers, self.points.coordinates, self.points.n_threads).read()
            group_size = -(-self.k // (n_groups * panel)) * panel
            order = scrambled(neighbors_together(places, order, group_size), group_size)
        return ByteFilter(self.points, order.astype(np.int32), n_groups, is_cached)


def is_loose(filter: ByteFilter, n: int, k: int) -> bool:
    """Whether its last pass left so many exact distances to do that float32 would be quicker."""
    return filter.rechecked > n * max(1.2, k / RECHECK_COST)


def has_byte_filter(d: int) -> bool:
    return bool(runner.table.HAS_BYTE_DOT) and d <= MAX_BYTE_FILTER_COLUMNS


def suits_bytes(d: int, k: int, repeated: bool) -> bool:
    """Rounding a row to int8 costs as much as many distances, but only the first pass does it."""
    least = 30_000 if d < 96 else 16_000 if d < 256 else 0 if repeated or d >= 512 else 4_000
    return has_byte_filter(d) and d >= 32 and k * d >= (least if repeated else 2 * least)


def seeding_suits_bytes(n: int, d: int, rounds: int, trials: int, max_memory: int | None) -> bool:
    """Whether k-means++ has enough rounds to repay an int8 cache, and room for it."""
    has_room = max_memory is None or max_memory >= n * (d + CACHE_OVERHEAD)
    fits = has_room and trials <= 2 * runner.table.VECTOR_LANES
    return fits and has_byte_filter(d) and d > 32 and rounds >= 6 and n >= 256


def neighbors_together(points: Centers, order: Indices, group_size: int) -> Indices:
    """Reorder the points so that each run of `group_size` lies close together.

    They are halved again and again, each time by a few steps of 2-means.
    """
    if len(order) <= group_size:
        return order
    members, cut = points[order], -(-len(order) // (2 * group_size)) * group_size
    members -= members.mean(axis=0)
    axis = members[np.abs(members).sum(axis=1).argmax()]
    for _ in range(3):
        ranks = np.einsum("ij,j->i", members, axis / (np.abs(axis).max() or 1)).argsort()
        axis = members[ranks[cut:]].sum(axis=0)
    halves = np.split(order[ranks], [cut])
    return np.concatenate([neighbors_together(points, half, group_size) for half in halves])


def scrambled(order: Indices, group_size: int) -> Indices:
    """Return the same groups in a scattered order, with the short one last.

    In the order of space, a row would meet ever closer groups, and have to recheck each.
    """
    whole = len(order) // group_size
    groups, rest = order[: whole * group_size], order[whole * group_size :]
    places = np.argsort(np.arange(whole) * GOLDEN_RATIO % 1)
    return np.append(groups.reshape(whole, group_size)[places], rest)


def repays_a_filter(n: int, d: int, k: int) -> bool:
    is_possible = 1 < k < MAX_FILTER_CENTERS and d <= MAX_FLOAT_FILTER_COLUMNS
    return is_possible and n >= MIN_FILTER_ROWS and n * k * (d + 8) >= MIN_FILTER_WORK


def choose_ranker(points: DensePoints, k: int, count: int) -> DensePoints | FloatFilter:
    """Return the quicker way to find each row's `count` nearest centers."""
    n, d = points.data.shape
    fewest = max(MIN_SHORTLIST_CENTERS, count * (2 if d < SPILLING_COLUMNS else 6))
    suits = fewest <= k <= MAX_SHORTLIST_CENTERS and repays_a_filter(n // 8, d, k)
    return FloatFilter(points, k, False) if suits and points.coordinates.norm == L2 else points


def choose_assigner(points: DensePoints, k: int, max_memory: int | None) -> Assigner:
    n, d = points.data.shape
    if not repays_a_filter(n, d, k):
        return BruteForce(points)
    default = int(n * (BYTES_PER_ELEMENT * d + BYTES_PER_ROW))
    return Filtered(points, k, default if max_memory is None else max_memory)
