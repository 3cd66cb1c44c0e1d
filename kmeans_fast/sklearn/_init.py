"""The `init` parameter, with scikit-learn's meaning, its checks and its random draws."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_fast._base.types import Centers, InitName, Random
from kmeans_fast._inputs.arrays import NamedArray, numbers, read_centers
from kmeans_fast._inputs.columns import listed
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._model import KMeansModel
from kmeans_fast._options import Options
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.starts import OwnStart, random_rows
from kmeans_fast._streams.candidates import row_weights

type Init = InitName | ArrayLike | KMeansModel | Callable[..., ArrayLike]


def check_enough_rows(rows: Any, n_clusters: int) -> None:
    if isinstance(rows, NamedArray) and (n := rows.data.shape[0]) < n_clusters:
        raise ValueError(f"n_samples={n} should be >= n_clusters={n_clusters}.")


def translate_init(init: Any, k: int, rows: Any, centered: bool) -> Any:
    """Return `init` as `kmeans` takes it.

    With `centered`, a function is given dense rows less their mean, as in scikit-learn's `KMeans`.
    """
    if isinstance(init, str):
        return OwnStart(draw_like_sklearn) if init == "random" else init
    if callable(init):
        return OwnStart(partial(call_function, init, centered))
    if not isinstance(rows, NamedArray):
        return init
    if not isinstance(init, KMeansModel):
        check_shape(np.shape(init), k, rows.data.shape[1])
        return numbers(init, "init")  # A frame's columns go by position.
    if rows.columns and init.columns and rows.columns != init.columns:
        raise ValueError(
            f"X has the columns {listed(rows.columns)}, but the model in init has "
            f"{listed(init.columns)}"
        )
    return init


def check_shape(shape: tuple[int, ...], k: int, d: int) -> None:
    if shape != (k, d):
        wanted = f"clusters {k}" if shape[:1] != (k,) else f"features of the data {d}"
        raise ValueError(
            f"The shape of the initial centers {shape} does not match the number of {wanted}."
        )


def draw_like_sklearn(problem: Problem, random: Random) -> Centers:
    """Draw k rows as scikit-learn does, if they are in memory and k of them have weight."""
    if (rows := problem.source.whole) is None:
        return random_rows(problem, random)
    weights = row_weights(rows, problem.metric)
    shares = weights / weights.sum()
    if np.count_nonzero(shares) < problem.k:
        return random_rows(problem, random)
    chosen = random.choice(rows.n, problem.k, replace=False, p=shares)
    return problem.metric.centers_on(rows.take(chosen), problem.dtype)


def call_function(
    function: Callable[..., Any], centered: bool, problem: Problem, random: Random
) -> Centers:
    """Return the centers that a user's function chooses from a copy of the rows."""
    source, k = problem.source, problem.k
    if source.whole is None:
        raise ValueError("init can be a function only where X is in memory")
    X, origin = source.whole.data.astype(problem.dtype), 0.0
    if centered and problem.metric.is_euclidean and problem.metric.dense_points(source.whole):
        origin = X.mean(axis=0)
        X -= origin
    centers = read_centers(function(X, k, random_state=random), "init", problem.dtype)
    check_shape(centers.shape, k, source.d)
    return given_start(centers + origin, problem, random)


def given_start(init: Any, problem: Problem, random: Random) -> Centers:
    """Draw the start that a translated `init` stands for."""
    start = Options(init=init).start()(problem, random)
    return start.centers if isinstance(start, Partition) else start
