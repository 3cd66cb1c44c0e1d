"""The last stage of the search, which checks the centers against all rows.

A small group of far rows may have no row in any sample, and so get no center, or drag one away from
its own group. Once all rows are labeled, greedy k-means++ proposes more centers. Each is taken if
it saves more than it costs to free a center by a merge.

The net also moves centers that are far from their means, since no Lloyd iterations need follow.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Random, frozen
from kmeans_fast._lloyd.empty_clusters import Farthest, farthest_rows
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.kmeans_plusplus import BATCHED_TRIALS, more_seeds
from kmeans_fast._search.merging import Merges, cheapest_merges
from kmeans_fast._search.plan import Checking
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources.sampling import Sample

MAX_ROUNDS = 8  # A round can move half of the centers, so this many can move nearly all.
MOVING_SHARE = 1 / 4  # A move must gain so much that this share of the centers would repay a pass.
MAX_UPDATE_GAIN = 0.03  # The centers move to their means if that saves this share of the inertia.


class Moves(NamedTuple):
    """Each of the merges frees one of the means, which goes to a row of `seeds`."""

    means: Centers
    weights: Floats
    merges: Merges | None = None
    seeds: Rows | None = None

    def make(self, problem: Problem) -> Centers:
        if self.merges is None or self.seeds is None:
            return self.means
        moved = self.merges.apply(self.means, self.weights, problem.metric)
        for place, piece in self.seeds.pieces(self.seeds.d):
            moved[self.merges.freed[place]] = problem.metric.centers_on(piece, moved.dtype)
        return frozen(moved)


class SafetyNet(NamedTuple):
    plan: Checking
    like: Rows  # This is empty, and shows only whether the rows are dense or sparse.
    random: Random

    def mend(self, problem: Problem, partition: Partition, missed: int) -> Partition:
        """Move centers for as long as that pays. No overlooked group has over `missed` rows."""
        for _ in range(MAX_ROUNDS):
            if partition.n_distinct or problem.clock.expired:
                break
            if (moves := self.find_moves(problem, partition, missed)) is None:
                break
            before = partition.inertia
            # The bounds and wide centers are large, so each is freed as soon as it is replaced.
            del partition
            centers, moves = [moves.make(problem)], None
            partition = problem.partition(centers.pop())
            if not partition.inertia < before:  # The gain was only a rounding error.
                break
        return partition

    def find_moves(self, problem: Problem, partition: Partition, missed: int) -> Moves | None:
        """Return moves that are worth another pass over the rows, or None."""
        sums, k = partition.sums, problem.k
        means, update_gain = sums.preview(partition.centers)
        weights, inertia = sums.weights, sums.inertia - update_gain
        if k > 1 and inertia > 0:
            worthwhile = self.plan.gain * inertia
            merges = cheapest_merges(means, weights, np.arange(k), problem.metric, self.like)
            floors = merges.losses + worthwhile / max(1, MOVING_SHARE * k)
            # A group cannot save more than it costs, which often spares the pass to find it.
            most = missed * float(weights.sum()) / problem.source.n * float(sums.max_row_cost)
            proposals = [self.on_worst_rows] if most > floors[0] else []
            if problem.source.whole is not None:
                proposals.append(partial(self.on_a_sample, margin=inertia / k))
            for propose in proposals:
                seeds, gain = propose(problem, partition, means, floors)
                if gain - merges.losses[: seeds.n].sum() > worthwhile:
                    return Moves(means, weights, merges.take(slice(seeds.n)), seeds)
        return Moves(means, weights) if update_gain > MAX_UPDATE_GAIN * sums.inertia else None

    def on_worst_rows(
        self, problem: Problem, partition: Partition, means: Centers, floors: Floats
    ) -> tuple[Rows, float]:
        """Propose centers for small groups. Their gains are sums over real rows, not estimates."""
        find = partial(farthest_rows, limit=self.plan.rows, centers=means, weighted=True)
        worst = partition.sweep(find, Farthest.merge)[0]
        if worst.costs.sum() <= floors[0]:
            return self.like, 0
        rows = problem.source.take(worst.rows)
        costs = worst.costs if rows.weights is None else worst.costs / rows.weights
        return self.seeds(problem, rows, costs, floors)

    def on_a_sample(
        self, problem: Problem, partition: Partition, means: Centers, floors: Floats, margin: float
    ) -> tuple[Rows, float]:
        """Propose centers for groups that are too large to be among the worst rows.

        A sample only estimates their gains. So these must exceed their floors by a `margin`, of
        which no row may bring more than half.
        """
        sums, metric = partition.sums, problem.metric
        if sums.costs.max() <= floors[0] + margin:
            return self.like, 0
        everything = Sample(problem.rows, None, metric.effective_weights(problem.rows), None)
        sample = everything.thinned(self.plan.rows, self.random)
        weights = sample.weights
        weights = np.full(sample.n, problem.rows.n / sample.n) if weights is None else weights
        rows, labels = sample.collect().with_weights(weights), partition.collect("labels")
        labels = labels if sample.numbers is None else labels[sample.numbers]
        with np.errstate(all="ignore"):
            costs = np.fmin(metric.own_costs(rows, means, labels), margin / 2 / weights)
        return self.seeds(problem, rows, costs, floors + margin)

    def seeds(
        self, problem: Problem, rows: Rows, costs: Floats, floors: Floats
    ) -> tuple[Rows, float]:
        """Return rows for new centers, which each gain more than their floor, and their gain."""
        chosen, gain = more_seeds(
            rows, problem.metric, costs, floors, BATCHED_TRIALS, True, self.random, problem.clock
        )
        return rows.take(np.array(chosen, np.intp)), gain
