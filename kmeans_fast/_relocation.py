"""Moving badly placed centres on a sample: by single swaps where it is small, else by breathing."""

from kmeans_fast._block import Block
from kmeans_fast._breathing import breathe
from kmeans_fast._clock import Clock
from kmeans_fast._dense import DenseBlock
from kmeans_fast._effort import Effort
from kmeans_fast._lloyd import Plan
from kmeans_fast._native.swaps import SwapSearches
from kmeans_fast._rules import FIXED_POINT_ROWS, SmallGain
from kmeans_fast._starts import Problem
from kmeans_fast._types import Centers, Random, frozen

WIDEST_BREATH = 50_000  # k d
SMALL_INPUT_FACTOR = 4  # more patience and work, where both are nearly free
FEWEST_SWAPS = 4
# The least work of a search, in sweeps of its sample, mends plain faults. The most is in distances.
FEWEST_SWEEPS, MOST_WORK = 6, 1.5e7
TRIALS_A_SLICE, WORK_A_SLICE = 256, 1e8  # between looks at the clock; in multiply-adds


def sweep_work(n: int, k: int, d: int) -> float:
    """Roughly, in multiply-adds. In few dimensions a cluster has few neighbours."""
    return n * (min(k, 10 + 3 * d) + k / 8) * (d + 24)


def suits_swaps(block: Block, k: int, effort: Effort) -> bool:
    factor = 2 if block.n < FIXED_POINT_ROWS else 1
    return (
        isinstance(block, DenseBlock)
        and sweep_work(block.n, k, block.d) <= factor * effort.swap_limit
    )


def relocates(problem: Problem, sample: Block, effort: Effort) -> bool:
    return problem.k > 1 and (
        effort.polish or not is_wide(problem) or suits_swaps(sample, problem.k, effort)
    )


def is_wide(problem: Problem) -> bool:
    """If so, the stochastic passes move centres more cheaply than breaths do."""
    return problem.k * problem.source.d > WIDEST_BREATH


def relocate(
    problem: Problem, sample: Block, starts: list[Centers], effort: Effort, random: Random
) -> list[Centers]:
    """One result for each start. Where they were compared, the best comes first."""
    if suits_swaps(sample, problem.k, effort):
        assert isinstance(sample, DenseBlock)
        return swap(problem, sample, starts, effort, random)
    return [breathe_on(sample, start, effort, random, problem.clock) for start in starts]


def breathe_on(
    block: Block, centers: Centers, effort: Effort, random: Random, clock: Clock
) -> Centers:
    plan = Plan([SmallGain(3 * effort.precision)], 100 if effort.polish else 6, clock)
    patience = min(len(centers), 8) if effort.polish else 2
    return breathe(
        block,
        centers,
        plan,
        random,
        breaths=effort.breaths,
        patience=patience,
        notable=effort.notable,
    )


def swap(
    problem: Problem, sample: DenseBlock, starts: list[Centers], effort: Effort, random: Random
) -> list[Centers]:
    n, k, width = problem.source.n, problem.k, sample.d + 24
    factor = SMALL_INPUT_FACTOR if n < FIXED_POINT_ROWS and not effort.polish else 1
    patience = int(factor * (FEWEST_SWAPS + effort.patience * (k + 4)))
    work = (
        FEWEST_SWEEPS * sweep_work(sample.n, k, sample.d) / width
        + factor * effort.swap_work * (n + 2000) * k * 32 / width
    )
    work = int(min(work, MOST_WORK * 32 / width))  # A search could never use up a fraction.
    searches = SwapSearches(
        sample.rows,
        sample.pull,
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
    space = sample.setting.space
    ranked = sorted(zip(searches.results(), starts, strict=True), key=lambda pair: pair[0][0])
    return [
        frozen(space.tidy(space.unscaled(points), problem.dtype))
        if not space.unit or points.any(axis=1).all()
        else start
        for (_, points), start in ranked
    ]
