"""`init="auto"`: one pipeline of stages, on the budget of an effort.

pool      all rows, or a large sample where they are very many
sample    a small sample of the pool
seed      greedy k-means++ on the sample
relocate  move badly placed centres, on the sample
settle    stochastic passes over the pool
vet       label all rows; if the sample missed costly ones, search again with those
"""

from __future__ import annotations

from functools import partial

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import FIXED_POINT_ROWS, SmallGain
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.kmeans_plusplus import seed_centers
from kmeans_fast._search.mini_batch import effective_rows, take_passes
from kmeans_fast._search.problem import Problem, with_weight
from kmeans_fast._search.random_partition import is_diffuse, random_partition
from kmeans_fast._search.relocation import breathe_on, is_wide, relocate, relocates, suits_swaps
from kmeans_fast._search.second_look import second_look
from kmeans_fast._sources.sampling import draw_sample
from kmeans_fast._sources.validation import Ranges

POOL_BYTES = 192 << 20
SMALL_POOL = 1 << 20  # elements; an input of fewer is its own pool
CHEAP_ITERATION = 3e7  # multiply-adds; below it, Lloyd iterations settle sooner than batches
MIN_PASS_ROWS = 1024  # with fewer, a batch is mostly noise
MIN_REASSIGNED = 8  # centres
MIN_WEIGHTED_ROWS = 5  # effective ones for each centre; with fewer, reviving follows noise
ROUGH_SEED_ROWS = 2  # for each centre
MANY_CENTERS = 64  # from here on, more passes still pay


def search(problem: Problem, random: Random, effort: Effort) -> Partition:
    sample_size, pool_size = sizes(problem, effort)
    pool = sample = draw_pool(problem, pool_size, random)
    sample_size = min(sample_size, room_for(problem.source.whole or pool, problem.k))
    if pool.n > max(1.5 * sample_size, FIXED_POINT_ROWS - 1 if pool is problem.source.whole else 0):
        sample = draw_sample(problem.on(pool).source, sample_size, random)
    else:
        sample = with_weight(pool, problem.metric)
    planned, settled = place(problem, pool, sample, effort, random)
    return second_look(problem, sample, planned, problem.partition(settled), effort, random)


def place(
    problem: Problem, pool: Rows, sample: Rows, effort: Effort, random: Random
) -> tuple[Centers, Centers]:
    """Seed, relocate and settle. Returns the centres before the last of these, and after."""
    swaps = suits_swaps(problem, sample, effort)
    starts = [seed(problem, sample, effort, random) for _ in range(effort.starts if swaps else 1)]
    if not problem.is_dense(sample) and is_diffuse(sample, problem.metric, starts[0]):
        del starts  # They may be huge.
        centers = random_partition(problem, pool, effort.passes, random)
        return centers, centers
    if relocates(problem, sample, effort):
        starts = relocate(problem, sample, starts, effort, random)
    if swaps and sample.n == problem.source.n:
        return starts[0], starts[0]
    return starts[0], settle(problem, pool, starts, effort, random)


def reassigns(problem: Problem, rows: Rows) -> bool:
    """Whether the stochastic passes move idle centres."""
    if not is_wide(problem) or not problem.is_dense(rows) or problem.k < MIN_REASSIGNED:
        return False
    return (
        problem.metric.effective_weights(rows) is None
        or effective_rows(rows, problem.metric) >= MIN_WEIGHTED_ROWS * problem.k
    )


def sizes(problem: Problem, effort: Effort) -> tuple[int, int]:
    """Of the sample and the pool. With more centres, the passes over all rows that any run makes
    cost more, and so may the search."""
    source, k = problem.source, problem.k
    usual = max(32 * k + 1024, min(source.n * k // (32 * (k + 64)), 512 * k))
    pool = effort.pool * usual * min(k / 3 if k >= MANY_CENTERS else 6, 40 * effort.pool)
    if is_wide(problem):
        pool = min(pool, max(effort.wide_pool * k + 4096, source.n / 3.5))
    return int(effort.sample * usual), int(max(pool, effort.sample * usual))


def room_for(rows: Rows, k: int) -> int:
    """The most rows like these in a pool. Only a block can tell how full sparse rows are."""
    row_bytes: int = 16 + rows.data.dtype.itemsize * rows.row_size
    return max(POOL_BYTES // row_bytes, 8 * k)


def draw_pool(problem: Problem, size: int, random: Random) -> Rows:
    """Its values are checked, whether or not those of all rows have been."""
    source = problem.source
    whole = source.whole
    room = partial(room_for, k=problem.k)
    if whole is None or (
        whole.n > 2 * min(size, room(whole)) and whole.n * whole.row_size > SMALL_POOL
    ):
        pool = draw_sample(source, size, random, room)
        if source.ranges is None and not Ranges.if_usable(pool, problem.metric):
            source.validate()
        return pool
    source.validate()
    return whole


def seed(problem: Problem, sample: Rows, effort: Effort, random: Random) -> Centers:
    k = problem.k
    # Where the passes revive centres, they mend a rough start for less than a finer one costs.
    is_rough = reassigns(problem, sample) and not effort.polish
    each = min(effort.seed_rows, ROUGH_SEED_ROWS) if is_rough else effort.seed_rows
    size = int(128 * each + min(max(problem.source.n // 32, 2 * k), each * k))
    rows = draw_sample(problem.on(sample).source, size, random) if sample.n > 1.5 * size else sample
    return seed_centers(problem, rows, random)


def settle(
    problem: Problem, pool: Rows, candidates: list[Centers], effort: Effort, random: Random
) -> Centers:
    clock, centers = problem.clock, candidates[0]
    cheap = pool.n * problem.k * (pool.row_size + 8) < CHEAP_ITERATION
    iterates = cheap and pool is problem.source.whole
    if not (clock.expired or iterates) and pool.n >= MIN_PASS_ROWS:
        factor = 1 if is_wide(problem) else min(max(problem.k / MANY_CENTERS, 1), 3)
        passes = int(effort.passes * factor)
        centers = take_passes(
            problem, pool.packed(), centers, passes, reassigns(problem, pool), random
        )
    if not effort.polish or problem.k == 1:
        return centers
    plan = Plan([SmallGain(effort.precision)], 100, clock)
    rivals = candidates if centers is candidates[0] else [centers, *candidates]
    descents = [problem.on(pool).descend(start, plan) for start in rivals]
    return breathe_on(
        problem, pool, min(descents, key=lambda run: run.inertia).centers, effort, random
    )
