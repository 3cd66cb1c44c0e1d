"""The interface of a metric, and all that can be derived from its costs.

A row's cost at a center is what it adds to the inertia at weight 1. Costs have the same bits on
every machine, so they may decide labels, draws and stops.

The file also has the types that a metric returns: `ClusterSums`, with `MemberSums` as the default
for centers that are not means, and `PairSums` for the silhouette.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels, Ranking, frozen
from kmeans_fast._core import Coordinates, DensePoints, rank_costs
from kmeans_fast._inputs.arrays import MAX_VALUE, MIN_SPREAD, center_type
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._native.groups import ClusterCounts, group_by_label
from kmeans_fast._rows.base import PIECE_ELEMENTS, Assigner, Resources, Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._rows.groups import Groups

MIN_QUERIES = 16  # A pass over all rows serves at least this many, to hide the cost of reading.


class ClusterSums(Protocol):
    """What Lloyd's algorithm needs. The compiled `Accumulator` provides it for means."""

    n_moved: int

    @property
    def inertia(self) -> float: ...

    @property
    def costs(self) -> Floats:
        """The inertia of each cluster."""

    @property
    def needs_recount(self) -> bool:
        """Whether merged changes have left so much rounding that all rows must be summed again."""

    def merge(self, other: Any) -> Any:
        """Return these sums with those of other rows, or with later changes. It may reuse these."""

    def empty_clusters(self) -> list[int]:
        """Return the clusters that have no row of positive effective weight."""

    def update(self, centers: Centers) -> Centers:
        """Return the centers that best suit the labels. An empty cluster keeps its own."""

    def largest_move(self, before: Centers, after: Centers) -> float: ...

    def grand_mean(self) -> Floats:
        """Return the weighted mean of all rows, in their own units."""


class PairSums(NamedTuple):
    """For each row: the weighted sum of its distances to the rows of its own cluster, the least
    mean distance to another cluster, and the distance from the row to itself within that sum."""

    own: Floats
    other: Floats
    itself: Array | int = 0


class BaseMetric(ABC):
    """A metric on columns that are divided by `scale`. `option` is what the user passed for it."""

    # Whether centers are means. Running sums then give them, and the default search applies.
    has_means: ClassVar[bool] = False
    # Whether the cost is the squared straight-line distance, for which one column can be solved.
    is_euclidean: ClassVar[bool] = False
    # Whether an update never raises the inertia. If it can, a run must watch for cycles.
    always_descends: ClassVar[bool] = True
    # These phrases are for messages.
    alike: ClassVar[str] = "are the same"
    weightless: ClassVar[str] = f"every sample_weight is zero or under {MIN_SPREAD:g}"

    def __init__(self, option: Any, scale: Floats | None) -> None:
        self.option, self.scale = option, scale
        self.coordinates = self.make_coordinates()

    def __str__(self) -> str:
        return f"metric={self.option!r}"

    def require_means(self, feature: str) -> None:
        """Refuse a feature that works only where centers follow from running sums."""
        if not self.has_means:
            raise ValueError(
                f"{self} does not work with {feature}; it needs a dense array in memory"
            )

    # Costs

    @abstractmethod
    def assigner(self, rows: Rows, k: int, repeated: bool) -> Assigner:
        """Return a way to find each row's closest center, for one pass or for many."""

    @abstractmethod
    def own_costs(self, rows: Rows, centers: Centers, labels: Labels) -> Floats:
        """Return each row's cost at the center that its label names."""

    @abstractmethod
    def all_costs(self, rows: Rows, centers: Centers) -> Floats:
        """Return the n x k costs of every row at every center."""

    def as_distances(self, costs: Floats) -> Floats:
        """Turn costs into the distances that users see, in place."""
        return costs

    def as_costs(self, distances: Floats) -> Floats:
        return distances

    def dense_points(self, rows: Rows) -> DensePoints | None:
        """Return the rows as the dense kernels read them, if those compute this metric's costs."""
        return None

    def checked[Result](
        self, rows: Rows, compute: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Return `compute(*arguments)`, which labels or measures all the rows, or raise
        `OutOfRange` if their values are not fit for that."""
        rows.check_range(self.coordinates)
        return compute(*arguments)

    def label(self, rows: Rows, centers: Centers) -> Labels:
        labels = np.empty(rows.n, np.int32)
        if rows.n:
            self.assigner(rows, len(centers), repeated=False).assign(centers, None, labels)
        return labels

    def label_few(self, centers: Centers, array: Array) -> int | Labels | None:
        """Label one query or a few in a single compiled call, or return None if that cannot be."""
        return None

    def measure(
        self, rows: Rows, centers: Centers, labels: Labels, costs: Floats | None = None
    ) -> tuple[Floats, float]:
        """Return each row's distance to its center, and the inertia. `costs` are used if known."""
        costs = self.own_costs(rows, centers, labels) if costs is None else costs.copy()
        inertia = float((costs if rows.weights is None else costs * rows.weights).sum())
        return self.as_distances(costs), inertia

    def inertia(self, rows: Rows, centers: Centers) -> float:
        return self.measure(rows, centers, self.label(rows, centers))[1]

    def all_distances(self, rows: Rows, centers: Centers) -> Floats:
        return self.as_distances(self.all_costs(rows, centers))

    def capped_costs(self, rows: Rows, centers: Centers, caps: Floats) -> Floats:
        """Return k x n costs: each row's at each center, or the row's cap if that is less."""
        return np.minimum(self.all_costs(rows, centers).T, caps, order="C")

    def nearest(self, rows: Rows, centers: Centers, count: int) -> Ranking:
        """Return each row's `count` closest centers, closest first, and their distances."""
        closest, costs = np.empty((rows.n, count), np.int32), np.empty((rows.n, count))
        for place, piece in rows.pieces(len(centers)):
            table = np.ascontiguousarray(self.checked(piece, self.all_costs, piece, centers))
            closest[place], costs[place] = rank_costs(table, count, False, rows.resources.n_threads)
        return closest, self.as_distances(costs)

    def pair_sums(self, rows: Rows, groups: Groups) -> PairSums:
        """Return the sums of distances between rows from which their silhouettes follow."""
        length = max(MIN_QUERIES, PIECE_ELEMENTS // max(rows.n, rows.d))
        own, other = np.empty((2, rows.n))
        for first in range(0, rows.n, length):
            some = np.arange(first, min(first + length, rows.n))
            queries = self.centers_on(rows.take(some), np.dtype(np.float64))
            distances = self.all_distances(rows, queries)
            distances[some, some - first] = 0
            sums = np.array([groups.average(column) for column in distances.T]) * groups.masses
            own[some], other[some] = own_and_other(sums, groups, some)
        return PairSums(own, other)

    def sum_of_squares(self, inertia: float, distances: Floats, groups: Groups) -> float:
        """Return the weighted sum of squared distances, as Calinski and Harabasz's index needs."""
        return float(groups.weighted(distances**2).sum())

    # The update of the centers

    def effective_weights(self, rows: Rows) -> Floats | None:
        """Return the weight with which each row counts towards its center; None if all are 1."""
        return rows.significant_weights

    def fixed_cost(self, rows: Rows) -> float:
        """Return the inertia of the rows that have weight but no effective weight."""
        return 0.0

    def accumulate(
        self,
        rows: Rows,
        centers: Centers,
        labels: Labels,
        before: Labels | None = None,
        afresh: bool = True,
        costs: Floats | None = None,
    ) -> ClusterSums:
        """Return what an update needs to know about each cluster.

        Unless `afresh`, it may hold only the changes since the labels `before`, and must be merged
        into the sums for those. `costs` are the rows' own, if they are known.
        """
        costs = self.own_costs(rows, centers, labels) if costs is None else costs
        return MemberSums(self, rows, centers, before, labels, costs)

    def recenter(self, sums: MemberSums, centers: Centers) -> Centers:
        """Return new centers for the clusters in `sums.wanted`. By default they are the means."""
        return sums.scaled_sums().update(centers)

    def merged_centers(self, kept: Array, gone: Array, shares: Floats) -> Array:
        """Return a center for each pair of clusters, given the second's share of the weight."""
        return kept

    def variance(self, sums: ClusterSums, centers: Centers) -> float | None:
        """Return the mean variance of the columns, if these sums of all rows can tell it."""
        return None

    # The projection from the units of the data to the coordinates in which costs are measured

    def make_coordinates(self) -> Coordinates:
        return Coordinates(self.scale, False)

    def points(self, array: Array) -> Floats:
        """Return rows or centers in the metric's coordinates, as a new float64 array."""
        return DensePoints(array, self.coordinates, 1).read()

    def unscaled(self, points: Floats) -> Floats:
        return points if self.scale is None else points * self.scale

    def centers_on(self, rows: Rows, dtype: np.dtype[Any] | None = None) -> Centers:
        """Return a center on each row."""
        return frozen(rows.as_centers(self.coordinates, dtype or center_type(rows.data.dtype)))

    def centers_at(self, array: Array, dtype: np.dtype[Any] | None = None) -> Centers:
        """Return a center at each of these places, which are in the units of the data."""
        return self.centers_on(DenseRows(array, None, Resources()), dtype)

    def can_be_centers(self, array: Array) -> bool:
        return True

    def bounding_box(self, least: Floats, greatest: Floats) -> tuple[Floats, Floats]:
        """Return a box that holds the points of all rows whose scaled values lie in this one."""
        return least, greatest

    def landmarks(self, centers: Floats) -> Floats:
        """Return the places that a picture of the centers' regions must show."""
        return centers

    def typical_length(self, get_sample: Callable[[], Rows]) -> float:
        """Return the factor by which a picture multiplies the centers, to show them among rows."""
        return 1.0

    def check_centers(self, centers: Array, name: str) -> None:
        if self.scale is not None:
            largest = np.abs([centers.min(axis=0), centers.max(axis=0)], dtype=np.float64).max(0)
            if (beyond := largest / MAX_VALUE > self.scale).any():
                raise ValueError(
                    f"column {beyond.argmax()} of {name} has a value beyond {MAX_VALUE:g} "
                    "once it is divided by the scale"
                )

    def check_spread(self, spread: float) -> None:
        """Refuse rows that differ so little that their costs would underflow."""
        if 0 < spread < MIN_SPREAD:
            raise ValueError(
                f"the rows of X differ by only {spread:g}; their spread must be 0 or at least "
                f"{MIN_SPREAD:g}. Multiply X by a large number"
            )


class MemberSums:
    """The `ClusterSums` of a metric that finds a center from all of its cluster's rows at once."""

    needs_recount = False

    def __init__(
        self,
        metric: BaseMetric,
        rows: Rows,
        centers: Centers,
        before: Labels | None,
        labels: Labels,
        costs: Floats,
    ) -> None:
        self.metric, self.rows, self.centers, self.labels = metric, rows, centers, labels
        self.weights = metric.effective_weights(rows)
        costs = costs if rows.weights is None else costs * rows.weights
        self.counts = ClusterCounts(len(centers), before, labels, self.weights, costs)
        self.costs, self.n_moved = self.counts.costs, self.counts.n_moved
        self.inertia = float(self.costs.sum())
        self.wanted = self.counts.sizes > 0  # These clusters need a new center.
        self.updated: Centers | None = None

    def merge(self, later: MemberSums) -> MemberSums:
        """The later sums are complete. A cluster whose rows have not changed keeps its center."""
        if later.centers is self.updated:
            later.wanted &= later.counts.changed
        return later

    def members(self) -> tuple[Indices, Indices]:
        """Return the rows of the wanted clusters in order, and where each cluster starts."""
        return group_by_label(self.labels, len(self.centers), self.weights, self.wanted)

    def scaled_sums(self) -> Accumulator:
        scaling = Coordinates(self.metric.scale, False)
        rows = self.rows.with_weights(None)  # A copy keeps these coordinates out of the cache.
        return rows.accumulate(scaling, self.weights, self.centers, None, self.labels, True)

    def empty_clusters(self) -> list[int]:
        return [int(cluster) for cluster in np.flatnonzero(self.counts.sizes == 0)]

    def update(self, centers: Centers) -> Centers:
        self.updated = frozen(self.metric.recenter(self, centers))
        return self.updated

    def largest_move(self, before: Centers, after: Centers) -> float:
        return self.metric.coordinates.largest_move(before, after)

    def grand_mean(self) -> Floats:
        return self.scaled_sums().grand_mean()


def own_and_other(sums: Floats, groups: Groups, some: Indices | slice) -> tuple[Floats, Floats]:
    """Reduce some rows' sums of distances to every cluster to the first two fields of PairSums."""
    at_own = np.arange(len(sums)), groups.labels[some]
    means = np.divide(sums, groups.masses, out=np.full_like(sums, np.inf), where=groups.masses > 0)
    means[at_own] = np.inf
    return sums[at_own], means.min(axis=1)
