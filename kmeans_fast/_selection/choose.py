"""`choose_k`: fit a range of k, score each, and pick one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_fast._base.errors import one_of, whole_number
from kmeans_fast._base.types import Data, EffortName, InitName, Keep, Scale, Seed
from kmeans_fast._inputs.arrays import is_sparse
from kmeans_fast._inputs.options import read_random_state
from kmeans_fast._lloyd.rules import SMALL_GAIN
from kmeans_fast._lloyd.size_limits import read_limits
from kmeans_fast._metrics.built_in import MetricName
from kmeans_fast._metrics.custom import Metric
from kmeans_fast._options import Options
from kmeans_fast._search.effort import EFFORTS
from kmeans_fast._selection.choice import Choice
from kmeans_fast._selection.comparison import INDICES, Comparison, IndexName
from kmeans_fast._selection.sweep import Sweep
from kmeans_fast._sources.fitting import check_count, check_for_fitting
from kmeans_fast.stop import Step, StopRule


def choose_k(
    X: Data,
    ks: Iterable[int],
    index: IndexName = "elbow",
    *,
    sample_size: int | None = 5000,
    metric: MetricName | Metric = "euclidean",
    scale: Scale = None,
    sample_weight: ArrayLike | None = None,
    size_min: int | None = None,
    size_max: int | None = None,
    init: InitName = "auto",
    effort: EffortName = "normal",
    n_init: int = 1,
    keep: Keep = "best",
    stop: StopRule | Sequence[StopRule] | None = None,
    max_iter: int = 300,
    random_state: Seed = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callable[[Step], object] | None = None,
    progress: bool | None = None,
) -> Choice:
    """Cluster X for each k in `ks`, and pick the k that scores best.

    The largest k is fitted first, and each smaller one starts from the solution above it, with its
    closest centers merged. The inertia therefore never rises with k, unless there are size limits,
    ``keep="most_common"``, or a `kf.Metric` whose update can raise it. The indices also need k=1,
    one k below the range and three above it, so those are fitted too.

    The options from `metric` on apply to every k. `kf.kmeans` describes them in full.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix or Chunks of shape (n, d)
        The rows to cluster, in any form that `kf.kmeans` takes.
    ks : iterable of int
        The numbers of clusters to try, such as ``range(2, 11)``. They need not be consecutive.
    index : str, default="elbow"
        The score by which k is chosen.

        - "elbow" is what the k-th center gains, divided by the most that one of the next three
          gains. A gain is the fall in the logarithm of the inertia. The highest wins.
        - "silhouette" is how much closer rows are to their own cluster than to the next. The
          highest wins.
        - "calinski_harabasz" is the variance between clusters divided by that within them. The
          highest wins.
        - "davies_bouldin" is the mean of each cluster's worst overlap with another. The lowest
          wins.
        - "gap" is how far the inertia lies below that of uniform random rows. The smallest k
          within two standard errors of the highest wins. It is the only index that can choose
          k=1, and it needs dense X.
    sample_size : int or None, default=5000
        About how many rows the silhouette is estimated from. None uses all of them.
    metric : {"euclidean", "cosine", "manhattan"} or Metric, default="euclidean"
        How distances are measured, both in the fits and in every index.
    scale : "standard", array-like of shape (d,) or dict, optional
        What each column is divided by: its standard deviation, or given divisors.
    sample_weight : array-like of shape (n,), optional
        The weight of each row. A whole number acts as that many copies of the row.
    size_min, size_max : int, optional
        The fewest and the most rows of a cluster. Every k in `ks` must be able to meet them.
    init : {"auto", "k-means++", "random", "uniform"}, default="auto"
        How the largest k starts, and any further runs. With "auto", small inputs also search on
        from each merged start. Centers cannot be given, since they would suit only one k.
    effort : {"fast", "normal", "best"}, default="normal"
        How hard ``init="auto"`` searches.
    n_init : int, default=1
        The number of runs for each k: one from the merged start, and the rest from new starts.
    keep : {"best", "most_common"}, default="best"
        Whether each k keeps its run of least inertia, or its most common partition.
    stop : rule, callable or list of those, optional
        When each run ends; see `kf.stop`. A `kf.stop.TimeLimit` spans all k. Once it has passed,
        the remaining k are only merged and labeled.
    max_iter : int, default=300
        The most updates of the centers in one run.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        The source of randomness. By default, it is NumPy's global random state.
    n_threads : int, optional
        The number of threads. By default, there is one for each core that the process may use.
    max_memory : int, optional
        The number of bytes that may be spent on caches and distance bounds, which only add speed.
    callback : callable, optional
        A function that is called with each `kf.stop.Step` of each k, even those outside `ks`.
    progress : bool, optional
        Whether to show one progress line for the whole call. By default, it appears after two
        seconds on a terminal or in a notebook, if tqdm is installed.

    Returns
    -------
    Choice
        It holds the `best_k` and its `fit`, the `models` for all k, and a `table` of the scores.
        It prints as that table, and its `plot` draws it.

    Raises
    ------
    ValueError
        If `ks` is empty or has a k outside 1 to n, if all rows are the same, if the index has no
        value for any k, if the inertia of any k that is fitted overflows float64, or if X or an
        option has a value that `kf.kmeans` would refuse.
    TypeError
        If `ks` is not an iterable of whole numbers, or `init` is not a name.

    Warns
    -----
    KMeansWarning
        If the best k may lie outside the range, if time runs out, if X has too few distinct rows
        for the larger k, or if a frame has an index or an identifier among its columns.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> choice = kf.choose_k([1, 2, 3, 11, 12, 13, 21, 22, 23], range(2, 6), random_state=0)
    >>> choice.best_k, choice.fit.inertia
    (3, 6.0)
    >>> list(choice.models)
    [2, 3, 4, 5]
    """
    if one_of("index", index, INDICES) == "gap" and is_sparse(X):
        raise ValueError("index='gap' needs dense X, since it compares X with a box full of rows")
    if not isinstance(init, str):
        raise TypeError("init must be the name of a start here: centres would suit only one k")
    size = None if sample_size is None else whole_number("sample_size", sample_size, 2)
    options = Options(
        metric=metric,
        scale=scale,
        sample_weight=sample_weight,
        init=init,
        effort=effort,
        n_init=n_init,
        keep=keep,
        stop=stop,
        max_iter=max_iter,
        n_threads=n_threads,
        max_memory=max_memory,
        callback=callback,
        progress=progress,
    )
    random, start = read_random_state(random_state), options.start()
    X, options = options.without_identifiers(X)
    with options.clock() as clock:
        source = options.open(X)
        wanted = read_ks(ks, source.n)
        limits_for = None
        if size_min is not None or size_max is not None:
            limits_for = partial(read_limits, source, size_min=size_min, size_max=size_max)
            for k in wanted:
                limits_for(k)  # This refuses limits that cannot be met.
        check_for_fitting(source)
        # The indices compare small differences of inertia, so no effort stops sooner than usual.
        gain = min(EFFORTS[effort].final_gain or SMALL_GAIN, SMALL_GAIN)
        sweep = Sweep(
            source,
            None if source.weights is None else np.asarray(source.weights),
            start,
            options.plan(source.n, gain, clock),
            random,
            EFFORTS[effort] if options.is_auto else None,
            options.n_init,
            keep,
            limits_for,
        )
        return Comparison(sweep, wanted, index, size or source.n).choose()


def read_ks(given: Any, n: int) -> list[int]:
    """Check the `ks` option for n rows, and return its distinct values in rising order."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"ks must be the k to try, such as range(2, 11), not {given!r}")
    ks = set()
    for k in given:
        ks.add(whole_number("every k in ks", k, 1))
        check_count(k, n)
    if not ks:
        raise ValueError("ks is empty")
    return sorted(ks)
