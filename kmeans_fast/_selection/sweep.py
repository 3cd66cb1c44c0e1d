"""Fits for many k, each started from its neighbour's solution.

The sweep runs downwards. Spare centres find every cluster, and merging the two that matter least
needs no pass over the rows and leaves Lloyd's algorithm little to do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Random, frozen
from kmeans_fast._fit import Fit, finish, in_given_weights
from kmeans_fast._lloyd.loop import Plan, Run, lloyd
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.restarts import keep_one
from kmeans_fast._model import KMeansModel
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._rows.groups import Groups
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.problem import Problem, with_weight
from kmeans_fast._search.relocation import relocate, suits_swaps
from kmeans_fast._search.starts import Start
from kmeans_fast._sources.assignment import Constraint
from kmeans_fast._sources.source import Source
from kmeans_fast.stop import Record


class Outline(NamedTuple):
    """A fit without its rows, so that memory does not grow with the number of k."""

    model: KMeansModel
    inertia: float
    history: list[Record]
    stop_reason: str
    agreement: float

    @staticmethod
    def of(fit: Fit) -> Outline:
        return Outline(fit.model, fit.inertia, fit.history, fit.stop_reason, fit.agreement)


class Sweep(NamedTuple):
    source: Source
    weights: Floats | None  # of all its rows
    start: Start  # for the largest k, and for further runs
    plan: Plan
    random: Random
    effort: Effort | None = None  # of the search from each merged start, if there is to be one
    n_init: int = 1
    keep: str = "best"
    limits_for: Callable[[int], Constraint | None] | None = None  # It gives the size limits for k.

    def fits(self, ks: Sequence[int]) -> Iterator[Fit]:
        """For rising `ks`, from the last. A k comes again if a smaller one has beaten it.

        Those beyond the number of distinct rows are left out.
        """
        inertias: dict[int, float] = {}
        above: Fit | None = None
        for k in reversed(ks):
            if above is not None and k > (above._n_distinct or k):
                continue
            fit = above = self.fit(k, above)
            if fit._n_distinct is not None:
                continue
            inertias[k] = fit.inertia
            yield fit
            for smaller, larger in pairwise(sorted(inertias) if self.descends else ()):
                if inertias[larger] <= inertias[smaller]:
                    break
                # The repeated centres get no rows, so they move to the farthest ones.
                repeated = frozen(np.resize(fit.model._centers, (larger, self.source.d)))
                fit = finish(self.run(self.problem(larger), repeated))
                inertias[larger] = fit.inertia
                yield fit

    @property
    def descends(self) -> bool:
        """Whether a further centre can only help."""
        return (
            self.limits_for is None and self.keep == "best" and self.source.metric.always_descends
        )

    def fit(self, k: int, above: Fit | None) -> Fit:
        problem = self.problem(k)

        def run(number: int) -> Run:
            if above is not None and number == 0:
                return self.run(problem, self.improved(self.merged(above, k), problem))
            return self.run(problem, self.start(problem, self.random))

        problem.clock.prefix = f"k={k}, "
        return keep_one(run, finish, self.n_init, self.keep, problem.clock)

    def problem(self, k: int) -> Problem:
        limits = None if self.limits_for is None or k == 1 else self.limits_for(k)
        return Problem(self.source, k, self.plan.clock, limits)

    def allows(self, k: int) -> bool:
        """Whether k clusters can meet the size limits."""
        try:
            if self.limits_for is not None:
                self.limits_for(k)
        except ValueError:
            return False
        return True

    def run(self, problem: Problem, start: Centers | Partition) -> Run:
        return lloyd(problem.partition(start), self.plan)

    def merged(self, fit: Fit, k: int) -> Centers:
        masses = self.groups(fit).masses
        return merge_centers(fit.model._centers[masses > 0], masses[masses > 0], k, self.source)

    def improved(self, centers: Centers, problem: Problem) -> Centers | Partition:
        """Merging cannot rearrange the clusters, so a search follows where it is cheap."""
        rows, effort = self.source.whole, self.effort
        if rows is None or effort is None or not problem.is_searchable or problem.clock.expired:
            return centers
        if problem.k == 1 or not (effort.polish or suits_swaps(problem, rows, effort)):
            return centers
        if problem.is_one_dimensional:
            return self.start(problem, self.random)  # This solves one column exactly.
        return relocate(problem, with_weight(rows, problem.metric), [centers], effort, self.random)[
            0
        ]

    def groups(self, fit: Fit) -> Groups:
        return Groups(np.asarray(fit.labels), fit.k, self.weights)

    def restore(self, outline: Outline) -> Fit:
        """The fit again, with its rows."""
        plan = Plan([], 0, self.plan.clock)
        fit = finish(lloyd(self.problem(outline.model.k).partition(outline.model._centers), plan))
        fit.model, _, fit.history, fit.stop_reason, fit.agreement = outline
        return in_given_weights(fit, self.source.weight_unit)


def merge_centers(centers: Centers, masses: Floats, k: int, source: Source) -> Centers:
    """Down to k, each time joining the pair that adds least to the inertia (Ward, 1963)."""
    metric, centers, masses = source.metric, centers.copy(), masses.copy()
    alive = np.ones(len(centers), bool)
    partners, prices = np.empty(len(centers), np.intp), np.empty(len(centers))

    def find_partners(these: Indices) -> None:
        now = centers.copy()  # The kernels count on centers never changing.
        for place, piece in DenseRows(now[these], None, source.resources).pieces(len(now)):
            rows = these[place]
            costs = metric.all_costs(piece, now) / (1 / masses[rows, None] + 1 / masses)
            costs[:, ~alive] = costs[np.arange(piece.n), rows] = np.inf
            partners[rows], prices[rows] = costs.argmin(axis=1), costs.min(axis=1)

    find_partners(np.arange(len(centers)))
    for _ in range(len(centers) - k):
        cheapest = int(prices.argmin())
        gone, kept = sorted((cheapest, partners[cheapest]), key=masses.__getitem__)
        masses[kept] += masses[gone]
        centers[kept] = metric.merged_center(
            centers[kept], centers[gone], masses[gone] / masses[kept]
        )
        alive[gone], prices[gone] = False, np.inf
        changed = (partners == gone) | (partners == kept)
        changed[kept] = True
        find_partners(np.flatnonzero(alive & changed))
    return metric.centers_at(centers[alive], centers.dtype)
