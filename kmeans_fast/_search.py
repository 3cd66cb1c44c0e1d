"""`init="auto"`: one pipeline of stages, on the budget of an effort.

pool      all rows, or a large sample where they are very many
sample    a small sample of the pool
seed      greedy k-means++ on the sample
relocate  move badly placed centres, on the sample
settle    stochastic passes over the pool
vet       label all rows; if the sample missed costly ones, search again with those
"""

from __future__ import annotations

from kmeans_fast._block import Block
from kmeans_fast._effort import Effort
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._partition import Partition
from kmeans_fast._relocation import WIDEST_BREATH, breathe_on, relocate, suits_swaps
from kmeans_fast._rules import FIXED_POINT_ROWS, SmallGain
from kmeans_fast._sampling import draw_sample
from kmeans_fast._source import ArraySource
from kmeans_fast._starts import Problem, spread_rows, usual_trials
from kmeans_fast._stochastic import take_passes
from kmeans_fast._survey import Survey
from kmeans_fast._types import Centers, Random

POOL_BYTES = 192 << 20
SMALL_POOL = 1 << 20  # elements; an input of fewer is its own pool
CHEAP_ITERATION = 3e7  # multiply-adds; below it, Lloyd iterations settle sooner than batches
SURPRISE = 4  # a row that costs this many times the sample's costliest was missed
MANY_CENTERS = 64  # from here on, more passes still pay
SECOND_LOOKS = 3


def search(problem: Problem, random: Random, effort: Effort) -> Partition:
    sample_size, pool_size = sizes(problem, effort)
    pool = draw_pool(problem, pool_size, random)
    sample = pool
    if pool.n > max(1.5 * sample_size, FIXED_POINT_ROWS - 1 if pool is problem.source.whole else 0):
        sample = draw_sample(ArraySource(pool), sample_size, random)
    elif pool.pull is not None:
        sample = pool.take(pool.pull.nonzero()[0])
    affordable = suits_swaps(sample, problem.k, effort)
    starts = [seed(problem, sample, random) for _ in range(effort.starts if affordable else 1)]
    if problem.k > 1 and (affordable or effort.polish or problem.k * sample.d <= WIDEST_BREATH):
        starts = relocate(problem, sample, starts, effort, random)
    centers = starts[0]
    if sample.n < problem.source.n or not affordable:
        centers = settle(problem, pool, starts, effort, random)
    del pool
    return vet(problem, sample, centers, effort, random)


def sizes(problem: Problem, effort: Effort) -> tuple[int, int]:
    """Of the sample and the pool. With more centres, the passes over all rows that any run makes
    cost more, and so may the search."""
    source, k = problem.source, problem.k
    usual = max(32 * k + 1024, min(source.n * k // (32 * (k + 64)), 512 * k))
    pool = effort.pool * usual * min(max(k / 3, 6), 40 * effort.pool)
    if k * source.d > WIDEST_BREATH:
        pool = min(pool, effort.wide_pool * k + 4096)
    row_bytes = 16 + source.dtype.itemsize * (source.whole.row_size if source.whole else source.d)
    most = max(POOL_BYTES // row_bytes, 8 * k)
    return int(min(effort.sample * usual, most)), int(
        min(max(pool, effort.sample * usual), most)
    )


def draw_pool(problem: Problem, size: int, random: Random) -> Block:
    """Its values are checked, whether or not those of all rows have been."""
    source = problem.source
    whole = source.whole
    if whole is None or (whole.n > 2 * size and whole.n * whole.row_size > SMALL_POOL):
        pool = draw_sample(source, size, random)
        if not problem.checked and not Survey.of(pool).n_pulling:
            problem.check()
        return pool
    problem.check()
    return whole


def seed(problem: Problem, sample: Block, random: Random) -> Centers:
    k = problem.k
    size = 1024 + min(max(problem.source.n // 32, 2 * k), 8 * k)
    rows = draw_sample(ArraySource(sample), size, random) if sample.n > 1.5 * size else sample
    seeds = spread_rows(rows, k, usual_trials(k), random, problem.clock)
    return rows.take(seeds).as_centers(problem.dtype)


def settle(
    problem: Problem, pool: Block, candidates: list[Centers], effort: Effort, random: Random
) -> Centers:
    clock, centers = problem.clock, candidates[0]
    cheap = pool.n * problem.k * (pool.row_size + 8) < CHEAP_ITERATION
    if not clock.expired and not (cheap and pool is problem.source.whole) and pool.n >= 1024:
        is_wide = problem.k * pool.d > WIDEST_BREATH
        passes = effort.passes if is_wide or problem.k < MANY_CENTERS else 3 * effort.passes // 2
        centers = take_passes(pool, centers, passes, is_wide, random, clock)
    if not effort.polish or problem.k == 1:
        return centers
    plan = Plan([SmallGain(effort.precision)], 100, clock)
    rivals = candidates if centers is candidates[0] else [centers, *candidates]
    descents = [lloyd(ArraySource(pool), start, plan).partition for start in rivals]
    return breathe_on(
        pool, min(descents, key=lambda run: run.inertia).centers, effort, random, clock
    )


def vet(
    problem: Problem, sample: Block, centers: Centers, effort: Effort, random: Random
) -> Partition:
    source = problem.source
    partition = Partition.of(source, centers)
    for _ in range(SECOND_LOOKS):
        centers = partition.centers
        if sample.n >= source.n or problem.k == 1 or partition.n_distinct or problem.clock.expired:
            break
        highest, mean = partition.tally.highest_row_cost, partition.inertia / partition.tally.weights.sum()
        if highest <= SURPRISE**2 * mean:
            break
        seen = Partition.of(ArraySource(sample), centers).tally.highest_row_cost
        if highest <= SURPRISE * seen:
            break
        sample = draw_sample(source, 2 * sample.n, random, centers)
        moved = relocate(problem, sample, [centers], effort, random)[0]
        settled = lloyd(ArraySource(sample), centers, Plan([], 6, problem.clock)).partition
        if Partition.of(ArraySource(sample), moved).inertia >= settled.inertia * (
            1 - effort.notable / problem.k
        ):
            break
        partition = Partition.of(source, moved)
    return partition
