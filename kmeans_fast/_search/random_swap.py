"""The swap search (after Fränti), which moves badly placed centers on a small sample.

Lloyd iterations move a center only locally, so one region can keep too many centers while another
has too few. This search moves one center at a time to another place, repairs the clusters with
single-row moves (Hartigan), and undoes a swap that did not pay. Each start has a thread of its own.
"""

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._native.swaps import SwapSearches
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.plan import DISTANCE_OVERHEAD, Swapping
from kmeans_fast._search.problem import Problem

# The kernel returns after this many trials or multiply-adds, so that the clock can be checked.
TRIALS_PER_CALL, WORK_PER_CALL = 256, 1e8


def search_swaps(
    problem: Problem, sample: Rows, starts: list[Centers], plan: Swapping, random: Random
) -> list[tuple[float, Centers]]:
    """Run one search from each start, and return their costs and centers, best first.

    A search ends when too many swaps in a row have failed, or when its work is used up. A start is
    returned unchanged if the metric cannot use the result as centers.
    """
    metric, points = problem.metric, problem.metric.dense_points(sample)
    assert points is not None
    width = sample.d + DISTANCE_OVERHEAD
    distances = int(plan.work / width)  # The kernel counts its work in whole distances.
    weights, gain = metric.effective_weights(sample), plan.min_gain / problem.k
    searches = SwapSearches(
        points, weights, starts, plan.patience, gain, plan.tolerance, plan.is_thorough
    )
    while searches.advance(
        random.random((len(starts), min(TRIALS_PER_CALL, 4 * plan.patience), 3)),
        int(min(distances, searches.work + WORK_PER_CALL / width)),
    ):
        if searches.work >= distances or problem.clock.tick("swapping centres"):
            break
    results = []
    for (cost, found), start in zip(searches.results(), starts, strict=True):
        if metric.can_be_centers(found):
            start = metric.centers_at(metric.unscaled(found), problem.dtype)
        results.append((cost, start))
    return sorted(results, key=lambda result: result[0])
