"""`kmeans`, the main function: it reads the options, makes the runs and keeps one."""

from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike

from kmeans_fast._base.errors import warn, whole_number
from kmeans_fast._base.types import Data, EffortName, InitName, Keep, Scale, Seed
from kmeans_fast._fit import Fit, in_given_weights, keep_one
from kmeans_fast._inputs.options import read_random_state
from kmeans_fast._lloyd.loop import Run, lloyd
from kmeans_fast._lloyd.rules import FIXED_POINT_ROWS, SMALL_GAIN
from kmeans_fast._lloyd.size_limits import read_limits
from kmeans_fast._metrics.built_in import MetricName
from kmeans_fast._metrics.custom import Metric
from kmeans_fast._model import KMeansModel
from kmeans_fast._options import DEFAULT_METRIC, Options
from kmeans_fast._search.effort import EFFORTS
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.starts import OwnStart
from kmeans_fast._sources.fitting import check_count, check_for_fitting
from kmeans_fast.stop import Step, StopRule


def kmeans(
    X: Data,
    k: int,
    *,
    metric: MetricName | Metric = DEFAULT_METRIC,
    scale: Scale = None,
    sample_weight: ArrayLike | None = None,
    size_min: ArrayLike | None = None,
    size_max: ArrayLike | None = None,
    init: InitName | ArrayLike | KMeansModel | Fit = "auto",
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
) -> Fit:
    """Find k clusters among the rows of X.

    k-means places k centers so that the inertia, the sum of the squared distances from the rows to
    their closest centers, is small. By default, this function first searches for good centers, and
    then refines them with Lloyd's algorithm, so there is seldom a need to choose a start or to
    make several runs. X is never changed.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix or Chunks of shape (n, d)
        The rows to cluster: a NumPy array or memory map, a list of rows, a pandas, Polars or Arrow
        frame, a SciPy sparse matrix, a Dask array or frame, or `kf.Chunks`. A flat sequence is n
        rows of one column. In a frame, a column of vectors counts as one column for each element,
        and a column that is an index or an identifier is left out, with a warning.
    k : int
        The number of clusters, from 1 to n. `kf.choose_k` helps to choose it.
    metric : {"euclidean", "cosine", "manhattan"} or Metric, default="euclidean"
        How the distance from a row to a center is measured.

        - "euclidean" is ordinary k-means, where a center is the mean of its rows.
        - "cosine" is spherical k-means, where only the direction of a row matters.
        - "manhattan" is k-medians, where a center is the median of its rows in each column.
        - A `kf.Metric` supplies your own distance and center.

        The last two need X to be dense and in memory.
    scale : "standard", array-like of shape (d,) or dict, optional
        What each column is divided by before distances are measured. "standard" uses each column's
        standard deviation. A dict or a pandas Series gives the divisors by column name. The model
        keeps them, so centers and new rows stay in the units of X, while distances and the inertia
        are in scaled units. By default, nothing is scaled.
    sample_weight : array-like of shape (n,), optional
        The weight of each row. A whole number acts as that many copies of the row. A row of weight
        0 gets a label, but moves no center. Weights must be finite, not negative, and not all
        zero. By default, every row has weight 1.
    size_min : int or array-like of shape (k,), optional
        The fewest rows that a cluster may have: one number for all, or one for each cluster. Size
        limits need X to be dense and in memory. Under them, a row may be given to a center that is
        not its closest.
    size_max : int or array-like of shape (k,), optional
        The most rows that a cluster may have: one number for all, or one for each cluster.
    init : str, array-like of shape (k, d), KMeansModel or Fit, default="auto"
        Where Lloyd's iterations start.

        - "auto" searches for good centers, as hard as `effort` says.
        - "k-means++" uses greedy k-means++, as scikit-learn does.
        - "random" draws k different rows, in proportion to their weights.
        - "uniform" draws k points in the box that bounds the rows.
        - An array or a frame gives the centers themselves.
        - A model or a fit gives its centers. Its metric, scale, column names and cluster numbers
          carry over, so naming another `metric`, or any `scale`, is an error.
    effort : {"fast", "normal", "best"}, default="normal"
        How hard ``init="auto"`` searches. "fast" suits codebooks and vector indexes, and "best"
        suits results that are to be published or compared. With any other `init`, it must be left
        at "normal".
    n_init : int, default=1
        The number of runs, each from a new start. It must be 1 if `init` gives the centers.
    keep : {"best", "most_common"}, default="best"
        Which of several runs to return: the one with the least inertia, or one with the partition
        that most runs reached. "most_common" needs `n_init` to be more than 1.
    stop : rule, callable or list of those, optional
        When the iterations end: a rule from `kf.stop`, a function that takes a `kf.stop.Step` and
        returns true to stop, or a list of which the first to fire ends the run. A run always ends
        when no row changes cluster, and by default that is the only rule for fewer than 5,000
        rows. With more, it also ends once an iteration gains under 0.01% of the inertia. After
        ``init="auto"``, the effort sets that share instead, and "normal" sets 0.04%. Any rule but
        a `kf.stop.TimeLimit` replaces the default.
    max_iter : int, default=300
        The most updates of the centers in one run, not counting the search before them. With 0,
        the rows are only labeled.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        The source of randomness. Pass an int to get the same result from every call. By default,
        NumPy's global random state is used.
    n_threads : int, optional
        The number of threads. By default, there is one for each core that the process may use. It
        never changes the result.
    max_memory : int, optional
        The number of bytes that may be spent on copies, caches and bounds, which only add speed
        and never change the result. For an array in memory, the default is its size up to 1 GB,
        but at least 1.5 for each element plus 16 for each row. For rows on disk it is 256 MB.
    callback : callable, optional
        A function that is called with a `kf.stop.Step` at the start of each run's iterations, and
        after every one. What it returns is ignored.
    progress : bool, optional
        Whether to show a progress line on standard error, which needs tqdm. By default, it appears
        once a call has run for two seconds on a terminal or in a notebook, if tqdm is installed.

    Returns
    -------
    Fit
        The clustering. Its main attributes are `labels`, `centers`, `inertia` and `sizes`. Its
        `predict` labels new rows, its `summary` tabulates the clusters, and its `model` can be
        saved.

    Raises
    ------
    ValueError
        If X holds NaN, infinity or values beyond 1e150, if it has fewer than k rows, if an option
        has a bad value, if the size limits cannot be met, or if the inertia overflows float64.
    TypeError
        If X does not hold real numbers, or an option has the wrong type.

    Warns
    -----
    KMeansWarning
        If X has fewer than k distinct rows, so that some clusters are empty, or if a frame has a
        column that is, or may be, an index or an identifier.

    See Also
    --------
    choose_k : Cluster for a range of k, and pick the best.
    KMeans : The same algorithm as a scikit-learn estimator.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> X = [[0, 0], [0, 1], [9, 9], [9, 8]]
    >>> fit = kf.kmeans(X, 2, random_state=0)
    >>> fit.sizes, fit.inertia
    (array([2, 2]), 1.0)

    Given centers fix the clusters' numbers. The fit then labels new rows too.

    >>> fit = kf.kmeans(X, 2, init=[[0, 0], [5, 5]])
    >>> fit.labels
    array([0, 0, 1, 1], dtype=int32)
    >>> fit.centers
    array([[0. , 0.5],
           [9. , 8.5]])
    >>> fit.predict([[1, 1], [8, 8]])
    array([0, 1], dtype=int32)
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


def find_clusters(X: Data, k: int, options: Options) -> Fit:
    """Do the work of `kmeans`, without its warnings and without dropping identifier columns.

    The estimators call this directly, since scikit-learn's rules differ on both points.
    """
    k = whole_number("k", k, 1)
    with options.clock() as clock:
        source = options.open(X)
        check_count(k, source.n)
        limits = read_limits(source, k, options.size_min, options.size_max)
        problem = Problem(source, k, clock, limits)
        gain = EFFORTS[options.effort].final_gain if options.is_auto else SMALL_GAIN
        plan = options.plan(source.n, gain or SMALL_GAIN, clock)
        if gain is None and options.uses_default_rule and ends_on_sample_means(problem):
            # The rows are labeled only once, so distance bounds would never be used.
            plan = plan._replace(max_iter=0, reason_at_max_iter="effort")
            source = source.replace(resources=source.resources._replace(max_memory=0))
            problem = problem._replace(source=source)
        start, random = options.start(), read_random_state(options.random_state)
        labels_first = options.is_auto or not isinstance(options.init, str | OwnStart)
        check_for_fitting(source, labels_first=labels_first)

        def run(number: int) -> Run:
            clock.prefix = f"run {number + 1} of {options.n_init}, " if options.n_init > 1 else ""
            return lloyd(problem.partition(start(problem, random)), plan)

        fit = keep_one(run, options.n_init, options.keep, clock)
    return in_given_weights(fit, source.weight_unit)


def ends_on_sample_means(problem: Problem) -> bool:
    """Return whether the search leaves centers that are the means of a sample's clusters."""
    return problem.source.n >= FIXED_POINT_ROWS and problem.is_searchable and problem.limits is None
