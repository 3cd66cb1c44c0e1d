"""The choice of a method for labelling dense rows. All give the same labels, at different speeds.

A filter computes every distance cheaply, in float32 or in int8, and leaves only the centers that
it cannot tell from the closest to the canonical distance. `cost_model` says which is cheapest. Some
things depend on the data: how many centers the float32 filter or leading components can skip, and
how many doubts the int8 filter leaves. Those are counted on a sample, and again as a run goes on.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Labels, Ranking
from kmeans_fast._core import L2, DensePoints
from kmeans_fast._native import runner
from kmeans_fast._native.filters import Filter, FloatFilter, GroupFilter, PairFilter
from kmeans_fast._native.queries import ByteQueries, Queried, forecast
from kmeans_fast._rows import cost_model as model
from kmeans_fast._rows.base import Assigner
from kmeans_fast._rows.center_order import order_in_groups

MAX_FILTER_CENTERS = 2**27  # The filters sort by keys of 32 bits, which hold a center's number.
MAX_FLOAT_FILTER_COLUMNS = 500_000  # The error bound does not hold for wider rows.
MAX_BYTE_FILTER_COLUMNS = 60_000  # The integer sums could overflow on wider rows.
MAX_SHORTLIST_CENTERS = 1 << 18  # In float32, each center takes 256 bytes in each thread.
# The default budget for caches and bounds is the size of X up to MAX_MATCHED_BYTES, but no less
# than this much for each element and for each row.
BYTES_PER_ELEMENT, BYTES_PER_ROW, MAX_MATCHED_BYTES = 1.5, 16, 1 << 30
CACHE_OVERHEAD = 19  # The int8 cache takes d bytes for a row, and this many for padding and header.
# A float32 copy speeds up float64 rows that are longer than a cache line. Making it costs about as
# much as it saves in a few full passes, so a run first shows that it lasts for that many.
CACHE_LINE, FLOAT_CACHE_PASSES = 64, 3
# A sample has MIN_PROBED_ROWS to MAX_PROBED_ROWS rows. It is drawn only if the pass itself has
# PROBE_RATIO times as many, and takes that many times as long as setting up a filter.
MIN_PROBED_ROWS, MAX_PROBED_ROWS, PROBE_RATIO = 4, 64, 100
# These numbers of leading components are tried in turn. The first suits images, and the others
# sentence embeddings. One is tried only if its basis costs at most this share of the work that it
# may save, and if the one before left less than this share of the centers.
COMPONENT_COUNTS, MAX_BASIS_SHARE, MAX_LEFT_SHARE = (32, 96, 256), 1 / 8, 0.9
MAX_CHOICE_USES = 12  # After this many steps, centers may have moved enough to suit another method.
MIN_BINARY_SEARCH_CENTERS = 256  # On one column, the float32 filter is faster for fewer centers.
MIN_SORTED_ROWS = 8  # With fewer rows for each center, the float32 filter skips no centers.


class BruteForce(NamedTuple):
    points: DensePoints

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.points.label(centers, labels)


class BinarySearch(NamedTuple):
    points: DensePoints

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.points.label_sorted(centers, labels)


class Choice(NamedTuple):
    """The method that suited a pass of some shape, and how many passes have used it."""

    shape: tuple[object, ...]
    rows: int  # This is the id of the rows that it was chosen on.
    kind: type
    n_components: int
    uses: int = 1


class Shape:
    """Some rows and a number of centers, with the costs that follow from their shape."""

    def __init__(self, points: DensePoints, k: int) -> None:
        self.points, self.k, self.speeds = points, k, model.SPEEDS[runner.table.NAME]
        self.n: int = len(points.data)
        self.d: int = points.data.shape[1]
        self.full_work: float = k * (self.d + 5.0)  # The float32 filter skips none of the centers.

    def setup_cost(self, share: float = 1) -> float:
        """Return a row's part in starting a pass, with this share of packing the centers."""
        return (model.FILTER_CALL + self.k * self.d * model.PACKED_VALUE * share) / self.n

    def float_cost(self, examined: float, work: float) -> float:
        """Return a row's cost in a float32 pass. The filter takes two vectors of rows at a time."""
        if not (1 < self.k < MAX_FILTER_CENTERS and self.d <= MAX_FLOAT_FILTER_COLUMNS):
            return inf
        padding = self.speeds.lanes * work * self.speeds.float_dot / self.n
        return self.speeds.float_pass(self.d, examined, work) + self.setup_cost() + padding

    def query_cost(self, setup_share: float = 1) -> float:
        """Return a row's cost in an int8 pass without bounds, apart from its doubts."""
        if self.points.coordinates.norm != L2 or self.d > MAX_BYTE_FILTER_COLUMNS:
            return inf
        return self.speeds.query_pass(self.k, self.d) + self.setup_cost(setup_share)

    def repays_a_probe(self, cost: float) -> bool:
        """Whether a pass in which a row has this cost is long enough to try a sample first."""
        return min(self.n / MIN_PROBED_ROWS, self.n * cost / model.FILTER_CALL) >= PROBE_RATIO

    def probe(self, centers: Centers, count: int = 1, n_components: int = 0) -> ByteQueries:
        """Return the int8 filter after a query on a sample, with the counts of its work."""
        points = self.points
        sample = points.data[:: max(PROBE_RATIO, self.n // MAX_PROBED_ROWS)]
        queries = ByteQueries(
            DensePoints(sample, points.coordinates, points.n_threads), n_components
        )
        queries.nearest(centers, count, False)
        return queries

    def probed_work(self, centers: Centers) -> float:
        """Return the float32 filter's multiply-adds for a row, given the centers it can skip."""
        if self.n < MIN_SORTED_ROWS * self.k:
            return self.full_work
        return FloatFilter(self.points, self.k, False).expected_work(centers)


class SinglePass(Shape):
    """An assigner that keeps no bounds, and takes the cheapest method for each call."""

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.method(centers, 1).assign(centers, None, labels)

    def nearest(self, centers: Centers, count: int, rooted: bool) -> Ranking:
        method = self.method(centers, count, is_ranking=True)
        ranker = self.points if isinstance(method, BruteForce) else method
        return ranker.nearest(centers, count, rooted)

    def method(
        self, centers: Centers, count: int, is_ranking: bool = False
    ) -> BruteForce | FloatFilter | ByteQueries:
        """Return the cheapest method. Mini-batch steps reuse a choice, since probes are serial."""
        points, record = self.points, forecast(self.points, centers)
        shape, last = (self.n, self.k, count, is_ranking, self.speeds), record.choice
        is_next_step = (
            record.calls == 1 and last and last.shape == shape and last.rows != id(points)
        )
        if is_next_step and last.uses < MAX_CHOICE_USES:
            kind, n_components = last.kind, last.n_components
            record.choice = last._replace(uses=last.uses + 1)
        else:
            kind, n_components = self.choose(centers, record, count, is_ranking)
            record.choice = last if is_ranking else Choice(shape, id(points), kind, n_components)
        if kind is BruteForce:
            return BruteForce(points)
        if kind is ByteQueries:
            return ByteQueries(points, n_components)
        return FloatFilter(points, self.k, False)

    def choose(
        self, centers: Centers, record: Queried, count: int, is_ranking: bool
    ) -> tuple[type, int]:
        """Return the class of the cheapest method, and the number of its leading components."""
        points, k, d = self.points, self.k, self.d
        doubts, n_components = record.doubts, 0
        by_float = self.float_cost(1, self.full_work)
        by_bytes = self.query_cost(record.setup_share())
        if is_ranking and (points.coordinates.norm != L2 or k > MAX_SHORTLIST_CENTERS):
            by_float = inf
        if by_bytes < by_float < inf and self.repays_a_probe(by_bytes):
            doubts = self.probe(centers, count).doubts
            if not is_ranking:
                by_float = self.float_cost(1, self.probed_work(centers))
            if count == 1 and self.speeds.doubts(doubts, d) < by_float:
                n_components, saving = self.best_components(centers, record)
                by_bytes -= saving
        by_bytes += self.speeds.doubts(doubts, d)
        ranking = self.speeds.doubts(count, d) - self.speeds.brute_ranking(k, count)
        if self.speeds.brute_pass(k, d) <= min(by_float, by_bytes) + is_ranking * ranking:
            return BruteForce, 0
        return ByteQueries if by_bytes < by_float else FloatFilter, n_components

    def best_components(self, centers: Centers, record: Queried) -> tuple[int, float]:
        """Return how many leading components to filter on, if any, and what a row then saves."""
        speeds, k, d = self.speeds, self.k, self.d
        plain = speeds.panels(k, d)
        best, least, expected = 0, plain, record.singles
        for count in COMPONENT_COUNTS:
            basis = speeds.finding_components(k, d, count) * record.setup_share(count) / self.n
            hope = speeds.by_heads(k, d, count, expected) + basis
            if basis > MAX_BASIS_SHARE * plain or hope >= least:
                break
            singles, expected = self.probe(centers, 1, count).singles, 0
            if (cost := speeds.by_heads(k, d, count, singles)) < least:
                best, least = count, cost
            if singles > MAX_LEFT_SHARE * k:
                break
        return best, plain - least


class Bounded(Shape):
    """An assigner that keeps bounds between passes, within a budget of bytes for each row.

    It changes between the float32 and int8 filters in either direction. Changing loses the bounds,
    so it waits until the present filter has cost that much more than the other would have. The
    wait then doubles, which limits the time that wrong guesses can waste.
    """

    def __init__(self, points: DensePoints, k: int, budget: int) -> None:
        super().__init__(points, k)
        speeds, d, cache = self.speeds, self.d, self.d + CACHE_OVERHEAD
        self.is_cached = budget >= cache + 8
        self.n_groups = (budget - self.is_cached * cache) // 4 - 1
        is_bulky = points.data.itemsize > 4 and points.data.itemsize * d > CACHE_LINE
        self.cache_after = FLOAT_CACHE_PASSES if is_bulky and budget >= 8 + 4 * d else inf
        self.by_groups = self.by_pairs = inf  # These are the usual costs of a pass, without doubts.
        if self.query_cost() < inf:
            self.by_groups = speeds.group_pass(k, d, model.USUAL_IN_GROUPS, self.is_cached)
            if budget >= cache + 12 + -(-k // 64) * 64:
                self.by_pairs = speeds.pair_pass(k, d, model.USUAL_IN_PANELS, model.USUAL_SINGLY)
        self.filter: Filter | None = None
        self.rival_cost, self.regret, self.patience = inf, 0.0, 0.0

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        if self.filter is None or self.regret > self.patience:
            self.choose(centers)
        assert self.filter is not None
        self.filter.assign(centers, before, labels)
        if self.rival_cost < inf:
            self.regret = max(0, self.regret + self.last_cost(self.filter) - self.rival_cost)

    def move_to(self, points: DensePoints | None) -> None:
        """Go on with another copy of the same rows. With None, keep the bounds but not the rows."""
        self.points = points or DensePoints(np.empty((0, self.d)), self.points.coordinates, 1)
        if self.filter:
            self.filter.move_to(self.points)

    def choose(self, centers: Centers) -> None:
        """Take the cheaper filter. The present one is judged by the work of its last pass."""
        usual, work, first = model.USUAL_EXAMINED, self.full_work, self.query_cost()
        by_bytes = min(self.by_groups, self.by_pairs) + first / model.USUAL_PASSES
        by_bytes = at_best = by_bytes + self.setup_cost()
        is_open = by_bytes < self.float_cost(1, work)
        if is_open and (self.filter or self.repays_a_probe(first)):
            work = self.probed_work(centers)
            doubts = self.speeds.doubts(self.probe(centers).doubts, self.d)
            by_bytes += doubts * (1 if self.filter else model.USUAL_DOUBTS)
        by_float = self.float_cost(usual, usual * work)
        if isinstance(self.filter, FloatFilter):
            by_float = self.last_cost(self.filter)
        elif self.filter:
            by_bytes = self.last_cost(self.filter)
        in_float = by_float <= by_bytes
        self.rival_cost = (at_best if is_open else inf) if in_float else by_float
        restart = 2 * (first if in_float else self.float_cost(1, work))
        restart += model.FILTER_CHANGE / self.n
        self.regret, self.patience = 0, max(2 * self.patience, restart)
        if self.filter is None or in_float != isinstance(self.filter, FloatFilter):
            self.filter = None  # This frees its memory before the next filter takes any.
            self.filter = self.make_filter(centers, in_float)

    def make_filter(self, centers: Centers, in_float: bool) -> Filter:
        points, k = self.points, self.k
        if in_float:
            return FloatFilter(points, k, True, self.cache_after)
        if self.by_pairs < self.by_groups:
            max_singles = self.speeds.panels(k, self.d) / self.speeds.single(self.d)
            return PairFilter(points, k, int(max_singles))
        order, panel = np.arange(k, dtype=np.int32), 2 * self.speeds.lanes
        if self.n_groups > 1 and k > panel:
            places = DensePoints(centers, points.coordinates, points.n_threads).read()
            order = order_in_groups(places, -(-k // (self.n_groups * panel)) * panel)
        return GroupFilter(points, order, self.n_groups, self.is_cached)

    def last_cost(self, filter: Filter) -> float:
        """Return what a row cost in the filter's last pass."""
        speeds, n, k, d = self.speeds, self.n, self.k, self.d
        if isinstance(filter, FloatFilter):
            # Most of what it rechecks is in float32 too, one pair at a time.
            work = (filter.filtered + 4 * filter.rechecked) * (d + 5) / n
            return self.float_cost(filter.examined / n, work)
        share = filter.filtered / (n * k)
        rest = speeds.doubts(filter.rechecked / n, d) + self.setup_cost()
        if isinstance(filter, PairFilter):
            singly = filter.singles / (n * k)
            return speeds.pair_pass(k, d, share - singly, singly) + rest
        return speeds.group_pass(k, d, share, self.is_cached) + rest


def seeding_suits_bytes(n: int, d: int, rounds: int, max_memory: int | None) -> bool:
    """Whether k-means++ has enough rounds to repay an int8 cache, and room for it."""
    has_room = max_memory is None or max_memory >= n * (d + CACHE_OVERHEAD)
    fits = has_room and d <= MAX_BYTE_FILTER_COLUMNS
    return bool(fits and runner.table.HAS_BYTE_DOT and d > 32 and rounds >= 6 and n >= 256)


def choose_assigner(points: DensePoints, k: int, max_memory: int | None) -> Assigner:
    """Return an assigner for these rows and k centers. A `max_memory` of None is the default."""
    n, d = points.data.shape
    if k == 1 or n * model.SPEEDS[runner.table.NAME].brute_pass(k, d) < model.FILTER_CALL:
        return BruteForce(points)
    if d == 1 and n >= k >= MIN_BINARY_SEARCH_CENTERS:
        return BinarySearch(points)
    if max_memory is None:
        least = int(n * (BYTES_PER_ELEMENT * d + BYTES_PER_ROW))
        max_memory = max(least, min(points.data.nbytes, MAX_MATCHED_BYTES))
    is_possible = k < MAX_FILTER_CENTERS and d <= MAX_FLOAT_FILTER_COLUMNS
    # With fewer rows than centers, following the centers' moves costs more than the bounds save.
    if is_possible and max_memory >= 8 * n and n >= k:
        return Bounded(points, k, max_memory // n)
    return SinglePass(points, k)
