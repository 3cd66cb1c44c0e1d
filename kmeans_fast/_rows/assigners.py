"""Which method labels dense rows. All give the same labels, so this is a matter of speed alone."""

import numpy as np

from kmeans_fast._base.types import Centers, Indices, Labels
from kmeans_fast._core import L2, DensePoints
from kmeans_fast._native import runner
from kmeans_fast._native.filters import ByteFilter, FloatFilter
from kmeans_fast._rows.base import Assigner

MIN_FILTER_WORK = 16_000  # n k d; below it, setting up a screen costs more than it saves
SCREEN_ROWS = 6  # and so it does for fewer rows, however many the centres
MAX_SCREENED = 2**27  # centres; sort keys have 32 bits
WIDEST_FLOAT_SCREEN = 500_000  # columns; beyond, its error bound fails
WIDEST_BYTE_SCREEN = 60_000  # and here its sums could overflow
BYTES_AN_ELEMENT, BYTES_A_ROW = 1.5, 16  # the default budget for caches and bounds
BOUNDED_ROWS = 4  # for each centre; with fewer, keeping bounds costs more than a scan
RECHECK_COST = 40  # a canonical distance, in what bytes save on one pair
# Centres. With fewer, most are listed anyway; and each takes a thread 128 bytes of scores.
MIN_SHORTLISTED, MAX_SHORTLISTED = 16, 1 << 18
SPILLING_TILE = 1000  # columns, from which a tile leaves the nearer caches
GOLDEN_RATIO = 1.618034  # its multiples spread evenly
PROBED_ROWS, PROBE_SHARE = 64, 200  # bytes are tried on so many rows, of so many times more


class BruteForce:
    def __init__(self, rows: DensePoints) -> None:
        self.rows = rows

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.rows.label(centers, labels)


class Screened:
    """Starts with the screen that suits the shape, and changes course by how the passes go."""

    def __init__(self, rows: DensePoints, k: int, budget: int) -> None:
        self.rows, self.k = rows, k
        self.n, self.d = rows.data.shape
        self.budget = budget if self.n >= BOUNDED_ROWS * k else 0
        self.screen: FloatFilter | ByteFilter | None = None

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        screen = self.screen = self.screen or self.first_screen(centers)
        screen.assign(centers, before, labels)
        if isinstance(screen, ByteFilter) and is_blunt(screen, self.n, self.k):
            del screen
            self.screen = None  # Free its memory first.
            self.screen = self.float_screen()

    def first_screen(self, centers: Centers) -> FloatFilter | ByteFilter:
        if self.rows.coordinates.norm != L2 or not suits_bytes(self.d, self.k, self.budget > 0):
            return self.float_screen()
        if self.n >= PROBE_SHARE * PROBED_ROWS:
            sample = self.rows.data[:: self.n // PROBED_ROWS]
            rows = DensePoints(sample, self.rows.coordinates, self.rows.n_threads)
            probe = ByteFilter(rows, np.arange(self.k, dtype=np.int32), 0, False)
            probe.assign(centers, None, np.empty(len(sample), np.int32))
            if is_blunt(probe, len(sample), self.k):
                return self.float_screen()
        return self.byte_screen(centers)

    def float_screen(self) -> FloatFilter:
        return FloatFilter(self.rows, self.k, self.budget >= 8 * self.n)

    def byte_screen(self, centers: Centers) -> ByteFilter:
        spare, cache = self.budget // self.n, self.d + 3 + 20
        cached = spare >= cache + 8
        n_groups = max(0, (spare - cached * cache) // 4 - 1)
        panel = 2 * runner.table.VECTOR_LANES
        order = np.arange(self.k)
        if n_groups > 1 and self.k > panel:
            points = DensePoints(centers, self.rows.coordinates, self.rows.n_threads).read()
            group = -(-self.k // (n_groups * panel)) * panel
            order = scrambled(neighbours_together(points, order, group), group)
        return ByteFilter(self.rows, order.astype(np.int32), n_groups, cached)


def is_blunt(screen: ByteFilter, n: int, k: int) -> bool:
    """Whether its last pass left so much to re-check that float32 would be quicker."""
    return screen.rechecked > n * max(1.2, k / RECHECK_COST)


def has_byte_screen(d: int) -> bool:
    return bool(runner.table.HAS_BYTE_DOT) and d <= WIDEST_BYTE_SCREEN


def suits_bytes(d: int, k: int, repeated: bool) -> bool:
    """Rounding a row costs as much as meeting many centres, but later passes do it no more."""
    least = 30_000 if d < 96 else 16_000 if d < 256 else 0 if repeated or d >= 512 else 4_000
    return has_byte_screen(d) and d >= 32 and k * d >= (least if repeated else 2 * least)


def seeding_suits_bytes(n: int, d: int, rounds: int, trials: int, max_memory: int | None) -> bool:
    fits = trials <= 2 * runner.table.VECTOR_LANES and (
        max_memory is None or max_memory >= n * (d + 23)
    )
    return fits and has_byte_screen(d) and d > 32 and rounds >= 6 and n >= 256


def neighbours_together(points: Centers, order: Indices, group: int) -> Indices:
    """Halve the points again and again, by two-means, into runs of `group`."""
    if len(order) <= group:
        return order
    members, cut = points[order], -(-len(order) // (2 * group)) * group
    members -= members.mean(axis=0)
    axis = members[np.abs(members).sum(axis=1).argmax()]
    for _ in range(3):
        ranks = np.einsum("ij,j->i", members, axis / (np.abs(axis).max() or 1)).argsort()
        axis = members[ranks[cut:]].sum(axis=0)
    halves = np.split(order[ranks], [cut])
    return np.concatenate([neighbours_together(points, half, group) for half in halves])


def scrambled(order: Indices, group: int) -> Indices:
    """The same groups, and the short one last. A row that met ever closer centres, as it would in
    the order of space, would have to re-check the best of each."""
    whole = len(order) // group
    places = np.argsort(np.arange(whole) * GOLDEN_RATIO % 1)
    return np.append(order[: whole * group].reshape(whole, group)[places], order[whole * group :])


def repays_a_screen(n: int, d: int, k: int) -> bool:
    possible = 1 < k < MAX_SCREENED and d <= WIDEST_FLOAT_SCREEN
    return possible and n >= SCREEN_ROWS and n * k * (d + 8) >= MIN_FILTER_WORK


def choose_ranker(rows: DensePoints, k: int, count: int) -> DensePoints | FloatFilter:
    """What finds each row's `count` nearest centres."""
    n, d = rows.data.shape
    fewest = max(MIN_SHORTLISTED, count * (2 if d < SPILLING_TILE else 6))
    suits = fewest <= k <= MAX_SHORTLISTED and repays_a_screen(n // 8, d, k)
    if rows.coordinates.norm != L2 or not suits:
        return rows
    return FloatFilter(rows, k, False)


def choose_assigner(rows: DensePoints, k: int, max_memory: int | None) -> Assigner:
    n, d = rows.data.shape
    if not repays_a_screen(n, d, k):
        return BruteForce(rows)
    default = int(n * (BYTES_AN_ELEMENT * d + BYTES_A_ROW))
    return Screened(rows, k, default if max_memory is None else max_memory)
