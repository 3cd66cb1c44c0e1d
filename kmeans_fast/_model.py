"""The public `KMeansModel`, which finds the closest center to any row."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.pickling import Picklable, State
from kmeans_fast._base.types import Centers, Data, Divisors, Floats, Labels, frozen
from kmeans_fast._inputs.arrays import read_centers
from kmeans_fast._inputs.chunks import Chunks, NoRows
from kmeans_fast._inputs.columns import listed
from kmeans_fast._inputs.frames import expanded_names, is_frame
from kmeans_fast._inputs.options import read_scale
from kmeans_fast._inputs.queries import (
    in_layout_of,
    read_queries,
    rounded_to,
    shaped_like,
    take_rows,
)
from kmeans_fast._lloyd.size_limits import read_limits
from kmeans_fast._metrics import make_metric
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.built_in import MetricName
from kmeans_fast._metrics.custom import Metric
from kmeans_fast._native.machine import thread_count
from kmeans_fast._results.clustering import HardClustering, measure_rows
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._sources import open_source
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.source import Source
lazy from kmeans_fast._results.model_file import read, write

# The type alone shows that these are not a single query.
type ManyRows = np.ndarray[tuple[int, int], Any] | Sequence[Sequence[float]] | Chunks


class KMeansModel(Picklable):
    """A set of centers, with the metric by which the closest one is found.

    A fit has one as `fit.model`, and you can make one from any centers. A model cannot be changed.
    It can be saved to a file, or pickled.

    Parameters
    ----------
    centers : array-like, frame or sparse matrix, shape (k, d)
        One row for each center. They are copied. A flat sequence stands for k centers with one
        column, and a frame also gives its column names.
    metric : {"euclidean", "cosine", "manhattan"} or Metric, default="euclidean"
        How the distance from a row to a center is measured.
    scale : array-like of shape (d,), or mapping of column names to floats, optional
        A positive divisor for each column. Centers and queries are both divided by it before they
        are measured.
    columns : iterable of str, optional
        The names by which the columns of a frame are found.

    Attributes
    ----------
    centers : ndarray of shape (k, d)
        The centers, in the units of the data.
    k, d : int
        The number of centers, and of columns.
    metric : str or Metric
        The metric that was given.
    scale : ndarray of shape (d,), or None
        The divisor of each column.
    columns : tuple of str, or None
        The column names.

    Raises
    ------
    TypeError
        If an argument has the wrong type.
    ValueError
        If a center is not finite, or is all zeros under cosine; if the metric is unknown; or if
        `scale` or `columns` does not suit the centers.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> model = kf.KMeansModel([[0, 0], [6, 8]])
    >>> model.predict([5, 8])
    1
    >>> model.predict([[1, 2], [5, 8]])
    array([0, 1], dtype=int32)
    """

    __slots__ = ("_centers", "_columns", "_metric")

    def __init__(
        self,
        centers: Data,
        metric: MetricName | Metric = "euclidean",
        *,
        scale: Divisors | None = None,
        columns: Iterable[str] | None = None,
    ) -> None:
        if columns is None and is_frame(centers):
            columns = expanded_names(centers)
        if isinstance(columns, str):
            raise TypeError(f"columns must be a list of names, not the one string {columns!r}")
        self._columns = None if columns is None else tuple(map(str, columns))
        self._centers = read_centers(centers, "centers", columns=self._columns)
        if self._columns is not None and len(self._columns) != self.d:
            raise ValueError(f"there are {len(self._columns)} names for {self.d} columns")
        self._metric = make_metric(metric, read_scale(scale, self.d, self._columns))
        self._metric.check_centers(self._centers, "centers")

    @classmethod
    def _of(
        cls, centers: Centers, metric: BaseMetric, columns: tuple[str, ...] | None
    ) -> KMeansModel:
        """Return a model of parts that are already checked. They are not copied."""
        model = cls.__new__(cls)
        model._centers, model._metric, model._columns = centers, metric, columns
        return model

    @property
    def centers(self) -> Centers:
        """The centers, in the units of the data.

        Returns
        -------
        ndarray of float32 or float64, shape (k, d)
            A read-only copy, made anew on each access.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([[0, 0], [6, 8]]).centers
        array([[0., 0.],
               [6., 8.]])
        """
        # A view would not do, since libraries such as faiss write through the read-only flag.
        return frozen(self._centers.copy())

    @property
    def metric(self) -> MetricName | Metric:
        """The metric by which distances are measured.

        Returns
        -------
        str or Metric
            The name of a built-in metric, or the `Metric` that was given.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([[1, 0], [0, 1]], "cosine").metric
        'cosine'
        """
        return cast("MetricName | Metric", self._metric.option)

    @property
    def scale(self) -> Floats | None:
        """The divisor of each column.

        Returns
        -------
        ndarray of float64, shape (d,), or None
            A read-only copy, made anew on each access, or None if the columns are not scaled.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([[0, 0], [6, 8]], scale=[1, 4]).scale
        array([1., 4.])
        """
        return None if self._metric.scale is None else frozen(self._metric.scale.copy())

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names by which a frame's columns are found.

        Returns
        -------
        tuple of str, or None
            The names, or None if the model was given none and did not come from a frame.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([[0, 0], [6, 8]], columns=["age", "spend"]).columns
        ('age', 'spend')
        """
        return self._columns

    @property
    def k(self) -> int:
        """The number of centers.

        Returns
        -------
        int
            The number of rows in `centers`.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([[0, 0, 0], [6, 8, 1]]).k
        2
        """
        return len(self._centers)

    @property
    def d(self) -> int:
        """The number of columns.

        Returns
        -------
        int
            The number of values in each center, and in each query.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([[0, 0, 0], [6, 8, 1]]).d
        3
        """
        return int(self._centers.shape[1])

    @overload
    def predict(self, x: float, *, n_threads: int | None = None) -> int: ...
    @overload
    def predict(self, x: ManyRows, *, n_threads: int | None = None) -> Labels: ...
    @overload
    def predict(self, x: Sequence[float], *, n_threads: int | None = None) -> int | Labels: ...
    @overload
    def predict(self, x: Data, *, n_threads: int | None = None) -> Any: ...
    def predict(self, x: Data, *, n_threads: int | None = None) -> Any:
        """Return the number of the closest center to each row.

        Ties go to the lowest number.

        Parameters
        ----------
        x : array-like, frame, sparse matrix, Dask collection or Chunks
            The rows, each with d values, or a single query. A query is a flat vector, a row of a
            pandas frame, or a number if d is 1. If the model has column names, a frame's columns
            are found by name.
        n_threads : int, optional
            The most threads to use. It changes no result. `show_config` prints the default.

        Returns
        -------
        int or ndarray of int32, shape (n,)
            An int for a single query, or else a label for each row. If d is 1, a flat sequence
            counts as many rows. A Dask array gives a Dask array.

        Raises
        ------
        TypeError
            If the rows are not numbers.
        ValueError
            If the rows have the wrong columns, or a value that is NaN, infinite or too large.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.KMeansModel([[0, 0], [6, 8]])
        >>> model.predict([5, 8])
        1
        >>> model.predict([[1, 2], [5, 8]])
        array([0, 1], dtype=int32)
        """
        if type(x) is np.ndarray and n_threads is None:
            labels = self._metric.label_few(self._centers, x)
            if labels is not None:
                return labels
        source, is_single = self._open(x, n_threads)
        labels = source.per_row(self._on_rows(self._metric.label))
        return int(labels[0]) if is_single else labels

    def assign(
        self,
        X: Data,
        *,
        sample_weight: ArrayLike | None = None,
        size_min: ArrayLike | None = None,
        size_max: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> HardClustering:
        """Give each row to its closest center, and return the clustering.

        With size limits, the rows are shared out at the least total cost that keeps within them.
        The centers do not move.

        Parameters
        ----------
        X : array-like, frame, sparse matrix, Dask collection or Chunks
            The rows, each with d values, or a single query. A query is a flat vector, a row of a
            pandas frame, or a number if d is 1. If the model has column names, a frame's columns
            are found by name.
        sample_weight : array-like of shape (n,), optional
            The weight of each row in the inertia, zero or more.
        size_min, size_max : int or array-like of shape (k,), optional
            The fewest and the most rows that a cluster may have, for all clusters or for each. They
            count rows, whatever their weights, and need a dense array in memory.
        n_threads : int, optional
            The most threads to use. It changes no result. `show_config` prints the default.

        Returns
        -------
        HardClustering
            The labels, distances, sizes and inertia.

        Raises
        ------
        TypeError
            If the rows are not numbers.
        ValueError
            If the rows have the wrong columns, or a value that is NaN, infinite or too large.
            Also if a weight is not valid, or the size limits cannot be met.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.KMeansModel([[0, 0], [6, 8]])
        >>> model.assign([[0, 1], [1, 1], [3, 3], [6, 7]]).labels
        array([0, 0, 0, 1], dtype=int32)
        >>> model.assign([[0, 1], [1, 1], [3, 3], [6, 7]], size_max=2).labels
        array([0, 0, 1, 1], dtype=int32)
        """
        source, _ = self._open(X, n_threads, sample_weight)
        centers, limits = self._centers, read_limits(source, self.k, size_min, size_max)
        measured = measure_rows(
            source, None, lambda assignment: assignment.update(centers, limits, repeated=False)
        )
        return HardClustering(measured, self.k)

    def transform(self, X: Data, *, n_threads: int | None = None) -> Floats:
        """Return the distance from each row to every center.

        Parameters
        ----------
        X : array-like, frame, sparse matrix, Dask collection or Chunks
            The rows, each with d values, or a single query. A query is a flat vector, a row of a
            pandas frame, or a number if d is 1. If the model has column names, a frame's columns
            are found by name.
        n_threads : int, optional
            The most threads to use. It changes no result. `show_config` prints the default.

        Returns
        -------
        ndarray of float64, shape (n, k)
            The distances, never squared. For a single query, the shape is (k,).

        Raises
        ------
        TypeError
            If the rows are not numbers.
        ValueError
            If the rows have the wrong columns, or a value that is NaN, infinite or too large.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.KMeansModel([[0, 0], [6, 8]])
        >>> model.transform([[0, 0], [3, 4]])
        array([[ 0., 10.],
               [ 5.,  5.]])
        """
        source, is_single = self._open(X, n_threads)
        distances = source.per_row(self._on_rows(self._metric.all_distances))
        return distances[0] if is_single else distances

    def nearest_centers(
        self, X: Data, n: int, *, n_threads: int | None = None
    ) -> tuple[Labels, Floats]:
        """Return each row's n closest centers, closest first, and its distances to them.

        Parameters
        ----------
        X : array-like, frame, sparse matrix, Dask collection or Chunks
            The rows, each with d values, or a single query. A query is a flat vector, a row of a
            pandas frame, or a number if d is 1. If the model has column names, a frame's columns
            are found by name.
        n : int
            How many centers to give for each row, from 1 to k.
        n_threads : int, optional
            The most threads to use. It changes no result. `show_config` prints the default.

        Returns
        -------
        indices : ndarray of int32, shape (number of rows, n)
            The numbers of the centers. For a single query, the shape is (n,).
        distances : ndarray of float64
            The distances to those centers, never squared, in the same shape.

        Raises
        ------
        TypeError
            If the rows are not numbers.
        ValueError
            If the rows have the wrong columns, or a value that is NaN, infinite or too large.
            Also if n is less than 1 or more than k.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.KMeansModel([0, 10, 20]).nearest_centers(12, 2)
        (array([1, 2], dtype=int32), array([2., 8.]))
        """
        if whole_number("n", n, 1) > self.k:
            raise ValueError(f"n is {n}, but the model has only {self.k} centres")
        source, is_single = self._open(X, n_threads)
        rank = self._on_rows(self._metric.nearest, n)
        if source.whole is not None:
            closest, distances = source.explaining(rank, source.whole)
        else:  # The two results travel as one array, so that a stream is read once.
            found = source.per_row(lambda rows: np.hstack(rank(rows)))
            closest, distances = found[:, :n].astype(np.int32), found[:, n:].astype(np.float64)
        return (closest[0], distances[0]) if is_single else (closest, distances)

    def quantize(self, X: Data, *, n_threads: int | None = None) -> Any:
        """Return X with each row replaced by its closest center.

        Parameters
        ----------
        X : array-like, frame, sparse matrix, Dask collection or Chunks
            The rows, each with d values, or a single query. A query is a flat vector, a row of a
            pandas frame, or a number if d is 1. If the model has column names, a frame's columns
            are found by name.
        n_threads : int, optional
            The most threads to use. It changes no result. `show_config` prints the default.

        Returns
        -------
        ndarray, sparse matrix or Dask array
            The centers, rounded to the type of X. A sparse matrix gives a sparse matrix. A frame in
            memory gives an array, with the columns in the frame's own order.

        Raises
        ------
        TypeError
            If the rows are not numbers.
        ValueError
            If the rows have the wrong columns, or a value that is NaN, infinite or too large.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.KMeansModel([[0, 0], [6, 8]])
        >>> model.quantize([[1.0, 2.0], [5.0, 8.0]])
        array([[0., 0.],
               [6., 8.]])
        """
        source, is_single = self._open(X, n_threads)
        palette = in_layout_of(X, rounded_to(self._centers, source.dtype), self._columns)
        label = self._on_rows(self._metric.label)
        return shaped_like(
            X, source.per_row(lambda rows: take_rows(palette, label(rows))), is_single
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a NumPy .npz file, which `KMeansModel.load` reads.

        The file holds no code. It is written whole or not at all.

        Parameters
        ----------
        path : str or path-like
            The exact path, to which no suffix is added. A file that is already there is replaced.

        Raises
        ------
        ValueError
            If the metric holds a function, or the path is not that of an ordinary file.
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.KMeansModel([[0, 0], [6, 8]])
        >>> model.save("model.npz")
        >>> kf.KMeansModel.load("model.npz").predict([5, 8])
        1
        """
        write(self._to_state(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> KMeansModel:
        """Read a model that `save` wrote. No code from the file is run.

        Parameters
        ----------
        path : str or path-like
            The file, which this release or any earlier one may have written.

        Returns
        -------
        KMeansModel
            The model, with its metric, scale and column names.

        Raises
        ------
        ValueError
            If the file is not a model file, is damaged, or is from a newer kmeans-fast.
        OSError
            If the file cannot be opened.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> model = kf.KMeansModel([[0, 0], [6, 8]])
        >>> model.save("model.npz")
        >>> kf.KMeansModel.load("model.npz").predict([5, 8])
        1
        """
        return read(path, KMeansModel)

    def _open(self, X: Any, n_threads: int | None, weights: Any = None) -> tuple[Source, bool]:
        """Return the queries as a source, and whether they were given as a single one."""
        is_plain = type(X) is np.ndarray and n_threads is None and weights is None
        # For a few plain rows, the general way below would take longer than the work.
        if is_plain and (points := self._metric.coordinates.few_rows(self._centers, X)):
            return ArraySource(DenseRows.of(points), self._metric), X.ndim == 1 and self.d > 1
        X, is_single = read_queries(X, self.d, self._columns)
        resources = Resources(thread_count(n_threads))
        try:
            source = open_source(X, weights, self._metric, resources, self._columns, once=True)
        except NoRows as empty:
            return self._open(empty.rows, n_threads, weights)
        if source.d != self.d:
            what = "the query has {} values" if is_single else "X has {} columns"
            raise ValueError(f"{what.format(source.d)}, but the model's centres have {self.d}")
        return source, is_single

    def _on_rows[Result](
        self, method: Callable[..., Result], *arguments: Any
    ) -> Callable[[Rows], Result]:
        """Return a function that checks some rows, and calls a method of the metric on them."""
        metric, centers = self._metric, self._centers
        return lambda rows: metric.checked(rows, method, rows, centers, *arguments)

    def _to_state(self) -> State:
        state = super()._to_state()
        state["centers"], state["columns"] = state.pop("_centers"), state.pop("_columns")
        metric = state.pop("_metric")
        return state | {"metric": metric.option, "scale": metric.scale}

    def _from_state(self, state: State) -> None:
        # The constructor copies the arrays, so the model does not depend on a mapped file.
        arguments = {name: state.pop(name) for name in ("centers", "metric", "scale", "columns")}
        KMeansModel.__init__(self, **arguments)
        super()._from_state(state)

    def __repr__(self) -> str:
        columns = f", columns {listed(self._columns)}" if self._columns else ""
        scaled = "" if self._metric.scale is None else ", scaled"
        return (
            f"<KMeansModel: {self.k} {self._centers.dtype} centres in {self.d} dimensions, "
            f"{self.metric}{scaled}{columns}>"
        )
