"""The Manhattan metric, or k-medians: costs sum absolute differences, and centers are medians."""

from kmeans_fast._base.types import Centers
from kmeans_fast._core import L1, Coordinates
from kmeans_fast._metrics.base import MemberSums
from kmeans_fast._metrics.compiled import CompiledMetric
from kmeans_fast._native.groups import medians


class Manhattan(CompiledMetric):
    def make_coordinates(self) -> Coordinates:
        return Coordinates(self.scale, False, L1)

    def recenter(self, sums: MemberSums, centers: Centers) -> Centers:
        points = sums.rows.view(self.coordinates).points
        return medians(points, centers, sums.weights, *sums.members())
