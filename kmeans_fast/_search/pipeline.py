"""The default search for good centers: one pipeline of stages, on the budget of an effort.

1. Draw the pool. It is all rows, or a large sample where they are very many.
2. Draw the sample, which is a small part of the pool.
3. Seed the centers by greedy k-means++ on the sample (`kmeans_plusplus`).
4. Relocate badly placed centers, still on the sample (`relocation`).
5. Refine the centers by mini-batch passes over the pool (`mini_batch`).
6. Label all rows. If the sample missed costly ones, search again with those (`second_look`).
   The caller goes on from these labels, so the pass is not wasted.

Sparse rows that seeds cannot separate get `random_partition` in place of stages 4 and 5.
"""

from functools import partial

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import FIXED_POINT_ROWS, SmallGain
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.breathing import MAX_POLISH_ITERATIONS, breathe
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.kmeans_plusplus import seed_centers
from kmeans_fast._search.mini_batch import effective_rows, take_passes
from kmeans_fast._search.problem import Problem, with_weight
from kmeans_fast._search.random_partition import random_partition, seeds_explain_little
from kmeans_fast._search.relocation import relocate, should_relocate, suits_swaps
from kmeans_fast._search.second_look import second_look
from kmeans_fast._sources.sampling import draw_sample
from kmeans_fast._sources.validation import Ranges

MAX_POOL_BYTES = 192 << 20
MIN_SAMPLED_VALUES = 1 << 20  # An input in memory with fewer values is its own pool.
CHEAP_ITERATION = 3e7  # Under this many multiply-adds, Lloyd iterations beat mini-batches.
MIN_PASS_ROWS = 1024  # With fewer rows than this in the pool, a batch is mostly noise.
MIN_REASSIGNED_CENTERS = 8  # With fewer centers than this, none is reassigned.
MIN_EFFECTIVE_ROWS_PER_CENTER = 5  # With fewer, reassignment would follow noise.
ROUGH_SEED_ROWS = 2  # A rough seeding draws from this many rows per center.
MANY_CENTERS = 64  # From this many centers on, a larger pool and more passes pay off.


def search(problem: Problem, random: Random, effort: Effort) -> Partition:
    """Run all the stages, and return the partition of all rows by the centers found.

    The pool itself serves as the sample if it is not much larger, or if it is all the rows of a
    small input.
    """
    sample_size, pool_size = sample_and_pool_sizes(problem, effort)
    pool = draw_pool(problem, pool_size, random)
    sample_size = min(sample_size, max_pool_rows(problem.source.whole or pool, problem.k))
    if pool.n > max(1.5 * sample_size, FIXED_POINT_ROWS - 1 if pool is problem.source.whole else 0):
        sample = draw_sample(problem.on(pool).source, sample_size, random)
    else:
        sample = with_weight(pool, problem.metric)
    sample_centers, refined = place_centers(problem, pool, sample, effort, random)
    return second_look(problem, sample, sample_centers, problem.partition(refined), effort, random)


def place_centers(
    problem: Problem, pool: Rows, sample: Rows, effort: Effort, random: Random
) -> tuple[Centers, Centers]:
    """Seed, relocate and refine. Return the centers from before the refining and after it.

    The refining is skipped if the swap search has already seen every row.
    """
    swaps = suits_swaps(problem, sample, effort)
    starts = [seed(problem, sample, effort, random) for _ in range(effort.starts if swaps else 1)]
    if not problem.is_dense(sample) and seeds_explain_little(sample, problem.metric, starts[0]):
        del starts  # Dense centers of sparse rows may be huge.
        centers = random_partition(problem, pool, effort.passes, random)
        return centers, centers
    if should_relocate(problem, sample, effort):
        starts = relocate(problem, sample, starts, effort, random)
    if swaps and sample.n == problem.source.n:
        return starts[0], starts[0]
    return starts[0], refine(problem, pool, starts, effort, random)


def should_reassign(problem: Problem, rows: Rows) -> bool:
    """Whether the mini-batch passes over these rows should also move centers that do little."""
    if not problem.is_wide or not problem.is_dense(rows) or problem.k < MIN_REASSIGNED_CENTERS:
        return False
    return (
        problem.metric.effective_weights(rows) is None
        or effective_rows(rows, problem.metric) >= MIN_EFFECTIVE_ROWS_PER_CENTER * problem.k
    )


def sample_and_pool_sizes(problem: Problem, effort: Effort) -> tuple[int, int]:
    """Return the numbers of rows to draw for the sample and for the pool.

    Both grow with k. With more centers, the passes over all rows that any fit makes cost more, so
    the search can afford more too.
    """
    source, k = problem.source, problem.k
    usual = max(32 * k + 1024, min(source.n * k // (32 * (k + 64)), 512 * k))
    pool_per_sample = min(k / 3 if k >= MANY_CENTERS else 6, 40 * effort.pool_factor)
    pool = effort.pool_factor * usual * pool_per_sample
    if problem.is_wide:
        pool = min(pool, max(effort.wide_pool_rows * k + 4096, source.n / 3.5))
    return int(effort.sample_factor * usual), int(max(pool, effort.sample_factor * usual))


def max_pool_rows(rows: Rows, k: int) -> int:
    """Return how many rows like these fit in the pool's memory, but at least 8 per center.

    It takes actual rows, since only those show how many values a sparse row stores.
    """
    row_bytes: int = 16 + rows.data.dtype.itemsize * rows.row_size
    return max(MAX_POOL_BYTES // row_bytes, 8 * k)


def draw_pool(problem: Problem, size: int, random: Random) -> Rows:
    """Return a sample of about `size` rows, or all rows if they are in memory and not many more.

    The pool's values are validated, even where those of the other rows are not yet.
    """
    source, whole = problem.source, problem.source.whole
    room = partial(max_pool_rows, k=problem.k)
    if whole is None or (
        whole.n > 2 * min(size, room(whole)) and whole.n * whole.row_size > MIN_SAMPLED_VALUES
    ):
        pool = draw_sample(source, size, random, room)
        if source.ranges is None and not Ranges.if_usable(pool, problem.metric):
            source.validate()
        return pool
    source.validate()
    return whole


def seed(problem: Problem, sample: Rows, effort: Effort, random: Random) -> Centers:
    """Return k-means++ seeds, drawn from only a part of the sample if it is large.

    Where the mini-batch passes reassign centers, even fewer rows are used. Those passes mend a
    rough start in less time than a finer start would take.
    """
    k = problem.k
    is_rough = should_reassign(problem, sample) and not effort.polish
    per_center = min(effort.seed_rows, ROUGH_SEED_ROWS) if is_rough else effort.seed_rows
    size = int(128 * per_center + min(max(problem.source.n // 32, 2 * k), per_center * k))
    rows = draw_sample(problem.on(sample).source, size, random) if sample.n > 1.5 * size else sample
    return seed_centers(problem, rows, random)


def refine(
    problem: Problem, pool: Rows, candidates: list[Centers], effort: Effort, random: Random
) -> Centers:
    """Fit the first of the candidates to the pool, and return its centers.

    The mini-batch passes are skipped if the pool is tiny, or if it is all rows and Lloyd iterations
    on them are cheap. With `effort.polish`, the result and all the candidates are then iterated on
    the pool, and the best of them breathes there.
    """
    clock, centers = problem.clock, candidates[0]
    cheap = pool.n * problem.k * (pool.row_size + 8) < CHEAP_ITERATION
    iterates = cheap and pool is problem.source.whole
    if not (clock.expired or iterates) and pool.n >= MIN_PASS_ROWS:
        factor = 1 if problem.is_wide else min(max(problem.k / MANY_CENTERS, 1), 3)
        passes, reassigns = int(effort.passes * factor), should_reassign(problem, pool)
        centers = take_passes(problem, pool.packed(), centers, passes, reassigns, random)
    if not effort.polish or problem.k == 1:
        return centers
    plan = Plan([SmallGain(effort.tolerance)], MAX_POLISH_ITERATIONS, clock)
    starts = candidates if centers is candidates[0] else [centers, *candidates]
    descents = [problem.on(pool).descend(start, plan) for start in starts]
    best = min(descents, key=lambda run: run.inertia)
    return breathe(problem, pool, best.centers, effort, random)
