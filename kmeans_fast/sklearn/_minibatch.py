"""`MiniBatchKMeans`."""

from __future__ import annotations

import warnings
from copy import copy
from functools import cached_property
from math import inf, isfinite
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers, Indices, Labels, Random
from kmeans_fast._inputs.arrays import NamedArray, center_type
from kmeans_fast._inputs.weights import rescaled
from kmeans_fast._kmeans import open_rows
from kmeans_fast._metrics.base import Space
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import thread_count
from kmeans_fast._rows.base import Block, Setting
from kmeans_fast._search.starts import Problem
from kmeans_fast._sources.source import ArraySource, Source, is_streamed, open_source
from kmeans_fast._sources.validation import check_for_fitting, check_suspects, check_values
from kmeans_fast.sklearn._base import (
    AMOUNT,
    COUNT,
    CenterEstimator,
    check_enough_rows,
    read_random,
    spread_weight,
)
from kmeans_fast.sklearn._init import given_start, translate_init
from kmeans_fast.sklearn._running_scale import RunningScale
from kmeans_fast.sklearn._stream import MAX_INERTIA, RECENCY, Stream, in_unit
from kmeans_fast.sklearn._tolerance import mean_variance, squared_moves

LARGEST_KEPT_BATCH = 1 << 23  # bytes; a larger one is labelled at once, so that it can be let go
# Once a divisor has changed by this factor, what rows used to cost is no guide to what is far.
STALE_SCALE = 2.0
OVERFLOW = "the inertia overflows float64. Divide X or sample_weight by a large number"


class Sampler:
    """Draws rows in proportion to their weights, with replacement."""

    def __init__(self, block: Block, random: Random) -> None:
        self.block, self.random = block, random
        self.ends = None if block.pull is None else block.pull.cumsum()
        self.total = block.n if self.ends is None else float(self.ends[-1])

    def draw(self, count: int) -> Block:
        places = np.minimum(self.random.random(count) * self.total, np.nextafter(self.total, 0))
        rows: Indices = (
            places.astype(np.intp) if self.ends is None else self.ends.searchsorted(places, "right")
        )
        return type(self.block)(self.block.data[rows], None, self.block.setting)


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
    _space: Space
    _running_scale: tuple[Any, ...] | None  # the fields of a `RunningScale`, until it has settled

    __module__ = "kmeans_fast.sklearn"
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
        rows, source, weight_unit = self._open_first(X, sample_weight)
        check_enough_rows(rows, self.n_clusters)
        sampler = self._begin(rows, source)
        mean_cost = self._descend(rows, sampler)
        self._stream.weight_unit *= weight_unit
        self._publish()
        if self.compute_labels:
            # With no iterations, this only gives each empty cluster a row, and labels.
            weights = spread_weight(sample_weight, rows)
            self._run(rows, sample_weight=weights, init=self.model_, max_iter=0, progress=False)
        else:
            if not isfinite(inertia := mean_cost * sampler.total * weight_unit):
                raise ValueError(OVERFLOW)
            self.inertia_ = inertia
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, on a batch of any size. `y` is ignored."""
        is_first = not hasattr(self, "cluster_centers_")
        if not is_first:
            rows = self._read_batch(X, reset=False)
            self._adopt_centers()
            self._stream.starved_share = self.reassignment_ratio  # It may have been set anew.
        else:
            rows, source, _ = self._open_first(X, sample_weight)
            self._begin(rows, source)
            if isinstance(self.scale, str):
                self._running_scale = tuple(RunningScale.start(source.d))
        setting = Setting(self._space, thread_count(self.n_threads))
        source = open_source(rows, spread_weight(sample_weight, rows), setting)
        batch = source.whole
        assert batch is not None
        if not batch.vets_as_it_labels:
            check_values(source)
        batch.labelled(self._stream.means.centers)
        check_suspects(source)  # before anything is learnt, so that a bad batch leaves no trace
        batch = self._rescaled(source, batch, is_first)
        self._widen_for(batch)
        self._stream.learn(batch)
        self.n_steps_ += 1
        self._publish()
        if self.compute_labels:
            self._keep(batch)
        return self

    def _rescaled(self, source: Source, batch: Block, is_first: bool) -> Block:
        """Update the divisors of `scale="standard"` that have not settled yet."""
        state, space = vars(self).get("_running_scale"), self._space
        if state is None or space.scale is None:
            return batch
        running, scale = RunningScale(*state).after(source, space.scale)
        if not is_first and not np.array_equal(scale, space.scale):
            if np.abs(np.log2(scale) - np.log2(space.scale)).max() > np.log2(STALE_SCALE):
                self._stream.usual_cost = 0.0
            self._space, self._measure = Space(space.metric, scale), (space.metric, scale)
            self._stream.convert(self._space, self._stream.centers.dtype)
            batch = type(batch)(
                batch.data, batch.weights, batch.setting._replace(space=self._space)
            )
        self._running_scale = None if running.is_settled else tuple(running)
        return batch

    def _widen_for(self, batch: Block) -> None:
        """Widen float32 centres for float64 rows, which they might round or overflow on."""
        dtype = center_type(batch.data.dtype)
        if dtype.itemsize > self._stream.centers.itemsize:
            self._stream.convert(self._space, dtype)
            batch.forget()

    # Most callers of `partial_fit` never read these two, which cost as much as the step.
    @cached_property
    def labels_(self) -> Labels:  # type: ignore[override]
        self._label_kept()
        return self.labels_ if "labels_" in vars(self) else self._missing("labels_")

    @cached_property
    def inertia_(self) -> float:  # type: ignore[override]
        self._label_kept()
        if vars(self).get("_overflows"):
            raise ValueError(OVERFLOW)
        return self.inertia_ if "inertia_" in vars(self) else self._missing("inertia_")

    def _missing(self, name: str) -> Any:
        raise AttributeError(f"{name} needs a fit with compute_labels=True")

    def _keep(self, batch: Block) -> None:
        if isinstance(batch.data, np.ndarray) and batch.data.nbytes <= LARGEST_KEPT_BATCH:
            self._kept = type(batch)(batch.data.copy("K"), copy(batch.weights), batch.setting)
        else:
            batch.forget()
            self._kept = batch
            self._label_kept()

    def _label_kept(self) -> None:
        if (batch := vars(self).get("_kept")) is not None:
            labels = batch.take(slice(None)).labelled(centers := self._stream.centers)
            with np.errstate(over="ignore"):
                self.labels_, inertia = labels, batch.measure(centers, labels)[1]
            if isfinite(inertia):
                self.inertia_ = inertia
            else:  # The centres and labels are still right, so only reading `inertia_` fails.
                self._overflows = True
            self.__dict__.pop("_kept", None)

    def __getstate__(self) -> Any:
        self._label_kept()
        return super().__getstate__()

    def _read_batch(self, X: Any, reset: bool) -> NamedArray:
        if is_streamed(X):
            raise TypeError(
                "MiniBatchKMeans needs rows in memory. Pass the blocks to partial_fit one by one, "
                "or pass the whole to KMeans"
            )
        rows: NamedArray = self._read(X, reset)
        return rows

    def _open_first(self, X: Any, weights: Any) -> tuple[NamedArray, Source, float]:
        """The rows, and the unit in which the source has their weights."""
        self._validate_params()
        rows, n_threads = self._read_batch(X, reset=True), thread_count(self.n_threads)
        model = self.init if isinstance(self.init, KMeansModel) else None
        weights, weight_unit = rescaled(spread_weight(weights, rows))
        source = open_rows(rows, weights, self.metric, self.scale, model, n_threads, None)
        if not source.setting.space.has_means:
            raise ValueError("MiniBatchKMeans works only with the metrics 'euclidean' and 'cosine'")
        check_for_fitting(source, labels_first=False)
        return rows, source, weight_unit

    def _begin(self, rows: NamedArray, source: Source) -> Sampler:
        assert source.whole is not None
        k, random = int(self.n_clusters), read_random(self.random_state)
        sampler = Sampler(source.whole, random)
        self._n_init, self._init_size = self._count_runs(usual=3), self._sample_size(source.n)
        init = translate_init(self.init, k, rows, centred=False)

        def draw_start() -> Centers:
            sample = sampler.draw(self._init_size) if self._init_size < source.n else sampler.block
            if sample.n < k and isinstance(self.init, str):
                # The repeats stay unused until later batches have rows for them.
                sample = sampler.block.take(np.arange(k) % source.n)
            if sample.pull is not None:
                weight = float(sample.pull.sum())
                if weight * source.d * source.survey.spread**2 > MAX_INERTIA:
                    sample = in_unit(sample, weight)  # Weighted costs would overflow.
            return given_start(
                init, Problem(ArraySource(sample, source.columns), k, Clock()), random
            )

        starts = [draw_start() for _ in range(self._n_init)]
        if len(starts) > 1:
            judge = sampler.draw(self._init_size)
            starts.sort(
                key=lambda start: judge.measure(start, judge.take(slice(None)).labelled(start))[1]
            )
        source.forget()
        self._start(starts[0], source.setting.space, random)
        return sampler

    def _start(self, centers: Centers, space: Space, random: Random) -> None:
        self._stream = Stream(centers, random, self.reassignment_ratio)
        self._space, self._measure = space, (space.metric, space.scale)
        self.n_steps_ = 0
        self._running_scale = None

    def _sample_size(self, n: int) -> int:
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

    def _descend(self, rows: NamedArray, sampler: Sampler) -> float:
        """Step until a rule says to stop. Returns the smoothed cost of a row."""
        stream, space, n = self._stream, self._space, sampler.block.n
        size = min(int(self.batch_size), n)  # A product of NumPy's integers could overflow.
        n_steps, smoothing = int(self.max_iter) * n // size, min(1, 2 * size / (n + 1))
        # Our steps are this many times as long as scikit-learn's.
        limit = self.tol * (RECENCY + 1) ** 2
        if limit:
            start = KMeansModel._of(stream.centers, space, None)
            limit *= mean_variance(rows, start, self.n_threads)
        smoothed, least, stalled, cause = inf, inf, 0, None
        stream.is_sample = True
        while self.n_steps_ < n_steps and not cause:
            before = stream.centers
            cost = stream.learn(sampler.draw(size)) / size
            self.n_steps_ += 1
            # The first batch judges only the start.
            smoothed = cost if self.n_steps_ <= 2 else smoothed + smoothing * (cost - smoothed)
            if self.verbose:
                print(f"Minibatch step {self.n_steps_}/{n_steps}: mean batch inertia: {cost}")
            if self.n_steps_ == 1:
                continue
            least, stalled = (smoothed, 0) if smoothed < least else (least, stalled + 1)
            if limit and squared_moves(space, before, stream.centers) <= limit:
                cause = "small centers change"
            elif self.max_no_improvement is not None and stalled >= self.max_no_improvement:
                cause = "lack of improvement in inertia"
        if self.verbose and cause:
            print(f"Converged ({cause}) at step {self.n_steps_}/{n_steps}")
        self.n_iter_ = -(-self.n_steps_ * size // n)
        stream.is_sample = False
        # The batches had no weights; later ones will.
        stream.rescale(sampler.total / n)
        return smoothed

    def _publish(self) -> None:
        self.cluster_centers_ = self._stream.centers.copy()
        for stale in ("labels_", "inertia_", "_kept", "_overflows"):
            self.__dict__.pop(stale, None)

    def _adopt_centers(self) -> None:
        """Carry on from `cluster_centers_`, which the user may have changed."""
        stream = getattr(self, "_stream", None)
        if stream and np.array_equal(self.cluster_centers_, stream.centers):
            return
        self._label_kept()
        model = self.model_
        if stream and model._centers.shape == stream.centers.shape:
            stream.move_to(model._centers)
            stream.drop_candidates()
        else:
            self._start(model._centers, model._space, read_random(self.random_state))
