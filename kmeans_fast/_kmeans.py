"""The front door: options in, a fit out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from kmeans_fast._base.errors import warn, whole_number
from kmeans_fast._base.types import Seed
from kmeans_fast._fit import Fit, finish, in_given_weights
from kmeans_fast._inputs.random_state import read_random_state
from kmeans_fast._lloyd.loop import Run, lloyd
from kmeans_fast._lloyd.restarts import keep_one
from kmeans_fast._lloyd.rules import FIXED_POINT_ROWS, SMALL_GAIN
from kmeans_fast._lloyd.size_limits import read_limits
from kmeans_fast._options import DEFAULT_METRIC, Options
from kmeans_fast._search.effort import EFFORTS
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.starts import OwnStart
from kmeans_fast._sources.fitting import check_count, check_for_fitting
from kmeans_fast.stop import Step, StopRule


def kmeans(
    X: Any,
    k: int,
    *,
    metric: Any = DEFAULT_METRIC,
    scale: Any = None,
    sample_weight: Any = None,
    size_min: Any = None,
    size_max: Any = None,
    init: Any = "auto",
    effort: str = "normal",
    n_init: int = 1,
    keep: str = "best",
    stop: StopRule | Sequence[StopRule] | None = None,
    max_iter: int = 300,
    random_state: Seed = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callable[[Step], object] | None = None,
    progress: bool | None = None,
) -> Fit:
    """Find k clusters among the rows of X.

    Args:
        X: rows of numbers: an array, a memory map, a list, a pandas or Polars frame, a SciPy
            sparse matrix, a Dask array or `kf.Chunks`. A flat sequence is one-dimensional points.
            A frame's column of vectors stands for its d columns. An index or an identifier among
            a frame's columns is left out, with a warning.
        k: the number of clusters.
        metric: "euclidean", "cosine", "manhattan", or a `kf.Metric`.
        scale: "standard", or a divisor for each column, in order or by name. Centres stay in the
            units of X.
        sample_weight: one for each row; a whole number acts as that many copies.
        size_min, size_max: limits on the rows of a cluster: one number, or one for each cluster.
        init: "auto" searches for good centres. The others start plain Lloyd iterations:
            "k-means++", "random" (rows), "uniform" (in the bounding box), an array of centres,
            or a model, whose metric, scale, column names and numbering carry over.
        effort: how hard "auto" searches: "fast", "normal" or "best".
        n_init: how many runs to make.
        keep: the "best" run, or the "most_common" partition.
        stop: a rule from `kf.stop`, a function of a `Step`, or a list of which the first to fire
            ends the run. By default, fewer than 5,000 rows run until nothing changes, and more
            until an iteration gains under 0.01% of the inertia (0.04% after "auto").
        max_iter: the most centre updates.
        random_state: an int, a RandomState or a Generator; None is NumPy's global state.
        n_threads: by default, the cores that the process may use. It never changes the result.
        max_memory: bytes for caches and bounds, which never change the result either.
        callback: is given each `Step`, from the start.
        progress: whether to show a bar. None shows one on a terminal, after two seconds.

    >>> fit = kmeans([[0, 0], [0, 1], [9, 9], [9, 8]], 2, random_state=0)
    >>> fit.sizes, fit.inertia
    (array([2, 2]), 1.0)
    """
    options = Options(
        metric=metric,
        scale=scale,
        sample_weight=sample_weight,
        size_min=size_min,
        size_max=size_max,
        init=init,
        effort=effort,
        n_init=n_init,
        keep=keep,
        stop=stop,
        max_iter=max_iter,
        random_state=random_state,
        n_threads=n_threads,
        max_memory=max_memory,
        callback=callback,
        progress=progress,
    )
    X, options = options.without_identifiers(X)
    fit = find_clusters(X, k, options)
    if fit._n_distinct is not None:
        warn(
            f"X has only {fit._n_distinct} distinct rows of positive weight, fewer than k={k}. "
            "The spare centres repeat the others, and their clusters are empty"
        )
    return fit


def find_clusters(X: Any, k: int, options: Options) -> Fit:
    """Do as `kmeans`, but on all columns and with no warning, as the estimators need it."""
    k = whole_number("k", k, 1)
    with options.clock() as clock:
        source = options.open(X)
        check_count(k, source.n)
        problem = Problem(
            source, k, clock, read_limits(source, k, options.size_min, options.size_max)
        )
        gain = EFFORTS[options.effort].final_gain if options.is_auto else SMALL_GAIN
        plan = options.plan(source.n, gain or SMALL_GAIN, clock)
        if gain is None and options.uses_default_rule and ends_on_sample_means(problem):
            # The rows are labelled only once, so bounds would never be used.
            plan = plan._replace(max_iter=0, reason_at_max_iter="effort")
            source = source.replace(resources=source.resources._replace(max_memory=0))
            problem = problem._replace(source=source)
        start, random = options.start(), read_random_state(options.random_state)
        check_for_fitting(
            source, labels_first=options.is_auto or not isinstance(options.init, str | OwnStart)
        )

        def run(number: int) -> Run:
            clock.prefix = f"run {number + 1} of {options.n_init}, " if options.n_init > 1 else ""
            return lloyd(problem.partition(start(problem, random)), plan)

        fit = keep_one(run, finish, options.n_init, options.keep, clock)
    return in_given_weights(fit, source.weight_unit)


def ends_on_sample_means(problem: Problem) -> bool:
    """Whether the search leaves centers that are already the means of a sample's clusters."""
    return problem.source.n >= FIXED_POINT_ROWS and problem.is_searchable and problem.limits is None
