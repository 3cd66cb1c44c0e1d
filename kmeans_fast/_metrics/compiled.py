"""The metrics whose costs come from the compiled kernels."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Labels, Ranking
from kmeans_fast._core import DensePoints
from kmeans_fast._metrics.base import BaseMetric, PairSums, own_and_other
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._native.silhouette import Pairs
from kmeans_fast._rows.assigners import SinglePass
from kmeans_fast._rows.base import Assigner, Rows
from kmeans_fast._rows.groups import Groups

# Measuring each pair of rows only once halves the silhouette's work. But it keeps n x k sums, and
# wastes vector lanes on small clusters, so it has these limits.
MAX_SYMMETRIC_SUMS, MIN_SYMMETRIC_CLUSTER_ROWS = 1 << 22, 64


class CompiledMetric(BaseMetric):
    """A subclass tells the kernels what to compute by the `Coordinates` that it makes."""

    rooted: ClassVar[bool] = False  # Whether a distance is the square root of a cost.

    def assigner(self, rows: Rows, k: int, repeated: bool) -> Assigner:
        return rows.assigner(self.coordinates, k, repeated)

    def own_costs(self, rows: Rows, centers: Centers, labels: Labels) -> Floats:
        points = rows.view(self.coordinates).points
        costs: Floats = points.own_costs(centers, labels, None, False)[0]
        return costs

    def all_costs(self, rows: Rows, centers: Centers) -> Floats:
        costs: Floats = rows.view(self.coordinates).points.all_costs(centers, False)
        return costs

    def as_distances(self, costs: Floats) -> Floats:
        return np.sqrt(costs, out=costs) if self.rooted else costs

    def as_costs(self, distances: Floats) -> Floats:
        return distances**2 if self.rooted else distances

    def dense_points(self, rows: Rows) -> DensePoints | None:
        return rows.dense_points(self.coordinates)

    def checked[Result](
        self, rows: Rows, compute: Callable[..., Result], *arguments: Any
    ) -> Result:
        """The kernels notice odd values on their way, which saves a pass over ordinary rows."""
        result = compute(*arguments)
        if rows.view(self.coordinates).points.may_be_out_of_range:
            rows.check_range(self.coordinates)
        return result

    def label_few(self, centers: Centers, array: Array) -> int | Labels | None:
        return self.coordinates.label_few(centers, array)

    def measure(
        self, rows: Rows, centers: Centers, labels: Labels, costs: Floats | None = None
    ) -> tuple[Floats, float]:
        points = rows.view(self.coordinates).points
        distances, inertia = points.own_costs(centers, labels, rows.weights, self.rooted)
        return distances, inertia

    def all_distances(self, rows: Rows, centers: Centers) -> Floats:
        distances: Floats = rows.view(self.coordinates).points.all_costs(centers, self.rooted)
        return distances

    def capped_costs(self, rows: Rows, centers: Centers, caps: Floats) -> Floats:
        return rows.capped_costs(self.coordinates, centers, caps)

    def nearest(self, rows: Rows, centers: Centers, count: int) -> Ranking:
        if not rows.n or (points := self.dense_points(rows)) is None:
            return super().nearest(rows, centers, count)
        return SinglePass(points, len(centers)).nearest(centers, count, self.rooted)

    def pair_sums(self, rows: Rows, groups: Groups) -> PairSums:
        if (points := self.dense_points(rows)) is None:
            return super().pair_sums(rows, groups)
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


class MeanMetric(CompiledMetric):
    """A metric whose cost is a squared straight-line distance between points, times a factor."""

    has_means = True
    cost_factor: ClassVar[float] = 1

    def accumulate(
        self,
        rows: Rows,
        centers: Centers,
        labels: Labels,
        before: Labels | None = None,
        afresh: bool = True,
        costs: Floats | None = None,
    ) -> Accumulator:
        weights = self.effective_weights(rows)
        return rows.accumulate(self.coordinates, weights, centers, before, labels, afresh)

    def means(self, rows: Rows, groups: Groups) -> Centers:
        """Return each cluster's center, in float64 whatever the type of the rows."""
        anywhere = np.ones((groups.k, rows.d))
        return self.accumulate(rows, anywhere, groups.labels).update(anywhere)

    def merged_centers(self, kept: Array, gone: Array, shares: Floats) -> Array:
        merged: Array = kept + (gone - kept) * shares
        return merged if self.can_be_centers(merged) else kept

    def sum_of_squares(self, inertia: float, distances: Floats, groups: Groups) -> float:
        return inertia
