"""What a start is given, and the small tools that the stages of the search share."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers
from kmeans_fast._inputs.arrays import center_type
from kmeans_fast._lloyd.loop import Plan, lloyd
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.assignment import Constraint
from kmeans_fast._sources.source import Source

WIDE_CENTER_VALUES = 50_000  # Centers count as many and wide if k * d is more than this.


class Problem(NamedTuple):
    """The rows, the number of clusters to find in them, the clock, and any size limits.

    The values may not have been validated yet. Any stage that reads all the rows, other than to
    label them, must call `source.validate()` first.
    """

    source: Source
    k: int
    clock: Clock
    limits: Constraint | None = None

    @property
    def metric(self) -> BaseMetric:
        return self.source.metric

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the centers."""
        return center_type(self.source.dtype)

    @property
    def is_searchable(self) -> bool:
        """Whether the search applies. Its arithmetic holds only where centers are means."""
        return self.metric.has_means

    @property
    def is_one_dimensional(self) -> bool:
        """Whether the optimum can be found exactly, by cutting sorted values into runs."""
        rows = self.source.whole
        return (
            self.source.d == 1
            and self.metric.is_euclidean
            and rows is not None
            and self.is_dense(rows)
        )

    @property
    def is_wide(self) -> bool:
        """Whether centers are so many and wide that reassignment is cheaper than breathing."""
        return self.k * self.source.d > WIDE_CENTER_VALUES

    def is_dense(self, rows: Rows) -> bool:
        """Whether the stages that run on dense kernels can take these rows."""
        return self.metric.dense_points(rows) is not None

    def partition(self, start: Centers | Partition) -> Partition:
        """Return the partition of all rows from which a run with this start begins."""
        if isinstance(start, Partition):
            return start
        pending = [start]
        del start  # Wide centers are large, and must be freed as soon as a repair replaces them.
        return Partition(self.source, self.limits).assign(pending.pop())

    def on(self, rows: Rows) -> Problem:
        """Return the same problem on a sample, without size limits."""
        return Problem(ArraySource(rows, self.metric), self.k, self.clock)

    def descend(self, start: Centers, plan: Plan) -> Partition:
        """Run Lloyd iterations from these centers until the plan ends them."""
        return lloyd(self.partition(start), plan).partition


def with_weight(rows: Rows, metric: BaseMetric) -> Rows:
    """Return the rows whose effective weight is positive."""
    weights = metric.effective_weights(rows)
    return rows if weights is None else rows.take(np.flatnonzero(weights))
