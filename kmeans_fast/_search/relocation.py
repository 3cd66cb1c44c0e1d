"""Moving badly placed centers on a sample: by swaps where it is small, or else by breathing.

Lloyd iterations move a center only locally, so one region can keep too many centers while another
has too few. The swap search (after Fränti) moves one center at a time to another place, repairs the
clusters with single-row moves (Hartigan), and undoes a swap that did not pay. It runs in a compiled
kernel. Larger samples use `breathing`, which moves many centers at once.
"""

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.rules import FIXED_POINT_ROWS
from kmeans_fast._native.swaps import SwapSearches
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.breathing import breathe
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.problem import Problem

SMALL_INPUT_FACTOR = 4  # A small input gets more patience and work, since both are nearly free.
MIN_PATIENCE = 4  # A swap search goes on through at least this many failed swaps in a row.
MIN_SWEEPS = 6  # The work of this many sweeps over the sample is enough to mend plain faults.
MAX_DISTANCES = 1.5e7  # A swap search computes at most this many, or fewer if rows are wide.
DISTANCE_OVERHEAD = 24  # A distance is reckoned at this many multiply-adds, plus one per column.
# The kernel returns after this many trials or multiply-adds, so that the clock can be checked.
TRIALS_PER_CALL, WORK_PER_CALL = 256, 1e8


def sweep_work(n: int, k: int, d: int) -> float:
    """Estimate the multiply-adds in one sweep of the swap search over n rows.

    In few dimensions a cluster has few neighbors, so a row is compared with few of the centers.
    """
    return n * (min(k, 10 + 3 * d) + k / 8) * (d + DISTANCE_OVERHEAD)


def suits_swaps(problem: Problem, rows: Rows, effort: Effort) -> bool:
    """Whether these rows are dense, and few enough for the swap search at this effort."""
    limit = effort.max_sweep_work * (2 if rows.n < FIXED_POINT_ROWS else 1)
    return problem.is_dense(rows) and sweep_work(rows.n, problem.k, rows.d) <= limit


def should_relocate(problem: Problem, sample: Rows, effort: Effort) -> bool:
    """Whether relocation is worth its time. If not, the mini-batch passes may move centers."""
    return problem.k > 1 and (
        effort.polish or not problem.is_wide or suits_swaps(problem, sample, effort)
    )


def relocate(
    problem: Problem, sample: Rows, starts: list[Centers], effort: Effort, random: Random
) -> list[Centers]:
    """Return improved centers for each start. After a swap search, the best come first."""
    if suits_swaps(problem, sample, effort):
        return search_swaps(problem, sample, starts, effort, random)
    return [breathe(problem, sample, start, effort, random) for start in starts]


def search_swaps(
    problem: Problem, sample: Rows, starts: list[Centers], effort: Effort, random: Random
) -> list[Centers]:
    """Run one swap search from each start, and return their centers, best first.

    A search ends when too many swaps in a row have failed, or when its work is used up. Work is
    counted in distances. The budget is a few sweeps of the sample, plus a part that grows with the
    cost of one pass over all rows. A start is returned unchanged if the metric cannot use the
    result as centers.
    """
    n, k, width = problem.source.n, problem.k, sample.d + DISTANCE_OVERHEAD
    factor = SMALL_INPUT_FACTOR if n < FIXED_POINT_ROWS and not effort.polish else 1
    patience = int(factor * (MIN_PATIENCE + effort.patience * (k + 4)))
    work = (
        MIN_SWEEPS * sweep_work(sample.n, k, sample.d) / width
        + factor * effort.swap_work * (n + 2000) * k * 32 / width
    )
    work = int(min(work, MAX_DISTANCES * 32 / width))  # A search could never use up a fraction.
    metric, points = problem.metric, problem.metric.dense_points(sample)
    assert points is not None
    weights, gain = metric.effective_weights(sample), effort.min_gain / k
    searches = SwapSearches(
        points, weights, starts, patience, gain, effort.tolerance, effort.polish
    )
    while searches.advance(
        random.random((len(starts), min(TRIALS_PER_CALL, 4 * patience), 3)),
        int(min(work, searches.work + WORK_PER_CALL / width)),
    ):
        if searches.work >= work or problem.clock.tick("swapping centres"):
            break
    ranked = sorted(zip(searches.results(), starts, strict=True), key=lambda pair: pair[0][0])
    return [
        metric.centers_at(metric.unscaled(found), problem.dtype)
        if metric.can_be_centers(found)
        else start
        for (_, found), start in ranked
    ]
