"""The front door: options in, a fit out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from kmeans_fast._auto import automatic_start
from kmeans_fast._block import Setting
from kmeans_fast._clock import Clock
from kmeans_fast._effort import EFFORTS
from kmeans_fast._errors import one_of, warn, whole_number
from kmeans_fast._fit import Fit, finish, in_given_weights
from kmeans_fast._identifiers import without_identifiers
from kmeans_fast._input import center_type, read_centers
from kmeans_fast._limits import limit_sizes
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._machine import thread_count
from kmeans_fast._metrics import Space
from kmeans_fast._model import KMeansModel
from kmeans_fast._options import read_options
from kmeans_fast._partition import Partition
from kmeans_fast._restarts import keep_one
from kmeans_fast._rules import FIXED_POINT_ROWS, SMALL_GAIN
from kmeans_fast._scale import read_scale, standard_scale
from kmeans_fast._source import Source, open_source
from kmeans_fast._starts import STARTS, OwnStart, Problem, Start, read_random_state
from kmeans_fast._survey import check_for_fitting
from kmeans_fast._types import Centers, Random, Seed, frozen
from kmeans_fast._weights import rescaled
from kmeans_fast.stop import Step, StopRule


class Default(str):
    """It reads as the name in a signature, yet can be told from the same name given outright."""


DEFAULT_METRIC = Default("euclidean")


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
    if metric is DEFAULT_METRIC:
        metric = str(metric)
    elif isinstance(init, Fit | KMeansModel):
        check_same_metric(metric, init.model if isinstance(init, Fit) else init)
    if not isinstance(init, Fit | KMeansModel):  # A model brings its own columns.
        features = without_identifiers(X)
        X, scale, init = features.X, features.narrow(scale, "scale"), features.narrow(init, "init")
    fit = find_clusters(
        X,
        k,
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
    if fit._n_distinct is not None:
        warn(
            f"X has only {fit._n_distinct} distinct rows of positive weight, fewer than k={k}. "
            "The spare centres repeat the others, and their clusters are empty"
        )
    return fit


def find_clusters(
    X: Any,
    k: int,
    *,
    init: Any,
    metric: Any = "euclidean",
    scale: Any = None,
    sample_weight: Any = None,
    size_min: Any = None,
    size_max: Any = None,
    random_state: Seed = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    **run_options: Any,
) -> Fit:
    """`kmeans` as the estimators need it: on all columns, and with no warning of spare centres."""
    k, options = whole_number("k", k, 1), read_options(**run_options)
    with Clock(progress, options.time_limit) as clock:
        init = init.model if isinstance(init, Fit) else init
        model = init if isinstance(init, KMeansModel) else None
        weights, weight_unit = rescaled(sample_weight)
        source = open_rows(
            X, weights, metric, scale, model, thread_count(n_threads), options.budget
        )
        check_count(k, source.n)
        if size_min is not None or size_max is not None:
            source = limit_sizes(source, k, size_min, size_max)
        is_auto = isinstance(init, str) and init == "auto"
        gain = options.effort.final_gain if is_auto else SMALL_GAIN
        rules = options.rules_for(source.n, gain or SMALL_GAIN)
        plan = Plan(rules, options.max_iter, clock, options.callback, weight_unit)
        if gain is None and options.uses_default_rule and is_sampled(source):
            # The rows are labelled only once, so bounds would never be used.
            plan = plan._replace(max_iter=0, reason_at_max_iter="effort")
            source = source.under(source.setting._replace(max_memory=0))
        start = read_start(init, options.effort_name, k, options.n_init, source)
        start = start if is_auto else partial(assigned, start)
        checked = check_for_fitting(source, is_auto or not isinstance(init, str | OwnStart))
        problem, random = Problem(source, k, clock, checked), read_random_state(random_state)

        def run(number: int) -> Fit:
            clock.prefix = f"run {number + 1} of {options.n_init}, " if options.n_init > 1 else ""
            return finish(lloyd(source, start(problem, random), plan))

        fit = keep_one(source, run, options.n_init, options.keep, clock)
    return in_given_weights(fit, weight_unit)


def open_rows(
    X: Any,
    weights: Any,
    metric: Any,
    scale: Any,
    model: KMeansModel | None,
    n_threads: int,
    budget: int | None,
) -> Source:
    """The rows, in the space that the options or the starting model call for."""
    if model is not None:
        if metric != "euclidean":  # An estimator cannot tell that from its default.
            check_same_metric(metric, model)
        if scale is not None:
            raise ValueError("a model in init brings its own scale; to change it, pass its centers")
        metric, scale = model.metric, model._space.scale
    setting = Setting(Space(metric, None), n_threads, budget)
    source = open_source(X, weights, setting, model.columns if model else None)
    if model is not None:
        if source.d != model.d:
            raise ValueError(f"X has {source.d} columns, but the model in init has {model.d}")
        source.columns = model.columns or source.columns
    if scale is None or source.n == 0:
        return source
    if isinstance(scale, str):
        one_of("scale", scale, ("standard",))
        scale = standard_scale(source)
    space = Space(metric, read_scale(scale, source.d, source.columns))
    return source.under(setting._replace(space=space))


def check_same_metric(metric: Any, model: KMeansModel) -> None:
    if metric != model.metric:
        raise ValueError(
            f"metric is {metric!r}, but the model in init has {model.metric!r}. "
            "Leave metric out to keep the model's; to change it, pass its centers"
        )


def is_sampled(source: Source) -> bool:
    """Whether the search leaves centres that are already the means of a sample's clusters."""
    setting = source.setting
    return source.n >= FIXED_POINT_ROWS and setting.space.has_means and setting.constrained is None


def check_count(k: int, n: int) -> None:
    if n == 0:
        raise ValueError("X has no rows")
    if k > n:
        raise ValueError(f"k is {k}, but X has only {n} rows")
    if k >= 2**31:
        raise ValueError(f"k must be under 2**31, not {k}")


def read_start(init: Any, effort: str, k: int, n_init: int, source: Source) -> Start:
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
    return lambda problem, random: given_centers(init, k, source)


def given_centers(init: Any, k: int, source: Source) -> Centers:
    """A copy, made only when the run starts, so that nothing else keeps it: it may be huge."""
    dtype, space = center_type(source.dtype), source.setting.space
    is_model = isinstance(init, KMeansModel)
    centers = read_centers(init._centers if is_model else init, "init", dtype, source.columns)
    if k == 1 and centers.shape == (source.d, 1):
        centers = centers.reshape(1, -1)
    if centers.shape != (k, source.d):
        raise ValueError(
            f"init must have k={k} rows of {source.d} columns, but has shape {centers.shape}"
        )
    given = frozen(space.tidy(centers, dtype)) if space.unit and not is_model else centers
    space.check_centers(given, "init")
    return given


def assigned(start: Start, problem: Problem, random: Random) -> Partition:
    """No name holds the centres, so they are freed as soon as empty clusters are repaired."""
    partition = Partition(problem.source)
    partition.assign(cast(Centers, start(problem, random)))
    return partition
