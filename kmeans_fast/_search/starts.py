"""The `init` option: every way to start the iterations."""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.errors import one_of
from kmeans_fast._base.types import Centers, Floats, Indices, Random, frozen
from kmeans_fast._inputs.arrays import read_centers
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import default_rules
from kmeans_fast._rows.base import PIECE_ELEMENTS, Rows
from kmeans_fast._search.effort import EFFORTS, Effort
from kmeans_fast._search.kmeans_plusplus import kmeans_plusplus
from kmeans_fast._search.one_dimension import optimal_centers
from kmeans_fast._search.pipeline import search
from kmeans_fast._search.problem import Problem, with_weight
from kmeans_fast._search.within_limits import search_within_limits
from kmeans_fast._sources.sampling import draw_distinct, new_seed
from kmeans_fast._sources.validation import Ranges

MAX_RESTART_ITERATIONS = 100
Start = Callable[[Problem, Random], Centers | Partition]


class OwnStart(NamedTuple):
    """An `init` for the estimators, which draw their starts as scikit-learn does."""

    start: Start


class ModelCenters(NamedTuple):
    """The centers of a model as `init`. They are not normalized again, which would round them."""

    centers: Centers


def automatic_start(effort: Effort, problem: Problem, random: Random) -> Centers | Partition:
    """Return the first centers, or a partition of all rows if the search has made one.

    The search needs centers that are means, so other metrics get the best of several plain runs. A
    single column in memory is solved exactly, unless the effort is content with a sample.
    """
    if not problem.is_searchable:
        problem.source.validate()
        return best_restart(problem, random, effort.restarts)
    if problem.limits is not None:
        free = problem._replace(limits=None)
        partition = free.partition(automatic_start(effort, free, random))
        return search_within_limits(problem, partition.without_bounds(), effort, random)
    if problem.is_one_dimensional and problem.source.whole and effort.final_gain is not None:
        problem.source.validate()
        return optimal_centers(problem)
    return search(problem, random, effort)


def best_restart(problem: Problem, random: Random, restarts: int) -> Centers:
    """Return the centers of the best of several runs from k-means++."""
    if restarts == 1:
        return problem.matched(kmeans_plusplus(problem, random))
    plan = Plan(default_rules(problem.source.n), MAX_RESTART_ITERATIONS, problem.clock)
    found: list[tuple[float, Centers]] = []
    while len(found) < restarts and not (found and problem.clock.expired):
        partition = problem.descend(kmeans_plusplus(problem, random), plan)
        found.append((partition.inertia, partition.centers))
    return min(found, key=lambda run: run[0])[1]


def random_rows(problem: Problem, random: Random) -> Centers:
    """Draw k different rows, in proportion to their weights. If fewer have weight, repeat them."""
    source, metric, k = problem.source, problem.metric, problem.k
    entropy = new_seed(random)

    def least_keys(rows: Rows) -> list[tuple[Indices, Floats]]:
        generator = np.random.default_rng([entropy, rows.start])
        numbers, keys = draw_distinct(rows.n, metric.effective_weights(rows), k, generator)
        return [(rows.start + numbers, keys)]

    if source.whole is not None and metric.effective_weights(source.whole) is None:
        numbers = np.random.default_rng(entropy).choice(source.n, k, replace=False)
    else:
        numbers, keys = map(np.concatenate, zip(*source.map_reduce(least_keys, add), strict=True))
        numbers = np.resize(numbers[np.lexsort((numbers, keys))[:k]], k)
    return metric.centers_on(source.take(numbers), problem.dtype)


def uniform_points(problem: Problem, random: Random) -> Centers:
    """Draw k points in the box that bounds the rows that have weight."""
    source, metric = problem.source, problem.metric

    def box(rows: Rows) -> Ranges:
        found = Ranges(np.full(rows.d, np.inf), np.full(rows.d, -np.inf), 0, 0)
        for _, piece in rows.pieces(rows.row_size):
            piece = with_weight(piece, metric)
            found = found.merge(Ranges.of(piece, metric)) if piece.n else found
        return found

    least, greatest = metric.bounding_box(*source.map_reduce(box, Ranges.merge)[:2])
    centers = np.empty((problem.k, source.d), problem.dtype)
    for part in np.array_split(centers, min(problem.k, 1 + centers.size // PIECE_ELEMENTS)):
        points = least + (greatest - least) * random.random(part.shape)
        part[:] = metric.centers_at(metric.unscaled(points), problem.dtype)
    return frozen(centers)


def given_centers(init: Any, problem: Problem, random: Random) -> Centers:
    """Return a validated copy of the user's centers.

    The copy may be huge. It is made only when the run starts, so that nothing else keeps it alive.
    """
    source, k, is_model = problem.source, problem.k, isinstance(init, ModelCenters)
    given = init.centers if is_model else init
    centers = read_centers(given, "init", problem.dtype, source.columns)
    if k == 1 and centers.shape == (source.d, 1):
        centers = centers.reshape(1, -1)
    if centers.shape != (k, source.d):
        raise ValueError(
            f"init must have k={k} rows of {source.d} columns, but has shape {centers.shape}"
        )
    centers = centers if is_model else problem.metric.centers_at(centers, problem.dtype)
    problem.metric.check_centers(centers, "init")
    return centers


STARTS: dict[str, Start] = {
    "k-means++": kmeans_plusplus,
    "random": random_rows,
    "uniform": uniform_points,
}


def read_start(init: Any, effort: str, n_init: int) -> Start:
    """Return the function that makes the start for `init`, or raise if the options conflict."""
    if isinstance(init, str) and one_of("init", init, ("auto", *STARTS)) == "auto":
        return partial(automatic_start, EFFORTS[effort])
    if effort != "normal":
        raise ValueError(f"effort={effort!r} needs init='auto'; any other start is plain Lloyd")
    if isinstance(init, OwnStart):
        return init.start
    if isinstance(init, str):
        return STARTS[init]
    if n_init > 1:
        raise ValueError("every run from given centres is the same, so n_init must be 1")
    return partial(given_centers, init)
