"""Moving badly placed centres on a sample: by single swaps where it is small, else by breathing."""

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.rules import FIXED_POINT_ROWS, SmallGain
from kmeans_fast._native.swaps import SwapSearches
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.breathing import breathe
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.problem import Problem

WIDEST_BREATH = 50_000  # k d
SMALL_INPUT_FACTOR = 4  # more patience and work, where both are nearly free
MIN_SWAPS = 4
# The least work of a search, in sweeps of its sample, mends plain faults. The most is in distances.
MIN_SWEEPS, MAX_WORK = 6, 1.5e7
TRIALS_A_SLICE, WORK_A_SLICE = 256, 1e8  # between looks at the clock; in multiply-adds


def sweep_work(n: int, k: int, d: int) -> float:
    """Roughly, in multiply-adds. In few dimensions a cluster has few neighbours."""
    return n * (min(k, 10 + 3 * d) + k / 8) * (d + 24)


def suits_swaps(problem: Problem, rows: Rows, effort: Effort) -> bool:
    limit = effort.swap_limit * (2 if rows.n < FIXED_POINT_ROWS else 1)
    return problem.is_dense(rows) and sweep_work(rows.n, problem.k, rows.d) <= limit


def relocates(problem: Problem, sample: Rows, effort: Effort) -> bool:
    return problem.k > 1 and (
        effort.polish or not is_wide(problem) or suits_swaps(problem, sample, effort)
    )


def is_wide(problem: Problem) -> bool:
    """If so, the stochastic passes move centres more cheaply than breaths do."""
    return problem.k * problem.source.d > WIDEST_BREATH


def relocate(
    problem: Problem, sample: Rows, starts: list[Centers], effort: Effort, random: Random
) -> list[Centers]:
    """One result for each start. Where they were compared, the best comes first."""
    if suits_swaps(problem, sample, effort):
        return swap(problem, sample, starts, effort, random)
    return [breathe_on(problem, sample, start, effort, random) for start in starts]


def breathe_on(
    problem: Problem, rows: Rows, centers: Centers, effort: Effort, random: Random
) -> Centers:
    plan = Plan([SmallGain(3 * effort.precision)], 100 if effort.polish else 6, problem.clock)
    patience = min(len(centers), 8) if effort.polish else 2
    return breathe(
        problem.on(rows),
        centers,
        plan,
        random,
        breaths=effort.breaths,
        patience=patience,
        notable=effort.notable,
    )


def swap(
    problem: Problem, sample: Rows, starts: list[Centers], effort: Effort, random: Random
) -> list[Centers]:
    n, k, width = problem.source.n, problem.k, sample.d + 24
    factor = SMALL_INPUT_FACTOR if n < FIXED_POINT_ROWS and not effort.polish else 1
    patience = int(factor * (MIN_SWAPS + effort.patience * (k + 4)))
    work = (
        MIN_SWEEPS * sweep_work(sample.n, k, sample.d) / width
        + factor * effort.swap_work * (n + 2000) * k * 32 / width
    )
    work = int(min(work, MAX_WORK * 32 / width))  # A search could never use up a fraction.
    metric, points = problem.metric, problem.metric.dense_points(sample)
    assert points is not None
    searches = SwapSearches(
        points,
        metric.effective_weights(sample),
        starts,
        patience,
        effort.notable / k,
        effort.precision,
        effort.polish,
    )
    while searches.advance(
        random.random((len(starts), min(TRIALS_A_SLICE, 4 * patience), 3)),
        int(min(work, searches.work + WORK_A_SLICE / width)),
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
