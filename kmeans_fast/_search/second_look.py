"""The last stage of the search: a second look, if the sample missed costly rows."""

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Random
from kmeans_fast._lloyd.loop import Plan, lloyd
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.relocation import breathe_on, relocate, relocates
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.sampling import PieceCosts, draw_as_planned

SURPRISE = 4  # a row that costs this many times the sample's costliest was missed
SECOND_LOOKS = 3
OVERFIT = 6  # the share that a search may gain by chance on m rows is under this times k / m


def second_look(
    problem: Problem,
    sample: Rows,
    planned: Centers,
    partition: Partition,
    effort: Effort,
    random: Random,
) -> Partition:
    """`planned` are the centres that the sample called for."""
    source, k = problem.source, problem.k
    searched = sample if relocates(problem, sample, effort) else None
    if sample.n >= source.n and searched is None and k > 1 and problem.is_dense(sample):
        return serve_far_rows(problem, sample, planned, partition, effort, random)
    for _ in range(SECOND_LOOKS):
        if sample.n >= source.n or k == 1 or partition.n_distinct or problem.clock.expired:
            break
        if not is_surprising(problem, partition, searched, planned):
            break
        sample = searched = draw_by_need(partition, 2 * sample.n, random)
        centers, on_sample = partition.centers, problem.on(sample)
        planned = relocate(problem, sample, [centers], effort, random)[0]
        # Any search gains a little on its own sample. Far rows are worth more than that.
        descent = lloyd(on_sample.partition(centers), Plan([], 6, problem.clock)).history
        enough = max(
            descent[-1].inertia * (1 - effort.notable / k),
            descent[0].inertia * (1 - OVERFIT * k / sample.n),
        )
        if on_sample.partition(planned).inertia >= enough:
            break
        partition.without_bounds()
        partition = problem.partition(planned)
    return partition


def serve_far_rows(
    problem: Problem,
    rows: Rows,
    planned: Centers,
    partition: Partition,
    effort: Effort,
    random: Random,
) -> Partition:
    """Where the sample has all rows but the seeds came from only some."""
    for _ in range(SECOND_LOOKS):
        if partition.n_distinct or problem.clock.expired:
            break
        if not is_surprising(problem, partition, None, planned):
            break
        before = partition.inertia
        planned = breathe_on(problem, rows, partition.without_bounds().centers, effort, random)
        partition = problem.partition(planned)
        if partition.inertia >= before * (1 - effort.notable / problem.k):
            break
    return partition


def is_surprising(
    problem: Problem, partition: Partition, searched: Rows | None, planned: Centers
) -> bool:
    """Whether rows lie far beyond those searched, or have drawn a center far from its plan."""
    sums, metric = partition.sums, problem.metric
    highest = sums.max_row_cost
    if partition.centers is not planned:
        settled = DenseRows(partition.centers, None, problem.source.resources)
        highest = max(
            highest, metric.own_costs(settled, planned, metric.label(settled, planned)).max()
        )
    if highest <= SURPRISE**2 * partition.inertia / sums.weights.sum():
        return False
    seen = problem.on(searched).partition(planned).sums.max_row_cost if searched else 0
    return bool(highest > SURPRISE * seen)


def draw_by_need(partition: Partition, size: int, random: Random) -> Rows:
    """Draw costly rows, and enough of every cluster that a small one does not seem to be idle."""
    costs, share = partition.sums.costs, size / partition.source.n
    surcharges = (
        np.median(costs[costs > 0]) if (costs > 0).any() else 1.0
    ) / partition.sums.weights

    def plan(block: Assignment, generator: np.random.Generator) -> tuple[float, PieceCosts]:
        def piece_costs(place: slice, piece: Rows) -> Floats:
            labels = block.labels[place]
            return np.asarray(
                block.metric.own_costs(piece, block.centers, labels) + surcharges[labels]
            )

        return share, piece_costs

    return draw_as_planned(partition.source, partition.sweep, plan, random)
