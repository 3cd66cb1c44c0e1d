"""What a start is given, and the small tools that the stages of the search share."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers, frozen
from kmeans_fast._inputs.arrays import center_type
from kmeans_fast._lloyd.loop import Plan, lloyd
from kmeans_fast._lloyd.min_cost_flow import Limits
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import SmallGain
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._native.groups import count_labels
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.plan import Descent
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.source import Source


class Problem(NamedTuple):
    """The rows, the number of clusters to find in them, the clock, and any size limits.

    The values may not have been validated yet. Any stage that reads all the rows, other than to
    label them, must call `source.validate()` first.
    """

    source: Source
    k: int
    clock: Clock
    limits: Limits | None = None

    @property
    def metric(self) -> BaseMetric:
        return self.source.metric

    @property
    def rows(self) -> Rows:
        """All the rows. Only a problem whose rows are in memory may be asked for them."""
        assert self.source.whole is not None
        return self.source.whole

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
        return self.source.d == 1 and self.metric.is_euclidean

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

    def until(self, descent: Descent) -> Plan:
        """Return the plan of some iterations within the search."""
        return Plan([SmallGain(descent.gain)], descent.max_iter, self.clock)

    def matched(self, centers: Centers) -> Centers:
        """Renumber the centers, so that larger clusters get the size limits that allow more."""
        if (limits := self.limits) is None or not (np.ptp(limits.least) or np.ptp(limits.most)):
            return centers
        sizes = count_labels(self.metric.label(self.rows, centers), self.k)
        if limits.admit(sizes):
            return centers
        order = np.empty(self.k, np.intp)
        order[(limits.least + limits.most).argsort(kind="stable")] = sizes.argsort(kind="stable")
        return frozen(centers[order])

    def descend(self, start: Centers, plan: Plan) -> Partition:
        """Run Lloyd iterations until the plan ends them. Size limits go where they fit."""
        return lloyd(self.partition(self.matched(start)), plan).partition


def with_weight(rows: Rows, metric: BaseMetric) -> Rows:
    """Return the rows whose effective weight is positive."""
    weights = metric.effective_weights(rows)
    return rows if weights is None else rows.take(np.flatnonzero(weights))
