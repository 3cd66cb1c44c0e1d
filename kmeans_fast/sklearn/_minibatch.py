"""The `MiniBatchKMeans` estimator, which starts a `Stream` and feeds it batches."""

import warnings
from copy import copy
from functools import cached_property, partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.pickling import State
from kmeans_fast._base.types import Centers, Data, Labels, Random, Scale, Seed
from kmeans_fast._inputs.arrays import NamedArray
from kmeans_fast._inputs.chunks import is_streamed
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import thread_count
from kmeans_fast._results.clustering import check_inertia
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources import open_source
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.fitting import check_for_fitting
from kmeans_fast._streams.candidates import Candidates
from kmeans_fast._streams.running_scale import RunningScale
from kmeans_fast._streams.stream import Stream
from kmeans_fast.sklearn._base import AMOUNT, COUNT, CenterEstimator, read_random, spread_weight
from kmeans_fast.sklearn._batches import STEP_RATIO, Sampler, take_steps
from kmeans_fast.sklearn._init import Init, check_enough_rows, given_start, translate_init
from kmeans_fast.sklearn._tolerance import mean_variance

MAX_KEPT_BYTES = 1 << 23  # A larger batch is labelled at once, so that no copy of it is kept.


class MiniBatchKMeans(CenterEstimator):
    """Mini-batch k-means, with scikit-learn's parameters and attributes but its own steps.

    Each center is a running mean of its rows, in which later rows count for more. The batches of
    `partial_fit` may come sorted, and may have outliers: rows far from every center get a center
    once there is enough evidence of a new cluster. A seed does not give scikit-learn's centers.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "random", "uniform", "auto"}, array-like, KMeansModel or callable
        How the first centers are chosen. The default, "k-means++", is greedy k-means++. "random"
        draws rows, "uniform" draws points in the rows' bounding box, and "auto" is this library's
        own search. An array of shape (n_clusters, n_features) gives the centers. A model also
        brings its metric and scale. A function is called as `init(X, n_clusters, random_state)`.
    max_iter : int, default=100
        `fit` draws at most this many times as many rows as X has.
    batch_size : int, default=1024
        The number of rows in a step of `fit`. `partial_fit` takes one step on all that it is given.
    verbose : int, default=0
        If it is not zero, each step of `fit` prints its batch's mean inertia.
    compute_labels : bool, default=True
        Whether to give `labels_` and the exact `inertia_` for the rows that were last passed.
    random_state : int, RandomState, Generator or None, default=None
        The source of the random draws. None means NumPy's global state.
    tol : float, default=0.0
        If it is not zero, `fit` stops once the centers' squared moves in a step are this small,
        relative to the mean variance of the columns.
    max_no_improvement : int or None, default=10
        `fit` stops once the smoothed inertia has not fallen for this many steps. None turns it off.
    init_size : int or None, default=None
        The number of rows that a start is drawn from. By default, it is three batches.
    n_init : "auto" or int, default="auto"
        The number of starts, of which only the best is run. "auto" means 3 for "random", "uniform"
        and a function, and else one.
    reassignment_ratio : float, default=0.01
        A center with less than this share of the largest one's weight is moved, unless it is well
        apart from the others. At 0, no center is ever reassigned, not even to a new cluster in a
        sorted stream.
    metric : {"euclidean", "cosine"}, default="euclidean"
        How distances are measured.
    scale : "standard", array-like, mapping or None, default=None
        What each column is divided by before distances are measured: its standard deviation, or a
        given divisor, in order or by name. The centers stay in the units of X.
        In `partial_fit`, a first batch of 10 rows fixes the "standard" divisor of each column that
        varies in it. Any other follows its column's deviation until that has varied for 200 rows.
    n_threads : int or None, default=None
        By default, all cores that the process may use. The number never changes the result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centers. You may replace them or edit them in place, and the methods will follow.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row that was last passed. It exists only with `compute_labels`.
    inertia_ : float
        The weighted sum of those rows' costs. Without `compute_labels`, `fit` estimates it from its
        batches, and `partial_fit` does not give it.
    n_iter_ : int
        The number of passes over X that the batches of `fit` amount to, rounded up.
    n_steps_ : int
        The number of batches so far.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if X had names.
    model_ : KMeansModel
        The present centers, with the metric, the scale and the column names.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> model = kf.MiniBatchKMeans(2, random_state=0)
    >>> for batch in [[1.0]], [[2.0], [90.0]], [[92.0]]:
    ...     _ = model.partial_fit(batch)
    >>> model.predict([[0.0], [3.0], [100.0]])
    array([0, 0, 1], dtype=int32)
    """

    n_steps_: int

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CenterEstimator._parameter_constraints,
        "batch_size": [COUNT],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [COUNT, None],
        "reassignment_ratio": [AMOUNT],
        "metric": [StrOptions({"euclidean", "cosine"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | Literal["auto"] = "auto",
        reassignment_ratio: float = 0.01,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        scale: Scale = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.scale = scale
        self.n_threads = n_threads

    def fit(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Forget any earlier fit, and learn the centers from random batches of X.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows to cluster, in memory or in a memory map.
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
        TypeError
            If X is a `Chunks` or in Dask.

        Warns
        -----
        ConvergenceWarning
            If X has fewer distinct rows than `n_clusters`. It is also a `KMeansWarning`.
            Only a fit with `compute_labels` notices that.
        RuntimeWarning
            If `n_init` is over 1 but `init` gives the centers, or if `init_size` is under
            `n_clusters`.
        KMeansWarning
            If a column of a frame looks like an identifier. The column is still used.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.MiniBatchKMeans(2, init=[[0], [9]], random_state=0).fit([[0], [2], [9]]).labels_
        array([0, 0, 1], dtype=int32)
        """
        rows, source = self._open_first(X, sample_weight)
        check_enough_rows(rows, self.n_clusters)
        sampler, n = self._begin(rows, source), source.n
        stream, min_shift = self._stream, self.tol * STEP_RATIO**2
        if min_shift:
            start = KMeansModel._of(stream.centers, stream.metric, None)
            min_shift *= mean_variance(rows, start, self.n_threads)
        size = min(int(self.batch_size), n)  # A product of NumPy's integers could overflow.
        max_steps = int(self.max_iter) * n // size
        self.n_steps_, mean_cost = take_steps(
            stream, sampler, size, max_steps, min_shift, self.max_no_improvement, self.verbose
        )
        self.n_iter_ = -(-self.n_steps_ * size // n)
        stream.weight_unit *= source.weight_unit
        self._publish()
        if self.compute_labels:
            # A run of no iterations only gives each empty cluster a row, and labels the rows.
            self._run(rows, sample_weight, init=self.model_, scale=None, max_iter=0, progress=False)
        else:
            self.inertia_ = check_inertia(mean_cost * sampler.total_weight * source.weight_unit)
        return self

    def partial_fit(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Move the centers by one step on a batch. The first batch also gives the start.

        A batch that is refused leaves the centers as they were.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            A batch of any size. Even the first may have fewer rows than `n_clusters`.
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
            If a parameter or a weight is not valid, if X has other columns than the first batch,
            or if it has a value that is NaN, infinite or over 1e150.
        TypeError
            If X is a `Chunks` or in Dask.

        Warns
        -----
        RuntimeWarning, KMeansWarning
            On the first batch, for a needless `n_init`, a small `init_size` or a column of
            identifiers, as in `fit`.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.MiniBatchKMeans(2, init=[[0], [9]]).partial_fit([[0], [2], [9]])
        >>> model.partial_fit([[8]]).n_steps_
        2
        """
        if hasattr(self, "cluster_centers_"):
            rows = self._read_batch(X, reset=False)
            self._adopt_centers()
            self._stream.reassignment_ratio = self.reassignment_ratio  # It may have been changed.
        else:
            rows, first = self._open_first(X, sample_weight)
            self._begin(rows, first)
            if isinstance(self.scale, str):
                self._stream.running_scale = RunningScale.start(first.d)
        # The stream has its own metric and unit of weight, so it takes the weights as they came.
        weights = spread_weight(sample_weight, rows)
        resources = Resources(thread_count(self.n_threads))
        source = cast(ArraySource, open_source(rows, weights, self._stream.metric, resources))
        self._stream.learn_from(source)
        self.n_steps_ += 1
        self._publish()
        if self.compute_labels:
            self._keep(source.whole)
        return self

    # These two cost as much as a step, and most callers of `partial_fit` never read them.
    @cached_property
    def labels_(self) -> Labels:  # type: ignore[override]
        """The clusters of the rows that were last passed to `fit` or `partial_fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The number of each row's closest center, as the centers were after that call.

        Raises
        ------
        AttributeError
            If there has been no fit with `compute_labels=True`.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.MiniBatchKMeans(2, init=[[0], [9]]).partial_fit([[0], [2], [9]])
        >>> model.labels_
        array([0, 0, 1], dtype=int32)
        """
        return cast(Labels, self._computed("labels_", "labels_"))

    @cached_property
    def inertia_(self) -> float:  # type: ignore[override]
        """The inertia of the rows that were last passed to `fit` or `partial_fit`.

        Returns
        -------
        float
            The weighted sum of the rows' costs, at the centers as they were after that call.
            Without `compute_labels`, `fit` gives an estimate.

        Raises
        ------
        AttributeError
            If there has been no fit, or the last was a `partial_fit` without `compute_labels`.
        ValueError
            If the inertia overflows float64. The centers and the labels are still right.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.MiniBatchKMeans(2, init=[[0], [9]]).partial_fit([[0], [2], [9]])
        >>> model.inertia_
        2.0
        """
        return check_inertia(self._computed("inertia_", "_batch_inertia"))

    def _computed(self, name: str, key: str) -> Any:
        """Label the kept batch, and return the attribute `key`. The user has asked for `name`."""
        self._label_kept()
        if key not in vars(self):
            raise AttributeError(f"{name} needs a fit with compute_labels=True")
        return vars(self)[key]

    def _keep(self, batch: Rows) -> None:
        """Keep a copy of a small dense batch to label on demand. Label any other at once."""
        if batch.restriction is None and batch.data.nbytes <= MAX_KEPT_BYTES:
            self._kept = batch.stored_alike(batch.data.copy("K"), copy(batch.weights))
        else:
            self._kept = batch
            self._label_kept()

    def _label_kept(self) -> None:
        if (batch := vars(self).get("_kept")) is not None:
            metric, centers = self._stream.metric, self._stream.centers
            self.labels_ = metric.label(batch, centers)
            # If the inertia overflows, the labels are still right, so only `inertia_` may fail.
            with np.errstate(over="ignore"):
                self._batch_inertia = metric.measure(batch, centers, self.labels_)[1]
            self.__dict__.pop("_kept", None)

    def _read_batch(self, X: Any, reset: bool) -> NamedArray:
        if is_streamed(X):
            raise TypeError(
                "MiniBatchKMeans needs rows in memory. Pass the blocks to partial_fit one by one, "
                "or pass the whole to KMeans"
            )
        return cast(NamedArray, self._read(X, reset))

    def _open_first(self, X: Any, weights: Any) -> tuple[NamedArray, ArraySource]:
        """Check the parameters and the rows from which the start will be drawn."""
        self._validate_params()
        rows = self._read_batch(X, reset=True)
        source = self._options(rows, weights, init=self.init).open(rows)
        if not source.metric.has_means:
            raise ValueError("MiniBatchKMeans works only with the metrics 'euclidean' and 'cosine'")
        check_for_fitting(source)
        return rows, cast(ArraySource, source)

    def _begin(self, rows: NamedArray, source: ArraySource) -> Sampler:
        """Start a stream from the best of `n_init` starts, which are compared on one sample."""
        k, metric, random = int(self.n_clusters), source.metric, read_random(self.random_state)
        sampler = Sampler(source, random)
        self._n_init, self._init_size = self._count_runs(usual=3), self._sample_size(source.n)
        init = translate_init(self.init, k, rows, centered=False)

        def draw_start() -> Centers:
            sample = sampler.draw(self._init_size) if self._init_size < source.n else source.whole
            if sample.n < k and isinstance(self.init, str):
                # The repeated centers stay unused until later batches have rows for them.
                sample = source.take(np.arange(k) % source.n)
            problem = Problem(ArraySource(sample, metric, source.columns), k, Clock())
            return given_start(init, problem, random)

        starts = [draw_start() for _ in range(self._n_init)]
        if len(starts) > 1:
            starts.sort(key=partial(metric.inertia, sampler.draw(self._init_size)))
        self._start(starts[0], metric, random)
        return sampler

    def _start(self, centers: Centers, metric: BaseMetric, random: Random) -> None:
        self._stream, self.n_steps_ = Stream(centers, metric, random, self.reassignment_ratio), 0

    def _sample_size(self, n: int) -> int:
        """Return how many of n rows a start is drawn from."""
        size = int(self.init_size or 3 * min(int(self.batch_size), n))
        if size < self.n_clusters:
            if self.init_size:
                warnings.warn(
                    f"init_size={size} should be larger than n_clusters={self.n_clusters}. "
                    "Setting it to min(3*n_clusters, n_samples)",
                    RuntimeWarning,
                    stacklevel=4,
                )
            size = 3 * int(self.n_clusters)
        return min(size, n)

    def _publish(self) -> None:
        """Copy the stream's centers to the attributes, and drop what belonged to the old ones."""
        self._set_centers(self._stream.centers, self._stream.metric)
        for stale in ("labels_", "inertia_", "_kept", "_batch_inertia"):
            self.__dict__.pop(stale, None)

    def _adopt_centers(self) -> None:
        """Go on from `cluster_centers_`, which the user may have changed."""
        stream = getattr(self, "_stream", None)
        if stream and np.array_equal(self.cluster_centers_, stream.centers):
            return
        self._label_kept()
        model = self.model_
        if stream and model._centers.shape == stream.centers.shape:
            stream.move_to(model._centers)
            stream.candidates, stream.has_large = Candidates.none(stream.centers), False
        else:
            self._start(model._centers, model._metric, read_random(self.random_state))

    def _to_state(self) -> State:
        """Return the attributes, which `CenterEstimator` describes, with the last batch labelled.

        Once there has been a fit, these keys are there too:

        - "_stream", the nested dict that `Stream.to_state` describes;
        - "_init_size", the number of rows that the start was drawn from;
        - "_batch_inertia", only after `partial_fit` with `compute_labels`: the inertia of the last
          batch, which may be infinite. It stands for "inertia_" where that key is missing.
        """
        self._label_kept()
        state = super()._to_state()
        return state | {"_stream": self._stream.to_state()} if "_stream" in state else state

    def _from_state(self, state: State) -> None:
        super()._from_state(state)
        if "_stream" in state:
            self._stream = Stream.from_state(state["_stream"])
