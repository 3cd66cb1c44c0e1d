"""The cosine metric, or spherical k-means: the Euclidean metric on rows of length one.

The cost 1 - cos is half the squared distance between the normalized row and center. A row of zeros
has no direction, so it costs 1 at every center and moves none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats
from kmeans_fast._core import Coordinates
from kmeans_fast._metrics.base import ClusterSums, PairSums, own_and_other
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.groups import Groups


class Cosine(MeanMetric):
    cost_factor = 0.5
    alike = "have one direction"
    weightless = f"{MeanMetric.weightless}, or the row is all zeros"

    def make_coordinates(self) -> Coordinates:
        return Coordinates(self.scale, True)

    def effective_weights(self, rows: Rows) -> Floats | None:
        view = rows.view(self.coordinates)
        if view.effective_weights is None:
            weights, is_zero = rows.significant_weights, view.points.zero_rows()
            if is_zero.any():
                weights = np.where(is_zero, 0.0, 1.0 if weights is None else weights)
            view.effective_weights = (weights,)
        return view.effective_weights[0]

    def fixed_cost(self, rows: Rows) -> float:
        if (weights := self.effective_weights(rows)) is None:
            return 0.0
        is_idle = weights == 0
        return float(is_idle.sum() if rows.weights is None else rows.weights[is_idle].sum())

    def pair_sums(self, rows: Rows, groups: Groups) -> PairSums:
        """Cosine is linear in the normalized rows, so no pairs of rows need to be measured.

        If a cluster's normalized rows have the mean m, a normalized row x is on average 1 - x.m
        from them. That is s + (1 - s) c, where c is the row's cost at m, and s = 1 - |m| is the
        mean cost of the cluster's own rows there.
        """
        centers = self.means(rows.with_weights(groups.weights), groups)
        spreads = groups.average(self.own_costs(rows, centers, groups.labels))
        own, other = np.empty((2, rows.n))
        for place, piece in rows.pieces(groups.k):
            sums = (spreads + (1 - spreads) * self.all_costs(piece, centers)) * groups.masses
            own[place], other[place] = own_and_other(sums, groups, place)
        # That puts a row of zeros at distance 1 from itself too.
        weights = self.effective_weights(rows)
        return PairSums(own, other, 0 if weights is None else weights == 0)

    def variance(self, sums: ClusterSums, centers: Centers) -> float:
        mean = sums.grand_mean() / (1 if self.scale is None else self.scale)
        return max(0.0, 1 - float(np.square(mean).sum())) / len(mean)

    def centers_at(self, array: Array, dtype: np.dtype[Any] | None = None) -> Centers:
        self.check_centers(array, "init")
        return super().centers_at(array, dtype)

    def can_be_centers(self, array: Array) -> bool:
        return bool(array.any(axis=-1).all())

    def bounding_box(self, least: Floats, greatest: Floats) -> tuple[Floats, Floats]:
        return np.where(least < 0, -1.0, 0.0), np.where(greatest > 0, 1.0, 0.0)

    def landmarks(self, centers: Floats) -> Floats:
        return np.vstack([centers, -centers])

    def typical_length(self, get_sample: Callable[[], Rows]) -> float:
        rows = get_sample().dense() / (1.0 if self.scale is None else self.scale)
        return float(np.median(np.linalg.norm(rows.astype(np.float64), axis=1))) or 1.0

    def check_centers(self, centers: Array, name: str) -> None:
        if not self.can_be_centers(centers):
            row = centers.any(axis=1).argmin()
            raise ValueError(f"row {row} of {name} is all zeros, so it has no direction for cosine")
        super().check_centers(centers, name)

    def check_spread(self, spread: float) -> None:
        """Any spread will do, since rows are normalized before they are compared."""
