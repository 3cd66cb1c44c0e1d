"""What a pass learns about the clusters, and how it is kept where centers are not means."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Labels, frozen
from kmeans_fast._core import Coordinates
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._native.groups import ClusterCounts, group_by_label
from kmeans_fast._rows.base import Rows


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


class MemberMetric(Protocol):
    scale: Floats | None
    coordinates: Coordinates

    def effective_weights(self, rows: Rows) -> Floats | None: ...
    def recenter(self, sums: MemberSums, centers: Centers) -> Centers: ...


class MemberSums:
    """The `ClusterSums` of a metric that finds a center from all of its cluster's rows at once."""

    needs_recount = False

    def __init__(
        self,
        metric: MemberMetric,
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
