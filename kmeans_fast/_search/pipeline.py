"""The default search for good centers: one pipeline of stages, on the budgets of one `plan`.

1. Draw the `pool`. It is all rows, or a large sample where they are very many.
2. Draw the sample, which is a small part of the pool, and seed it by `kmeans_plusplus`.
3. Move badly placed centers on the sample, by `random_swap` if it is small or else by `breathing`.
4. If several starts end in different places, judge them on more rows.
5. Fit the centers to the pool by `mini_batch` steps.
6. Label all rows, and let the `safety_net` move centers to any that the samples missed. The caller
   goes on from these labels, so the pass is not wasted.

Rows that seeds cannot separate get a `random_partition` in place of breathing and the steps. One
column is solved exactly on the pool.
"""

import numpy as np

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._search.breathing import breathe
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.kmeans_plusplus import batched_seeds
from kmeans_fast._search.mini_batch import take_steps
from kmeans_fast._search.one_dimension import optimal_centers
from kmeans_fast._search.plan import (
    FINALISTS,
    SearchPlan,
    make_plan,
    plan_breaths,
    plan_swaps,
)
from kmeans_fast._search.pool import Pool, draw_pool
from kmeans_fast._search.problem import Problem, with_weight
from kmeans_fast._search.random_partition import random_partition, seeds_explain_little
from kmeans_fast._search.random_swap import search_swaps
from kmeans_fast._search.safety_net import SafetyNet

# A start is a rival if its cost on the sample exceeds the one before by more than the first share,
# so that it is another optimum, and the best by less than the second, so that it may yet win.
SAME_OPTIMUM, HOPELESS = 1e-4, 0.05


def search(problem: Problem, random: Random, effort: Effort) -> Partition:
    """Run all the stages, and return the partition of all rows by the centers found."""
    pool = draw_pool(problem, effort, random)
    plan = make_plan(pool.survey, effort)
    # Wide centers are large, so the list lets the safety net free them once it has others.
    centers = [problem.source.explaining(place_centers, problem, pool, plan, random)]
    net = SafetyNet(plan.net, pool.sample.rows.take(np.arange(0)), random)
    missed = plan.net.rows
    if problem.source.whole is None:
        # A pass over a stream is slow, so the net tries the pool first. That leaves it only the
        # groups that are too small to have a row there.
        on_pool = problem.on(pool.rows())
        centers.append(net.mend(on_pool, on_pool.partition(centers.pop()), missed).centers)
        missed = min(missed, plan.net.unsampled_rows)
        del on_pool
    del pool
    return net.mend(problem, problem.partition(centers.pop()), missed)


def place_centers(problem: Problem, pool: Pool, plan: SearchPlan, random: Random) -> Centers:
    """Run the stages that see only the pool."""
    if problem.is_one_dimensional:
        return optimal_centers(problem.on(pool.rows()))
    sample = pool.thinned(plan.sample_rows, random)

    def seed(size: int) -> tuple[Centers, bool]:
        return batched_seeds(problem, sample.thinned(size, random).rows(), random)

    (centers, has_repeats), is_fitted = seed(plan.seed_rows), False
    if has_repeats:
        centers, has_repeats = seed(sample.sample.n)
    # With a center on every distinct row of the sample, only all rows can show what is missing.
    if has_repeats or problem.clock.expired:
        return centers
    if plan.hartigan_steps is not None and seeds_explain_little(problem, sample, centers, random):
        del centers  # Dense centers of sparse rows may be huge.
        centers, is_fitted = random_partition(problem, pool, plan.hartigan_steps, random), True
    if plan.swapping and not problem.clock.expired:
        starts = [centers, *(seed(plan.seed_rows)[0] for _ in range(plan.swapping.starts - 1))]
        ranked = search_swaps(problem, sample.rows(), starts, plan.swapping, random)
        has_seen_all = sample.sample.n == pool.sample.n
        centers = ranked[0][1] if has_seen_all else judge(problem, pool, ranked, plan, random)
    if plan.breathing and not (is_fitted or problem.clock.expired):
        centers = breathe(problem.on(sample.rows()), centers, plan.breathing)
    if plan.batching and not ((is_fitted and not plan.swapping) or problem.clock.expired):
        centers = take_steps(problem, pool, centers, plan.batching, random)
    if plan.polishing and not problem.clock.expired:
        centers = breathe(problem.on(pool.rows()), centers, plan.polishing)
    return centers


def judge(
    problem: Problem,
    pool: Pool,
    ranked: list[tuple[float, Centers]],
    plan: SearchPlan,
    random: Random,
) -> Centers:
    """Return the best of some ranked centers, after a few iterations on more rows.

    A small sample can favor the wrong one of two optima that are nearly as good as each other.
    """
    rivals = ranked[:1]
    for cost, centers in ranked[1:]:
        if rivals[-1][0] * (1 + SAME_OPTIMUM) < cost < ranked[0][0] * (1 + HOPELESS):
            rivals.append((cost, centers))
    if len(rivals) == 1 or problem.clock.expired:
        return rivals[0][1]
    larger = problem.on(pool.thinned(plan.judging_rows, random).rows())
    ends = [larger.descend(start, larger.until(plan.judging)) for _, start in rivals[:FINALISTS]]
    return min(ends, key=lambda end: end.inertia).centers


def rearranged(problem: Problem, centers: Centers, effort: Effort, random: Random) -> Centers:
    """Return the centers after stage 3 on all the rows, if the effort can afford that."""
    rows, k, metric = problem.rows, problem.k, problem.metric
    if k == 1 or metric.dense_points(rows) is None:
        return centers
    swapping = plan_swaps(rows.n, rows.n, rows.d, k, effort)
    if not (swapping or effort.is_thorough):
        return centers
    if problem.is_one_dimensional:
        return optimal_centers(problem)
    rows = with_weight(rows, metric)
    if swapping:
        return search_swaps(problem, rows, [centers] * swapping.starts, swapping, random)[0][1]
    return breathe(problem.on(rows), centers, plan_breaths(effort.breaths, k, effort))
