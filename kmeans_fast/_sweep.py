"""Fits for many k, each started from its neighbour's solution.

The sweep runs downwards. Spare centres find every cluster, and merging the two that matter least
needs no pass over the rows and leaves Lloyd's algorithm little to do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kmeans_fast._block import Setting
from kmeans_fast._effort import Effort
from kmeans_fast._fit import Fit, finish, in_given_weights
from kmeans_fast._groups import Groups
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._model import KMeansModel
from kmeans_fast._partition import Partition
from kmeans_fast._relocation import relocate, suits_swaps
from kmeans_fast._restarts import keep_one
from kmeans_fast._source import Source
from kmeans_fast._starts import Problem, Start
from kmeans_fast._types import Centers, Floats, Indices, Random, frozen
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
    limited: Callable[[Source, int], Source] | None = None  # puts size limits on k clusters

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
                fit = self.run(
                    self.source, frozen(np.resize(fit.model._centers, (larger, self.source.d)))
                )
                inertias[larger] = fit.inertia
                yield fit

    @property
    def descends(self) -> bool:
        """Whether a further centre can only help."""
        return self.limited is None and self.keep == "best" and self.source.setting.space.descends

    def fit(self, k: int, above: Fit | None) -> Fit:
        source, clock = self.rows_for(k), self.plan.clock
        problem = Problem(source, k, clock)

        def run(number: int) -> Fit:
            if above is not None and number == 0:
                return self.run(source, self.improved(self.merged(above, k), problem))
            return self.run(source, self.start(problem, self.random))

        clock.prefix = f"k={k}, "
        return keep_one(source, run, self.n_init, self.keep, clock)

    def rows_for(self, k: int) -> Source:
        return self.source if self.limited is None or k == 1 else self.limited(self.source, k)

    def allows(self, k: int) -> bool:
        """Whether k clusters can meet the size limits."""
        try:
            return self.limited is None or bool(self.limited(self.source, k))
        except ValueError:
            return False

    def run(self, source: Source, start: Centers | Partition) -> Fit:
        return finish(lloyd(source, start, self.plan))

    def merged(self, fit: Fit, k: int) -> Centers:
        masses = self.groups(fit).masses
        return merge_centers(
            fit.model._centers[masses > 0], masses[masses > 0], k, self.source.setting
        )

    def improved(self, centers: Centers, problem: Problem) -> Centers | Partition:
        """Merging cannot rearrange the clusters. Where it is cheap, a search does."""
        block, effort, space = self.source.whole, self.effort, self.source.setting.space
        if block is None or effort is None or not space.has_means or problem.clock.expired:
            return centers
        if problem.k == 1 or not (effort.polish or suits_swaps(block, problem.k, effort)):
            return centers
        if block.d == 1 and space.squared:
            return self.start(problem, self.random)  # which solves one column exactly
        rows = block.take(slice(None) if block.pull is None else np.flatnonzero(block.pull))
        return relocate(problem, rows, [centers], effort, self.random)[0]

    def groups(self, fit: Fit) -> Groups:
        return Groups(np.asarray(fit.labels), fit.k, self.weights)

    def restore(self, outline: Outline) -> Fit:
        """The fit again, with its rows."""
        plan = Plan([], 0, self.plan.clock)
        source = self.rows_for(outline.model.k)
        fit = finish(lloyd(source, outline.model._centers, plan))
        fit.model, _, fit.history, fit.stop_reason, fit.agreement = outline
        return in_given_weights(fit, self.plan.weight_unit)


def merge_centers(centers: Centers, masses: Floats, k: int, setting: Setting) -> Centers:
    """Down to k, each time joining the pair that adds least to the inertia (Ward, 1963)."""
    space, centers, masses = setting.space, centers.copy(), masses.copy()
    alive = np.ones(len(centers), bool)
    partners, prices = np.empty(len(centers), np.intp), np.empty(len(centers))

    def find_partners(these: Indices) -> None:
        now = centers.copy()  # A block counts on its centres never changing.
        for first, piece in space.block(now[these], None, setting).pieces(len(now)):
            rows = these[first : first + piece.n]
            costs = piece.all_costs(now) / (1 / masses[rows, None] + 1 / masses)
            costs[:, ~alive] = costs[np.arange(piece.n), rows] = np.inf
            partners[rows], prices[rows] = costs.argmin(axis=1), costs.min(axis=1)

    find_partners(np.arange(len(centers)))
    for _ in range(len(centers) - k):
        cheapest = int(prices.argmin())
        gone, kept = sorted((cheapest, partners[cheapest]), key=masses.__getitem__)
        masses[kept] += masses[gone]
        if space.has_means:
            joint = centers[kept] + (centers[gone] - centers[kept]) * (masses[gone] / masses[kept])
            centers[kept] = joint if joint.any() or not space.unit else centers[kept]
        alive[gone], prices[gone] = False, np.inf
        changed = (partners == gone) | (partners == kept)
        changed[kept] = True
        find_partners(np.flatnonzero(alive & changed))
    return frozen(space.tidy(centers[alive], centers.dtype))
