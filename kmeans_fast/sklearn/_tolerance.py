"""scikit-learn's stop rule, which compares the centers' squared moves with the variance of X."""

from typing import Any, cast

import numpy as np

from kmeans_fast._base.types import Centers, frozen
from kmeans_fast._fit import Fit
from kmeans_fast._lloyd.loop import Run
from kmeans_fast._lloyd.partition import merge
from kmeans_fast._metrics import make_metric
from kmeans_fast._metrics.base import BaseMetric, ClusterSums
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import thread_count
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._sources import open_source
from kmeans_fast.stop import Rule, RunState, Step


def squared_moves(metric: BaseMetric, before: Centers, after: Centers) -> float:
    return float(np.square(metric.points(after) - metric.points(before)).sum())


def mean_variance(rows: Any, model: KMeansModel, n_threads: int | None) -> float:
    """Return the columns' mean variance as the metric sees them, unweighted as in scikit-learn."""
    metric = model._metric if model._metric.has_means else make_metric("euclidean", model.scale)
    origin = frozen(model._centers[:1].astype(np.float64))

    def as_one_cluster(block: Rows) -> ClusterSums:
        return metric.accumulate(block, origin, np.zeros(block.n, np.int32))

    source = open_source(
        rows, None, metric, Resources(thread_count(n_threads)), model.columns, once=True
    )
    return metric.variance(source.map_reduce(as_one_cluster, merge), origin) or 0.0


class Tolerance(Rule):
    """It fires once the squared moves sum to at most `limit`: `tol` times the mean variance."""

    reason = "shift"

    def __init__(self, tol: float, rows: Any, weighted: bool, n_threads: int | None) -> None:
        self.tol, self.rows, self.weighted, self.n_threads = tol, rows, weighted, n_threads
        self.limit: float | None = None if tol else 0.0
        self.before: Centers = np.empty(0)
        self.after = self.before
        # A step that moves no row ends its run before this rule is asked. The centers before each
        # such step are kept under the values of its record, so that `ended` can find them.
        self.endings: dict[tuple[float, ...], Centers] = {}

    def observe(self, step: Step) -> None:
        self.before, self.after = self.after, step.centers
        if step.iteration and not step.n_moved:
            self.endings[step.iteration, step.inertia, step.shift, 0] = self.before

    def fires(self, run: RunState) -> bool:
        partition = cast(Run, run).partition
        source = partition.source
        if self.limit is None and not self.weighted:
            # Where the run's own sums tell the variance, they save a pass over the rows.
            variance = source.metric.variance(partition.sums, self.after)
            self.limit = None if variance is None else self.tol * variance
        after = KMeansModel._of(self.after, source.metric, source.columns)
        return self.is_met(self.before, after, run.step.shift)

    def is_met(self, before: Centers, after: KMeansModel, largest_move: float) -> bool:
        if self.limit is None:
            self.limit = self.tol * mean_variance(self.rows, after, self.n_threads)
        if largest_move**2 > self.limit:
            return False
        return squared_moves(after._metric, before, after._centers) <= self.limit

    def ended(self, fit: Fit) -> bool:
        """Return whether the fit's last step met the rule, even if that step also moved no row."""
        last = fit.history[-1]
        if (before := self.endings.get(tuple(last))) is None:
            return fit.stop_reason == self.reason
        return self.is_met(before, fit.model, last.shift)
