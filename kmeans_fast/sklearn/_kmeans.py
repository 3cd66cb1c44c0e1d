"""The `KMeans` estimator, which translates scikit-learn's parameters for `kmeans`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import StrOptions

from kmeans_fast._base.types import Data, EffortName, Keep, Scale
from kmeans_fast._lloyd.rules import read_rules
from kmeans_fast._metrics.built_in import MetricName
from kmeans_fast._metrics.custom import Metric
from kmeans_fast.sklearn._base import CenterEstimator, read_random
from kmeans_fast.sklearn._init import Init, check_enough_rows, translate_init
from kmeans_fast.sklearn._tolerance import Tolerance
from kmeans_fast.stop import Step, StopRule

# These parameters mean the same to `kmeans`.
PASSED_ON = ("size_min", "size_max", "effort", "keep", "max_iter", "max_memory", "progress")


class KMeans(CenterEstimator):
    """K-means clustering, with scikit-learn's parameters, attributes and random draws.

    The parameters from `metric` on are this library's own. `kmeans_fast.kmeans` has more on each.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "random", "uniform", "auto"}, array-like, KMeansModel or callable
        How the first centers are chosen. The default, "k-means++", is greedy k-means++. "random"
        draws rows, "uniform" draws points in the rows' bounding box, and "auto" is this library's
        own search. An array of shape (n_clusters, n_features) gives the centers. A model also
        brings its metric and scale. A function is called as `init(X, n_clusters, random_state)`.
    n_init : "auto" or int, default="auto"
        The number of runs. "auto" means 10 for "random", "uniform" and a function, and else one.
    max_iter : int, default=300
        The greatest number of iterations in a run.
    tol : float, default=1e-4
        A run stops once the centers' squared moves sum to no more than `tol` times the mean
        variance of the columns.
    verbose : int, default=0
        If it is not zero, each iteration prints its inertia.
    random_state : int, RandomState, Generator or None, default=None
        The source of the random draws. None means NumPy's global state.
    copy_x : bool, default=True
        It changes nothing, since X is never written to.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        It changes nothing, since every way to find the closest center gives the same answer.
    metric : {"euclidean", "cosine", "manhattan"} or Metric, default="euclidean"
        How distances are measured, and so where a cluster's center lies.
    scale : "standard", array-like, mapping or None, default=None
        What each column is divided by before distances are measured: its standard deviation, or a
        given divisor, in order or by name. The centers stay in the units of X.
    size_min, size_max : int, array-like of shape (n_clusters,) or None, default=None
        The least and the greatest number of rows in a cluster: one number, or one for each.
    effort : {"fast", "normal", "best"}, default="normal"
        How hard `init="auto"` searches. Any other start needs "normal".
    keep : {"best", "most_common"}, default="best"
        Which of several runs is kept: the one of least inertia, or the most common partition.
    stop : rule, callable, list of those or None, default=None
        More reasons to end a run, besides `tol`: rules from `kmeans_fast.stop`, or functions that
        take a `Step` and return True to stop.
    n_threads : int or None, default=None
        By default, all cores that the process may use. The number never changes the result.
    max_memory : int or None, default=None
        The number of bytes for caches and bounds. It never changes the result.
    callback : callable or None, default=None
        It is called with a `kmeans_fast.stop.Step` for the start and for each iteration.
    progress : bool or None, default=None
        Whether to show a progress bar. None shows one on a terminal, after two seconds.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centers. You may replace them or edit them in place, and the methods will follow.
    labels_ : ndarray of shape (n_samples,)
        The number of each row's cluster. After a fit on Dask, it is a lazy Dask array.
    inertia_ : float
        The weighted sum of the rows' costs. A Euclidean cost is the squared distance to the center.
    n_iter_ : int
        The number of iterations in the run that was kept, counted as scikit-learn counts them.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if X had names.
    model_ : KMeansModel
        The present centers, with the metric, the scale and the column names.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.KMeans(2, random_state=0).fit([[0, 0], [0, 1], [9, 9], [9, 8]]).labels_
    array([1, 1, 0, 0], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CenterEstimator._parameter_constraints,
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "callback": [callable, None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        metric: MetricName | Metric = "euclidean",
        scale: Scale = None,
        size_min: ArrayLike | None = None,
        size_max: ArrayLike | None = None,
        effort: EffortName = "normal",
        keep: Keep = "best",
        stop: StopRule | Sequence[StopRule] | None = None,
        n_threads: int | None = None,
        max_memory: int | None = None,
        callback: Callable[[Step], object] | None = None,
        progress: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.scale = scale
        self.size_min = size_min
        self.size_max = size_max
        self.effort = effort
        self.keep = keep
        self.stop = stop
        self.n_threads = n_threads
        self.max_memory = max_memory
        self.callback = callback
        self.progress = progress

    def fit(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters of X.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows to cluster. They may also be a `Chunks`, or a Dask array or frame.
        y : ignored
            It is accepted so that the estimator works in a pipeline.
        sample_weight : array-like of shape (n_samples,) or float, optional
            A weight of 0 or more for each row, or one for all rows. By default, each is 1.

        Returns
        -------
        self
            The estimator, now fitted.

        Raises
        ------
        ValueError
            If a parameter or a weight is not valid, if X has fewer rows than `n_clusters`, or if
            it has a value that is NaN, infinite or over 1e150.

        Warns
        -----
        ConvergenceWarning
            If X has fewer distinct rows than `n_clusters`. It is also a `KMeansWarning`.
        RuntimeWarning
            If `n_init` is over 1 but `init` gives the centers.
        KMeansWarning
            If a column of a frame looks like an identifier. The column is still used.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeans(2, init=[[0], [9]]).fit([[0], [2], [9]]).cluster_centers_.tolist()
        [[1.0], [9.0]]
        """
        self._validate_params()
        rows = self._read(X, reset=True)
        check_enough_rows(rows, self.n_clusters)
        self._n_init = self._count_runs(usual=10)
        tolerance = Tolerance(self.tol, rows, sample_weight is not None, self.n_threads)

        def watch(step: Step) -> None:
            if self.verbose:
                begun = "" if step.iteration else "Initialization complete\n"
                print(f"{begun}Iteration {step.iteration}, inertia {step.inertia}.")
            if self.callback is not None:
                self.callback(step)

        fit = self._run(
            rows,
            sample_weight,
            init=translate_init(self.init, self.n_clusters, rows, centered=True),
            n_init=self._n_init,
            stop=[tolerance, *([] if self.stop is None else read_rules(self.stop))],
            random_state=read_random(self.random_state),
            callback=watch if self.verbose or self.callback else None,
            **{name: getattr(self, name) for name in PASSED_ON},
        )
        met_tolerance = tolerance.ended(fit)
        settled = fit.stop_reason == "unchanged" and not met_tolerance
        # scikit-learn takes one more iteration to see that no row has moved.
        self.n_iter_ = min(fit.n_iter + settled, self.max_iter)
        if self.verbose and (settled or met_tolerance):
            within = f"center shift (squared and summed) within tolerance {tolerance.limit}"
            cause = "strict convergence" if settled else within
            print(f"Converged at iteration {self.n_iter_ - 1}: {cause}.")
        return self
