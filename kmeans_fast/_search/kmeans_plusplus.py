"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each seed is the best of a few trial rows, which are drawn in proportion to their weighted costs at
the seeds so far.
"""

from math import inf, log

import numpy as np

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers, Floats, Indices, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._native.seeding import Seeder
from kmeans_fast._rows.assigners import seeding_suits_bytes
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.plan import NET_TRIALS
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources.sampling import draw_distinct, draw_rows, draw_sample

STREAM_ROWS_PER_SEED = 64  # Rows that are not in memory are seeded from a sample.
BATCHED_TRIALS = 4  # Later stages mend the search's seeds, so more trials for each would not pay.


def usual_trials(k: int) -> int:
    """Return the number of trial rows per seed that scikit-learn uses."""
    return 2 + int(log(k))


def kmeans_plusplus(problem: Problem, random: Random) -> Centers:
    """Return the start for `init="k-means++"`, from all rows if they are in memory."""
    source, k = problem.source, problem.k
    rows = source.whole or draw_sample(source, STREAM_ROWS_PER_SEED * (k + 100), random)
    seeds = choose_seeds(rows, problem.metric, k, usual_trials(k), random, problem.clock)
    return problem.metric.centers_on(rows.take(seeds), problem.dtype)


def batched_seeds(problem: Problem, rows: Rows, random: Random) -> tuple[Centers, bool]:
    """Return k centers on these rows, chosen several at a time, and whether some are repeats."""
    metric, k = problem.metric, problem.k
    seeds = choose_seeds(rows, metric, k, BATCHED_TRIALS, random, problem.clock, batched=True)
    return metric.centers_on(rows.take(seeds), problem.dtype), seeds[0] in seeds[1:]


def choose_seeds(
    rows: Rows,
    metric: BaseMetric,
    k: int,
    trials: int,
    random: Random,
    clock: Clock,
    batched: bool = False,
) -> Indices:
    """Return the numbers of k rows. Unless `batched`, the draws are the same as scikit-learn's.

    If time runs out, the remaining seeds are drawn by weight alone. If there are fewer than k
    distinct rows, the seeds are repeated.
    """
    uniform, weights = random.random(1), metric.effective_weights(rows)
    first = int(uniform[0] * rows.n if weights is None else draw_rows(weights, uniform)[0])
    floors = np.full(k - 1, -inf)
    chosen = [first, *more_seeds(rows, metric, first, floors, trials, batched, random, clock)[0]]
    if len(chosen) < k and clock.expired:
        weights = np.ones(rows.n) if weights is None else weights.copy()
        weights[chosen] = 0
        chosen += draw_distinct(rows.n, weights, k - len(chosen), random)[0].tolist()
    return np.resize(chosen, k)


def more_seeds(
    rows: Rows,
    metric: BaseMetric,
    start: int | Floats,
    floors: Floats,
    trials: int,
    batched: bool,
    random: Random,
    clock: Clock,
) -> tuple[list[int], float]:
    """Return a seed for each of `floors`, as long as it gains more than that, and the total gain.

    `start` is the number of a first seed's row, or the rows' costs at some centers. Fewer seeds are
    also returned if every row has a seed on it, or if time runs out.
    """
    weights, count = metric.effective_weights(rows), len(floors)
    if (points := metric.dense_points(rows)) is not None:
        in_bytes = seeding_suits_bytes(rows.n, rows.d, count, rows.resources.max_memory)
        seeder = Seeder(points, weights, count + 1, in_bytes)
        return seeder.add(start, floors, trials, batched, random, clock), seeder.gain
    # The compiled seeder reads only dense rows, under a built-in metric.
    costs, total = start, 0.0
    if isinstance(costs, int):
        costs = metric.all_costs(rows, metric.centers_on(rows.take(np.array([costs]))))[:, 0]
    chosen: list[int] = []
    for floor in floors:
        shares = costs if weights is None else costs * weights
        if not shares.any() or clock.tick("seeding"):
            break
        # A round that may end the list gets as many trials as a compiled batch has.
        drawn = draw_rows(shares, random.random(NET_TRIALS if floor > -inf else trials))
        # Centers on sparse rows may be huge, so only a few are made at a time.
        few = [best_trial(rows, metric, part, costs, weights) for part in drawn.reshape(-1, trials)]
        gains = [(shares - (new if weights is None else new * weights)).sum() for _, new in few]
        (seed, costs), gain = few[np.argmax(gains)], max(gains)
        if gain <= floor:
            break
        chosen.append(seed)
        total += gain
    return chosen, total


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
