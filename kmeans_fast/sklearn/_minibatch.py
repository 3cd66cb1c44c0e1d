"""`MiniBatchKMeans`."""

from __future__ import annotations

import warnings
from copy import copy
from functools import cached_property, partial
from numbers import Integral
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.pickling import State
from kmeans_fast._base.types import Centers, Labels, Random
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
from kmeans_fast.sklearn._base import (
    AMOUNT,
    COUNT,
    CenterEstimator,
    check_enough_rows,
    read_random,
    spread_weight,
)
from kmeans_fast.sklearn._batches import STEP_RATIO, Sampler, take_steps
from kmeans_fast.sklearn._init import given_start, translate_init
from kmeans_fast.sklearn._tolerance import mean_variance

MAX_KEPT_BYTES = 1 << 23  # A larger batch is labelled at once, so that no copy of it is kept.


class MiniBatchKMeans(CenterEstimator):
    """scikit-learn's MiniBatchKMeans: the same parameters and attributes, but its own steps.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, scale, n_threads
        As for `KMeans`.
    max_iter : int
        The most passes' worth of rows that `fit` draws.
    batch_size : int
        The rows in each step of `fit`. `partial_fit` takes one step, on all that it is given.
    compute_labels : bool
        Whether to give `labels_` and the exact `inertia_` of the rows last passed.
    tol : float
        If not zero, `fit` stops once a step is this small, relative to the variance.
    max_no_improvement : int or None
        `fit` stops once the smoothed inertia has not fallen for this many steps.
    init_size : int or None
        The rows that the start is drawn from; by default, three batches.
    n_init : "auto" or int
        The starts to choose from. "auto" is 3 for "random", "uniform" and a function, else one.
    reassignment_ratio : float
        A centre with less than this share of the largest one's weight is moved, unless it is
        well apart from the others. At 0 no centre is ever moved, not even to a new cluster in a
        sorted stream.
    metric : "euclidean" or "cosine"

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_steps_, n_features_in_, feature_names_in_
        As in scikit-learn.
    model_ : KMeansModel
        The present centres, with the metric and the scale.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, random_state=0)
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
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        scale: Any = None,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh, and step on random batches of X. `y` is ignored."""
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
            weights, model = spread_weight(sample_weight, rows), self.model_
            self._run(
                rows, sample_weight=weights, init=model, scale=None, max_iter=0, progress=False
            )
        else:
            self.inertia_ = check_inertia(mean_cost * sampler.total_weight * source.weight_unit)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, on a batch of any size. `y` is ignored."""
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
        return cast(Labels, self._computed("labels_", "labels_"))

    @cached_property
    def inertia_(self) -> float:  # type: ignore[override]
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
        source = self._options(sample_weight=spread_weight(weights, rows), init=self.init).open(
            rows
        )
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
        """Return the attributes, as `CenterEstimator._to_state` does, with the last batch labelled.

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
