"""What the two estimators share: reading input as scikit-learn does, and using the centers."""

import warnings
from functools import partial
from numbers import Integral, Number, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_fast._base.errors import KMeansWarning
from kmeans_fast._base.pickling import Picklable
from kmeans_fast._base.types import Array, Centers, Data, Labels, Random
from kmeans_fast._fit import Fit
from kmeans_fast._inputs.arrays import NamedArray, center_type, numbers, read_table
from kmeans_fast._inputs.chunks import is_dask, is_streamed
from kmeans_fast._inputs.frames import holds_vectors, is_frame
from kmeans_fast._inputs.identifiers import warn_of_identifiers
from kmeans_fast._kmeans import find_clusters
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._model import KMeansModel
from kmeans_fast._options import DEFAULT_METRIC, Options
from kmeans_fast._rows.base import Rows

COUNT = Interval(Integral, 1, None, closed="left")
AMOUNT = Interval(Real, 0, None, closed="left")
# The values are checked later, on the way through the kernels, and any real type is read in place.
# Sparse rows are converted later too, once their indices have been checked.
READING = {"accept_sparse": True, "dtype": "numeric", "ensure_all_finite": False}


class SpareCentersWarning(ConvergenceWarning, KMeansWarning):  # type: ignore[misc]
    """X has too few distinct rows. A filter for either library's warning catches this one."""


def read_random(seed: Any) -> Random:
    """Read `random_state` as scikit-learn does, but accept a `Generator` too."""
    random: Random = seed if isinstance(seed, np.random.Generator) else check_random_state(seed)
    return random


def spread_weight(weights: Any, rows: Any) -> Any:
    """Repeat a single number as the weight of every row, as scikit-learn does."""
    if not isinstance(weights, Number):
        return weights
    n = getattr(rows.data if isinstance(rows, NamedArray) else rows, "shape", [None])[0]
    if not isinstance(n, Integral):
        raise TypeError(
            "sample_weight must have one number for each row where the length of X is not known "
            "in advance, as for kf.Chunks and Dask frames"
        )
    return np.full(int(n), weights)


def refuse_masked(X: Any) -> Any:
    """Refuse masked values. scikit-learn's reader would drop the mask and use what is under it."""
    return numbers(X, "X") if isinstance(X, np.ma.MaskedArray) else X


def distances_to(model: KMeansModel, rows: Rows) -> Array:
    """Return all distances, in float32 if centers and rows both are, with no full float64 copy."""
    measure = model._on_rows(model._metric.all_distances)
    if np.result_type(model._centers, center_type(rows.data.dtype)) == np.float64:
        return measure(rows)
    out = np.empty((rows.n, model.k), np.float32)
    for place, piece in rows.pieces(model.k):
        out[place] = measure(piece)
    return out


class CenterEstimator(
    Picklable,  # It comes first, so that its pickling wins over scikit-learn's.
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """The base of `KMeans` and `MiniBatchKMeans`. A subclass adds its parameters and `fit`.

    A pickle holds every attribute under its own name, as with scikit-learn's estimators. Those are
    the parameters, the fitted attributes, and whatever a user or scikit-learn has set. A fit adds
    two private ones:

    - "_metric_and_scale", a pair of the metric's name or `Metric`, and the divisors or None;
    - "_n_init", the number of starts that were tried.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT],
        "init": [
            StrOptions({"k-means++", "random", "uniform", "auto"}),
            callable,
            "array-like",
            KMeansModel,
        ],
        "n_init": [StrOptions({"auto"}), COUNT],
        "max_iter": [COUNT],
        "tol": [AMOUNT],
        "verbose": ["verbose"],
        "random_state": ["random_state", np.random.Generator],
    }
    cluster_centers_: Array
    labels_: Labels
    inertia_: float
    n_iter_: int

    @property
    def model_(self) -> KMeansModel:
        """The library's own model for `cluster_centers_` as they are now.

        Returns
        -------
        KMeansModel
            A model with the fit's metric, scale and column names. It needs no scikit-learn.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fitted = kf.KMeans(2, init=[[0], [9]]).fit([[0], [2], [9]])
        >>> fitted.model_.predict([[8]])
        array([1], dtype=int32)
        """
        check_is_fitted(self)
        metric, scale = getattr(self, "_metric_and_scale", (self.metric, None))
        columns = getattr(self, "feature_names_in_", None)
        return KMeansModel(self.cluster_centers_, metric, scale=scale, columns=columns)

    def fit_predict(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Fit the estimator, and return each row's cluster.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows to cluster, in any form that `fit` takes.
        y : ignored
            It is accepted so that the estimator works in a pipeline.
        sample_weight : array-like of shape (n_samples,) or float, optional
            A weight of 0 or more for each row, or one for all rows. By default, each is 1.

        Returns
        -------
        ndarray of shape (n_samples,)
            The number of each row's cluster, as int32.

        Raises
        ------
        ValueError
            If a parameter or a weight is not valid, if X has fewer rows than `n_clusters`, or if
            it has a value that is NaN, infinite or over 1e150.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeans(2, init=[[0], [9]]).fit_predict([[0], [2], [9]])
        array([0, 0, 1], dtype=int32)
        """
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit the estimator, and return the distance from each row to every center.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows to cluster, in any form that `fit` takes.
        y : ignored
            It is accepted so that the estimator works in a pipeline.
        sample_weight : array-like of shape (n_samples,) or float, optional
            A weight of 0 or more for each row, or one for all rows. By default, each is 1.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The distances, as `transform` gives them.

        Raises
        ------
        ValueError
            If a parameter or a weight is not valid, if X has fewer rows than `n_clusters`, or if
            it has a value that is NaN, infinite or over 1e150.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeans(2, init=[[0], [9]]).fit_transform([[0], [2], [9]]).tolist()
        [[1.0, 9.0], [1.0, 7.0], [8.0, 0.0]]
        """
        self.fit(X, sample_weight=sample_weight)
        return self.transform(X)

    def predict(self, X: Data) -> Labels:
        """Return the number of each row's closest center.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, with the columns of the fit. They may also be a `Chunks` or in Dask.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, as int32. For Dask input they are a lazy Dask array.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If X has other columns than the fit had, or a value that is NaN, infinite or over 1e150.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fitted = kf.KMeans(2, init=[[0], [9]]).fit([[0], [2], [9]])
        >>> fitted.predict([[3], [8]])
        array([0, 1], dtype=int32)
        """
        labels: Labels = self.model_.predict(self._read_queries(X), n_threads=self.n_threads)
        return labels

    def transform(self, X: Data) -> Array:
        """Return the distance from each row to every center, under the metric and the scale.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, with the columns of the fit. They may also be a `Chunks` or in Dask.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The distances. They are float32 if both the rows and the centers are, and otherwise
            float64. For Dask input they are lazy, unless `set_output` has asked for a frame.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If X has other columns than the fit had, or a value that is NaN, infinite or over 1e150.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fitted = kf.KMeans(2, init=[[0], [9]]).fit([[0], [2], [9]])
        >>> fitted.transform([[3]])
        array([[2., 6.]])
        """
        model = self.model_
        source, _ = model._open(self._read_queries(X), self.n_threads)
        distances = source.per_row(partial(distances_to, model))
        if is_dask(X) and _get_output_config("transform", self)["dense"] != "default":
            return np.asarray(distances)  # for the frame that `set_output` asks for
        return distances

    def score(self, X: Data, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the inertia of X at its closest centers, so that higher is better.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows, with the columns of the fit. They may also be a `Chunks` or in Dask.
        y : ignored
            It is accepted so that the estimator works in a pipeline.
        sample_weight : array-like of shape (n_samples,) or float, optional
            A weight of 0 or more for each row, or one for all rows. By default, each is 1.

        Returns
        -------
        float
            Minus the weighted sum of the rows' costs. A Euclidean cost is a squared distance.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If X has other columns than the fit had, or a value that is NaN, infinite or over 1e150.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fitted = kf.KMeans(2, init=[[0], [9]]).fit([[0], [2], [9]])
        >>> fitted.score([[3], [8]])
        -5.0
        """
        model, rows = self.model_, self._read_queries(X)
        weights = spread_weight(sample_weight, rows)
        return -model.assign(rows, sample_weight=weights, n_threads=self.n_threads).inertia

    def _read(self, X: Any, reset: bool = False) -> Any:
        """Check X and return a `NamedArray`, or X itself if it is read one block at a time.

        With `reset`, X sets the number and the names of the columns that later input must have.
        """
        # scikit-learn's checks take longer than a step on a small batch, so plain arrays skip them.
        if (
            not reset
            and type(X) is np.ndarray
            and X.dtype.kind == "f"
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and X.size
            and not hasattr(self, "feature_names_in_")
        ):
            return NamedArray(X, None)
        warns = reset and not isinstance(self.init, KMeansModel)
        if is_streamed(X):
            return warn_of_identifiers(X) if warns else X
        if holds_vectors(X):
            data = self._read_vectors(X, reset)
        else:
            data = validate_data(self, refuse_masked(X), reset=reset, **READING)
        if warns:
            warn_of_identifiers(X)
        names = getattr(self, "feature_names_in_", None)
        return NamedArray(read_table(data).data, None if names is None else tuple(names))

    def _read_vectors(self, X: Any, reset: bool) -> Any:
        """Read a frame or a series with a column of vectors, which scikit-learn would refuse."""
        known = None if reset else getattr(self, "feature_names_in_", None)
        data, names = read_table(X, None if known is None else tuple(known))
        if reset:
            self.n_features_in_ = data.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if is_frame(X):
                self.feature_names_in_ = np.array(names, object)
        elif data.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {data.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return data

    def _read_queries(self, X: Any) -> Any:
        rows = self._read(X)
        return rows.data if isinstance(rows, NamedArray) else rows

    def _count_runs(self, usual: int) -> int:
        """Return the number of starts. `usual` is what "auto" means for the purely random ones."""
        init = self.init
        if self.n_init == "auto":
            is_random = init in ("random", "uniform") if isinstance(init, str) else callable(init)
            return usual if is_random else 1
        if self.n_init > 1 and not (isinstance(init, str) or callable(init)):
            warnings.warn(
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=3,
            )
            return 1
        return int(self.n_init)

    def _options(self, rows: Any, weights: Any, **options: Any) -> Options:
        """Return the options of a fit.

        An estimator cannot tell whether "euclidean" was passed or is the default. It counts as the
        default, so that a model in `init` keeps its own metric.
        """
        metric = DEFAULT_METRIC if self.metric == "euclidean" else self.metric
        own = {"metric": metric, "scale": self.scale, "n_threads": self.n_threads}
        return Options(sample_weight=spread_weight(weights, rows), **own | options)

    def _run(self, rows: Any, weights: Any, **options: Any) -> Fit:
        """Cluster the rows as `kmeans` does, and set the fitted attributes from the result."""
        fit = find_clusters(rows, self.n_clusters, self._options(rows, weights, **options))
        if fit._n_distinct is not None:
            warnings.warn(
                f"Number of distinct clusters ({fit._n_distinct}) found smaller than n_clusters "
                f"({fit.k}). Possibly due to duplicate points in X.",
                SpareCentersWarning,
                stacklevel=3,
            )
        model = fit.model
        self._set_centers(model._centers, model._metric)
        self.labels_, self.inertia_ = fit.labels, fit.inertia
        if not isinstance(rows, NamedArray):
            self.n_features_in_ = model.d
            self.__dict__.pop("feature_names_in_", None)
            # As in scikit-learn, numbered columns have no names.
            if model.columns not in (None, tuple(map(str, range(model.d)))):
                self.feature_names_in_ = np.array(model.columns, object)
        return fit

    def _set_centers(self, centers: Centers, metric: BaseMetric) -> None:
        self.cluster_centers_ = centers.copy()
        self._metric_and_scale = metric.option, metric.scale

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        metric = self.init.metric if isinstance(self.init, KMeansModel) else self.metric
        is_free = all(getattr(self, limit, None) is None for limit in ("size_min", "size_max"))
        tags.input_tags.sparse = is_free and metric in ("euclidean", "cosine")
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
