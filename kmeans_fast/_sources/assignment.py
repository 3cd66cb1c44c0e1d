"""The labels of one block of rows, kept together with the centers that they belong to."""

from typing import NamedTuple, Protocol

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Labels
from kmeans_fast._metrics.base import BaseMetric, ClusterSums
from kmeans_fast._rows.base import Assigner, Rows


class Constraint(Protocol):
    """Something that takes rows away from their closest centers, as size limits do."""

    def assigner(self, rows: Rows, metric: BaseMetric) -> Assigner: ...


class Snapshot(NamedTuple):
    """What a stream keeps of an assignment between passes, while its rows are elsewhere."""

    centers: Centers | None = None
    labels: Labels | None = None
    previous: Labels | None = None
    distances: Floats | None = None


class Assignment:
    """Only `update` changes the centers, and it relabels the rows, so labels cannot go stale.

    `previous` holds the labels before the last update. The assigner holds the bounds and caches.
    """

    centers: Centers
    labels: Labels

    def __init__(self, rows: Rows, metric: BaseMetric) -> None:
        self.rows, self.metric = rows, metric
        self.assigner: Assigner | None = None
        self.restore(Snapshot())

    def snapshot(self) -> Snapshot:
        return Snapshot(self.centers, self.labels, self.previous, self.distances)

    def restore(self, snapshot: Snapshot) -> Assignment:
        self.centers, self.labels, self.previous, self.distances = snapshot  # type: ignore[assignment]
        self.costs: Floats | None = None
        return self

    def update(
        self,
        centers: Centers,
        constraint: Constraint | None = None,
        *,
        amend: bool = False,
        repeated: bool = True,
    ) -> Assignment:
        """Label the rows, or raise `OutOfRange`.

        With `amend`, these centers replace those of the last update, and `previous` stays as it is.
        Without `repeated`, no more updates will follow, so no bounds are kept.
        """
        rows, metric = self.rows, self.metric
        if self.assigner is None:
            self.assigner = (
                constraint.assigner(rows, metric)
                if constraint
                else metric.assigner(rows, len(centers), repeated)
            )
        known: Labels | None = self.labels
        spare = known
        if not amend:
            self.previous, spare = known, self.previous
        self.centers, self.labels = centers, np.empty(rows.n, np.int32) if spare is None else spare
        if rows.n:
            self.costs = metric.checked(rows, self.assigner.assign, centers, known, self.labels)
        return self

    def accumulate(self, afresh: bool) -> ClusterSums:
        """Return the clusters' sums; unless `afresh`, only their changes in the last update."""
        return self.metric.accumulate(
            self.rows, self.centers, self.labels, self.previous, afresh, self.costs
        )

    def forget_bounds(self) -> None:
        self.assigner = self.previous = None

    def measure(self) -> float:
        """Find the `distances`, and return the inertia. No update may follow."""
        self.forget_bounds()  # Their memory makes room for the distances.
        self.distances, inertia = np.empty(0), 0.0
        if self.rows.n:
            self.distances, inertia = self.metric.measure(
                self.rows, self.centers, self.labels, self.costs
            )
        return inertia
