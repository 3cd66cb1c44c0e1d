"""Fit many k, starting each from the solution for the next larger one.

The sweep runs from the largest k down. With centers to spare, the first fit finds every cluster.
Merging the two centers that matter least then needs no pass over the rows, and leaves Lloyd's
algorithm little to do.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Random, frozen
from kmeans_fast._fit import Fit, finish, in_given_weights, keep_one
from kmeans_fast._lloyd.loop import Plan, Run, lloyd
from kmeans_fast._lloyd.min_cost_flow import Limits
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._model import KMeansModel
from kmeans_fast._rows.groups import Groups
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.merging import ward_merge
from kmeans_fast._search.pipeline import rearranged
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.starts import Start
from kmeans_fast._sources.source import Source
from kmeans_fast.stop import Record


class SavedFit(NamedTuple):
    """A fit without its labels and distances, so that memory does not grow with each k."""

    model: KMeansModel
    inertia: float
    history: list[Record]
    stop_reason: str
    agreement: float


class Sweep(NamedTuple):
    """The settings that all k share, with the methods that fit them."""

    source: Source
    weights: Floats | None  # These are the source's weights, held in memory.
    start: Start  # This starts the largest k, and every run of a k but the first.
    plan: Plan
    random: Random
    effort: Effort | None = None  # If given, a search of this effort follows each merge.
    n_init: int = 1
    keep: str = "best"
    limits_for: Callable[[int], Limits | None] | None = None  # It gives the size limits for k.

    def fits(self, ks: Sequence[int]) -> Iterator[Fit]:
        """Yield a fit for each of the rising `ks`, starting from the last.

        If a smaller k reaches a lower inertia than a larger one, the larger is fitted again from
        it, and yielded again. Any k beyond the number of distinct rows is left out.
        """
        # Only with these settings can one more center never raise the inertia.
        falls = self.source.metric.always_descends and self.keep == "best" and not self.limits_for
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
            for smaller, larger in pairwise(sorted(inertias) if falls else ()):
                if inertias[larger] <= inertias[smaller]:
                    break
                # The repeated centers get no rows, so they move to the farthest ones.
                repeated = frozen(np.resize(fit.model._centers, (larger, self.source.d)))
                fit = finish(self.run(self.problem(larger), repeated))
                inertias[larger] = fit.inertia
                yield fit

    def fit(self, k: int, above: Fit | None) -> Fit:
        """Fit k clusters. The first run starts from `above`, the fit of a larger k, if any."""
        problem = self.problem(k)

        def run(number: int) -> Run:
            if above is not None and number == 0:
                return self.run(problem, self.merged_start(above, problem))
            return self.run(problem, self.start(problem, self.random))

        problem.clock.prefix = f"k={k}, "
        return keep_one(run, self.n_init, self.keep, problem.clock)

    def problem(self, k: int) -> Problem:
        limits = None if self.limits_for is None or k == 1 else self.limits_for(k)
        return Problem(self.source, k, self.plan.clock, limits)

    def allows(self, k: int) -> bool:
        """Return whether k clusters can meet the size limits."""
        try:
            if self.limits_for is not None:
                self.limits_for(k)
        except ValueError:
            return False
        return True

    def run(self, problem: Problem, start: Centers | Partition) -> Run:
        return lloyd(problem.partition(start), self.plan)

    def merged_start(self, above: Fit, problem: Problem) -> Centers | Partition:
        """Merge the centers of a larger k into a start for this problem.

        Merging cannot rearrange the clusters, so a search follows where it is cheap.
        """
        masses = self.groups(above).masses
        used = masses > 0
        centers, metric, resources = (
            above.model._centers[used],
            problem.metric,
            self.source.resources,
        )
        centers = ward_merge(centers, masses[used], problem.k, metric, resources)[0]
        can_search = self.source.whole and problem.is_searchable and not problem.clock.expired
        if self.effort is None or not can_search:
            return centers
        return rearranged(problem, centers, self.effort, self.random)

    def groups(self, fit: Fit) -> Groups:
        return Groups(np.asarray(fit.labels), fit.k, self.weights)

    def restore(self, saved: SavedFit) -> Fit:
        """Label the rows again, to make a whole fit from a saved one."""
        plan = Plan([], 0, self.plan.clock)
        fit = finish(lloyd(self.problem(saved.model.k).partition(saved.model._centers), plan))
        fit.model, _, fit.history, fit.stop_reason, fit.agreement = saved
        return in_given_weights(fit, self.source.weight_unit)
