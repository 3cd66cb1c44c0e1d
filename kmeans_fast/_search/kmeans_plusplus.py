"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each seed is the best of a few trial rows, which are drawn in proportion to their weighted costs at
the seeds so far.
"""

from math import log

import numpy as np

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers, Floats, Indices, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._native.seeding import Seeder
from kmeans_fast._rows.assigners import seeding_suits_bytes
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources.sampling import draw_rows, draw_sample

STREAM_ROWS_PER_SEED = 64  # Rows that are not in memory are seeded from a sample.


def usual_trials(k: int) -> int:
    """Return the number of trial rows per seed that scikit-learn uses."""
    return 2 + int(log(k))


def kmeans_plusplus(problem: Problem, random: Random) -> Centers:
    """Return the start for `init="k-means++"`, from all rows if they are in memory."""
    source, k = problem.source, problem.k
    rows = source.whole or draw_sample(source, STREAM_ROWS_PER_SEED * (k + 100), random)
    return seed_centers(problem, rows, random)


def seed_centers(problem: Problem, rows: Rows, random: Random) -> Centers:
    """Return k centers that lie on some of these rows."""
    k, metric = problem.k, problem.metric
    seeds = choose_seeds(rows, metric, k, usual_trials(k), random, problem.clock)
    return metric.centers_on(rows.take(seeds), problem.dtype)


def choose_seeds(
    rows: Rows, metric: BaseMetric, k: int, trials: int, random: Random, clock: Clock
) -> Indices:
    """Return the numbers of k rows. The random draws are the same as scikit-learn's.

    If time runs out, the remaining seeds are drawn by weight alone. If there are fewer than k
    distinct rows, the first seed is repeated.
    """
    uniforms, weights = random.random(1 + (k - 1) * trials), metric.effective_weights(rows)
    first = int(uniforms[0] * rows.n if weights is None else draw_rows(weights, uniforms[:1])[0])
    draws = uniforms[1:].reshape(k - 1, trials)
    if (points := metric.dense_points(rows)) is None:
        chosen = seed_by_costs(rows, metric, first, draws, clock)
    else:
        in_bytes = seeding_suits_bytes(rows.n, rows.d, k - 1, trials, rows.resources.max_memory)
        chosen = Seeder(points, weights, k, in_bytes).seed(first, draws, clock)
    if len(chosen) < k and clock.expired:
        shares = np.ones(rows.n) if weights is None else weights
        chosen += draw_rows(shares, uniforms[len(chosen) - k :]).tolist()
    return np.array(chosen + [first] * (k - len(chosen)))


def seed_by_costs(
    rows: Rows, metric: BaseMetric, first: int, draws: Floats, clock: Clock
) -> list[int]:
    """Choose seeds as the compiled `Seeder` does, but for any metric and storage.

    `draws` has a row of uniform numbers for each seed after the first. Fewer seeds are returned if
    every row has a seed on it, or if time runs out.
    """
    weights, chosen = metric.effective_weights(rows), [first]
    costs = metric.all_costs(rows, metric.centers_on(rows.take(np.array(chosen))))[:, 0]
    for uniforms in draws:
        shares = costs if weights is None else costs * weights
        if not shares.any() or clock.tick("seeding"):
            break
        seed, costs = best_trial(rows, metric, draw_rows(shares, uniforms), costs, weights)
        chosen.append(seed)
    return chosen


def best_trial(
    rows: Rows,
    metric: BaseMetric,
    trials: Indices,
    costs: Floats,
    weights: Floats | None,
    dtype: np.dtype[np.floating] | None = None,
) -> tuple[int, Floats]:
    """Return the trial row that lowers the total cost most as a seed, and the rows' new costs."""
    outcomes = metric.capped_costs(rows, metric.centers_on(rows.take(trials), dtype), costs)
    best = int((outcomes if weights is None else outcomes * weights).sum(axis=1).argmin())
    return int(trials[best]), outcomes[best].copy()
