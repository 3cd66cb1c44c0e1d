"""scikit-learn's stop rule: the centres' summed squared moves, against the variance of X."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np

from kmeans_fast._block import Block, Setting, Tally
from kmeans_fast._fit import Fit
from kmeans_fast._machine import thread_count
from kmeans_fast._metrics import Space
from kmeans_fast._model import KMeansModel
from kmeans_fast._partition import merge
from kmeans_fast._source import open_source
from kmeans_fast._types import Centers, frozen
from kmeans_fast.stop import Rule, Step

if TYPE_CHECKING:
    from kmeans_fast._lloyd import Run


def squared_moves(space: Space, before: Centers, after: Centers) -> float:
    return float(np.square(space.points(after) - space.points(before)).sum())


def mean_variance(rows: Any, model: KMeansModel, n_threads: int | None) -> float:
    """Of the columns, where distances are measured. As in scikit-learn, weights play no part."""
    space = model._space if model._space.has_means else Space("euclidean", model.scale)
    origin = frozen(model._centers[:1].astype(np.float64))

    def as_one_cluster(block: Block) -> Tally:
        return block.tally(origin, None, np.zeros(block.n, np.int32), True)

    setting = Setting(space, thread_count(n_threads))
    source = open_source(rows, None, setting, model.columns, once=True)
    return variance_in(source.map_reduce(as_one_cluster, merge), origin, space)


def variance_in(tally: Tally, centers: Centers, space: Space) -> float:
    """The scatter within the clusters plus that between them, for each row and column."""
    if space.unit:
        mean = tally.grand_mean() / (1 if space.scale is None else space.scale)
        return max(0.0, 1 - float(np.square(mean).sum())) / len(mean)
    weights, cost = tally.weights, tally.inertia
    means = space.points(deepcopy(tally).update(centers))  # An update changes the tally.
    within = cost - (weights * np.square(means - space.points(centers)).sum(axis=1)).sum()
    means -= np.average(means, axis=0, weights=weights)
    between = (weights * np.square(means).sum(axis=1)).sum()
    return max(0.0, float(within + between)) / float(weights.sum() * centers.shape[1])


class Tolerance(Rule):
    reason = "shift"

    def __init__(self, tol: float, rows: Any, weighted: bool, n_threads: int | None) -> None:
        self.tol, self.rows, self.weighted, self.n_threads = tol, rows, weighted, n_threads
        self.limit: float | None = None if tol else 0.0
        self.before: Centers = np.empty(0)
        self.after = self.before
        # For each step that moved no row, the centres before it, by its record's values.
        self.endings: dict[tuple[float, ...], Centers] = {}

    def observe(self, step: Step) -> None:
        self.before, self.after = self.after, step.centers
        if step.iteration and not step.n_moved:
            self.endings[step.iteration, step.inertia, step.shift, 0] = self.before

    def fires(self, run: Run) -> bool:
        source = run.partition.source
        space = source.setting.space
        if self.limit is None and space.has_means and not self.weighted:
            # The run's own sums spare a pass over the rows.
            self.limit = self.tol * variance_in(run.partition.tally, self.after, space)
        after = KMeansModel._of(self.after, space, source.columns)
        return self.is_met(self.before, after, run.step.shift)

    def is_met(self, before: Centers, after: KMeansModel, largest_move: float) -> bool:
        space = after._space
        if self.limit is None:
            self.limit = self.tol * mean_variance(self.rows, after, self.n_threads)
        if space.has_means and largest_move**2 > self.limit:
            return False
        return squared_moves(space, before, after.centers) <= self.limit

    def ended(self, fit: Fit) -> bool:
        """Whether the fit's last step met it, even if that step also moved no row."""
        last = fit.history[-1]
        if (before := self.endings.get(tuple(last))) is None:
            return fit.stop_reason == self.reason
        return self.is_met(before, fit.model, last.shift)
