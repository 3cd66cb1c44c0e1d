"""The last stage of the search: a second look, in case the sample missed costly rows.

A small group of far rows may have no row in the sample, and so get no center. Labeling all rows
reveals that, because some then cost far more than any row of the sample did. In that case a larger
sample is drawn, which favors costly rows, and the centers are relocated on it.
"""

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Random
from kmeans_fast._lloyd.loop import Plan, lloyd
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.breathing import breathe
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.relocation import relocate, should_relocate
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.sampling import PieceCosts, draw_as_planned

MISSED_RATIO = 4  # A row was missed if it costs this many times as much as any in the sample.
MAX_LOOKS = 3
CHANCE_GAIN = 6  # By chance, a search on m rows gains a share of less than this times k / m.


def second_look(
    problem: Problem,
    sample: Rows,
    sample_centers: Centers,
    partition: Partition,
    effort: Effort,
    random: Random,
) -> Partition:
    """Return `partition`, or a better partition of all rows if the sample missed costly ones.

    `sample_centers` are the centers as they were fitted to the sample, before the mini-batch
    passes. If the sample is all rows, but nothing was relocated on it, the seeds can still have
    missed far rows, since they came from only a part of it. The centers then breathe on all rows.
    """
    n, k = problem.source.n, problem.k
    searched = sample if should_relocate(problem, sample, effort) else None
    breathes = sample.n >= n and searched is None and problem.is_dense(sample)
    for _ in range(MAX_LOOKS):
        has_seen_all = sample.n >= n and not breathes
        if has_seen_all or k == 1 or partition.n_distinct or problem.clock.expired:
            break
        if not has_missed_rows(problem, partition, searched, sample_centers):
            break
        before, centers = partition.inertia, partition.centers
        if breathes:
            partition.without_bounds()
            sample_centers = breathe(problem, sample, centers, effort, random)
        else:
            sample = searched = draw_costly_rows(partition, 2 * sample.n, random)
            sample_centers = relocate(problem, sample, [centers], effort, random)[0]
            if not is_real_gain(problem.on(sample), centers, sample_centers, effort):
                break
            partition.without_bounds()  # This frees their memory before new bounds are made.
        partition = problem.partition(sample_centers)
        if breathes and partition.inertia >= before * (1 - effort.min_gain / k):
            break
    return partition


def is_real_gain(on_sample: Problem, old: Centers, new: Centers, effort: Effort) -> bool:
    """Whether the new centers beat a few plain iterations from the old ones, and chance too.

    Any search gains a little on its own sample. Far rows are worth more than that.
    """
    descent = lloyd(on_sample.partition(old), Plan([], 6, on_sample.clock)).history
    to_beat = max(
        descent[-1].inertia * (1 - effort.min_gain / on_sample.k),
        descent[0].inertia * (1 - CHANCE_GAIN * on_sample.k / on_sample.source.n),
    )
    return on_sample.partition(new).inertia < to_beat


def has_missed_rows(
    problem: Problem, partition: Partition, searched: Rows | None, sample_centers: Centers
) -> bool:
    """Whether some rows cost far more than the average row and than any row in `searched`.

    `searched` is the sample on which centers were relocated, if there was one. A center that the
    mini-batch passes drew far from all of `sample_centers` counts as such a row, since missed rows
    must have drawn it there.
    """
    sums, metric = partition.sums, problem.metric
    highest = sums.max_row_cost
    if partition.centers is not sample_centers:
        centers = DenseRows(partition.centers, None, problem.source.resources)
        labels = metric.label(centers, sample_centers)
        highest = max(highest, metric.own_costs(centers, sample_centers, labels).max())
    if highest <= MISSED_RATIO**2 * partition.inertia / sums.weights.sum():
        return False
    seen = problem.on(searched).partition(sample_centers).sums.max_row_cost if searched else 0
    return bool(highest > MISSED_RATIO * seen)


def draw_costly_rows(partition: Partition, size: int, random: Random) -> Rows:
    """Draw a sample of about `size` rows that favors the costly ones.

    The median cluster's cost is also spread over the rows of each cluster, as a surcharge. That
    brings in enough rows of a small cluster that its center does not seem to be useless.
    """
    costs, share = partition.sums.costs, size / partition.source.n
    typical = np.median(costs[costs > 0]) if (costs > 0).any() else 1.0
    surcharges = typical / partition.sums.weights

    def plan(block: Assignment, generator: np.random.Generator) -> tuple[float, PieceCosts]:
        def piece_costs(place: slice, piece: Rows) -> Floats:
            labels = block.labels[place]
            own_costs = block.metric.own_costs(piece, block.centers, labels)
            return np.asarray(own_costs + surcharges[labels])

        return share, piece_costs

    return draw_as_planned(partition.source, partition.sweep, plan, random)
