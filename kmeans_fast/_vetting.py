"""The last stage of the search: a second look, if the sample missed costly rows."""

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._effort import Effort
from kmeans_fast._input import is_sparse
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._partition import Partition
from kmeans_fast._relocation import breathe_on, relocate, relocates
from kmeans_fast._sampling import draw_by_cost
from kmeans_fast._source import ArraySource
from kmeans_fast._starts import Problem
from kmeans_fast._types import Centers, Random

SURPRISE = 4  # a row that costs this many times the sample's costliest was missed
SECOND_LOOKS = 3
OVERFIT = 6  # the share that a search may gain by chance on m rows is under this times k / m


def vet(
    problem: Problem,
    sample: Block,
    planned: Centers,
    partition: Partition,
    effort: Effort,
    random: Random,
) -> Partition:
    """`planned` are the centres that the sample called for."""
    source, k = problem.source, problem.k
    searched = sample if relocates(problem, sample, effort) else None
    if sample.n >= source.n and searched is None and k > 1 and not is_sparse(sample.data):
        return serve_far_rows(problem, sample, planned, partition, effort, random)
    for _ in range(SECOND_LOOKS):
        if sample.n >= source.n or k == 1 or partition.n_distinct or problem.clock.expired:
            break
        if not is_surprising(partition, searched, planned):
            break
        sample = searched = draw_by_need(partition, 2 * sample.n, random)
        centers, rows = partition.centers, ArraySource(sample)
        planned = relocate(problem, sample, [centers], effort, random)[0]
        # Any search gains a little on its own sample. Far rows are worth more than that.
        descent = lloyd(rows, centers, Plan([], 6, problem.clock)).history
        enough = max(
            descent[-1].inertia * (1 - effort.notable / k),
            descent[0].inertia * (1 - OVERFIT * k / sample.n),
        )
        if Partition.of(rows, planned).inertia >= enough:
            break
        partition = Partition.of(source, planned)
    return partition


def serve_far_rows(
    problem: Problem,
    rows: Block,
    planned: Centers,
    partition: Partition,
    effort: Effort,
    random: Random,
) -> Partition:
    """Where the sample has all rows but the seeds came from only some."""
    for _ in range(SECOND_LOOKS):
        if partition.n_distinct or problem.clock.expired:
            break
        if not is_surprising(partition, None, planned):
            break
        before = partition.inertia
        planned = breathe_on(rows, partition.centers, effort, random, problem.clock)
        partition = Partition.of(problem.source, planned)
        if partition.inertia >= before * (1 - effort.notable / problem.k):
            break
    return partition


def is_surprising(partition: Partition, searched: Block | None, planned: Centers) -> bool:
    """Whether rows lie far beyond those searched, or have drawn a centre there from its work."""
    tally, setting = partition.tally, partition.source.setting
    highest = tally.max_row_cost
    if partition.centers is not planned:
        settled = setting.space.block(partition.centers, None, setting)
        highest = max(highest, settled.own_costs(planned, settled.labelled(planned)).max())
    if highest <= SURPRISE**2 * partition.inertia / tally.weights.sum():
        return False
    seen = Partition.of(ArraySource(searched), planned).tally.max_row_cost if searched else 0
    return highest > SURPRISE * seen


def draw_by_need(partition: Partition, size: int, random: Random) -> Block:
    """Costly rows, and enough of every cluster that a small one does not seem to be idle."""
    costs, weights = partition.tally.costs, partition.tally.weights
    typical = np.median(costs[costs > 0]) if (costs > 0).any() else 1.0
    return draw_by_cost(partition.source, size, random, partition.centers, typical / weights)
