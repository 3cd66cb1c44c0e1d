"""The closest-prototype predictor."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Centers, Floats, Labels, frozen
from kmeans_fast._inputs.arrays import read_centers
from kmeans_fast._inputs.chunks import NoRows
from kmeans_fast._inputs.columns import listed
from kmeans_fast._inputs.frames import expanded_names, is_frame
from kmeans_fast._inputs.queries import (
    in_layout_of,
    read_queries,
    rounded_to,
    shaped_like,
    take_rows,
)
from kmeans_fast._inputs.scale import read_scale
from kmeans_fast._lloyd.size_limits import read_limits
from kmeans_fast._metrics import make_metric
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._native.machine import thread_count
from kmeans_fast._results.clustering import HardClustering, read_off
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._sources import open_source
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.source import Result, Source


class KMeansModel:
    """Centres, and the way to find the closest. It cannot be changed.

    Args:
        centers: one row for each centre. A flat sequence is one-dimensional centres, and a
            frame gives its column names.
        metric: as for `kmeans`.
        scale: a divisor for each column, applied to centres and queries alike.
        columns: names by which the columns of a frame are matched.

    >>> model = KMeansModel([[0, 0], [10, 10]])
    >>> model.predict([9, 8])
    1
    >>> model.predict([[1, 2], [9, 8]])
    array([0, 1], dtype=int32)
    """

    __module__ = "kmeans_fast"
    __slots__ = ("_centers", "_columns", "_metric")

    def __init__(
        self, centers: Any, metric: Any = "euclidean", *, scale: Any = None, columns: Any = None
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
        """From parts that are already checked."""
        model = cls.__new__(cls)
        model._centers, model._metric, model._columns = centers, metric, columns
        return model

    @property
    def centers(self) -> Centers:
        """k x d, in the units of the data. Each access makes a read-only copy."""
        # A view would not do, since libraries such as faiss write through the read-only flag.
        return frozen(self._centers.copy())

    @property
    def metric(self) -> Any:
        return self._metric.option

    @property
    def scale(self) -> Floats | None:
        """The divisor of each column, if there are any. Each access makes a read-only copy."""
        return None if self._metric.scale is None else frozen(self._metric.scale.copy())

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names, if the model came from a frame."""
        return self._columns

    @property
    def k(self) -> int:
        return len(self._centers)

    @property
    def d(self) -> int:
        return int(self._centers.shape[1])

    def predict(self, x: Any, *, n_threads: int | None = None) -> Any:
        """The closest centre: an int for one query, an int32 array for a collection."""
        if type(x) is np.ndarray and n_threads is None:
            labels = self._metric.label_few(self._centers, x)
            if labels is not None:
                return labels
        source, is_single = self._open(x, n_threads)
        labels = source.per_row(self._on_rows(self._metric.label))
        return int(labels[0]) if is_single else labels

    def assign(
        self,
        X: Any,
        *,
        sample_weight: Any = None,
        size_min: Any = None,
        size_max: Any = None,
        n_threads: int | None = None,
    ) -> HardClustering:
        """Give each row to its closest centre; with size limits, at the least total cost."""
        source, _ = self._open(X, n_threads, sample_weight)
        centers, limits = self._centers, read_limits(source, self.k, size_min, size_max)
        reading = read_off(
            source, None, lambda block: block.update(centers, limits, repeated=False)
        )
        return HardClustering(reading, self.k)

    def transform(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The distance from each row to every centre: n x k, or k for one query."""
        source, is_single = self._open(X, n_threads)
        distances = source.per_row(self._on_rows(self._metric.all_distances))
        return distances[0] if is_single else distances

    def nearest_centers(
        self, X: Any, n: int, *, n_threads: int | None = None
    ) -> tuple[Labels, Floats]:
        """The indices of each row's n closest centres, closest first, and their distances."""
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

    def quantize(self, X: Any, *, n_threads: int | None = None) -> Any:
        """Each row replaced by its centre, rounded to the type of X.

        In memory, sparse rows stay sparse, and a frame's columns stay in its own order.
        """
        source, is_single = self._open(X, n_threads)
        palette = in_layout_of(X, rounded_to(self._centers, source.dtype), self._columns)
        label = self._on_rows(self._metric.label)
        return shaped_like(
            X, source.per_row(lambda rows: take_rows(palette, label(rows))), is_single
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly this path, as an .npz file, whole or not at all."""
        from kmeans_fast._results.model_file import Saved, write

        write(Saved(self._centers, self.metric, self._metric.scale, self._columns), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> KMeansModel:
        """Read a saved model. It runs no code from the file."""
        from kmeans_fast._results.model_file import read

        return read(path, lambda saved: rebuild(*saved))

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

    def _on_rows(self, method: Callable[..., Result], *arguments: Any) -> Callable[[Rows], Result]:
        """Return a function that checks some rows, and calls a method of the metric on them."""
        metric, centers = self._metric, self._centers
        return lambda rows: metric.checked(rows, method, rows, centers, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (self._centers, self.metric, self._metric.scale, self._columns)

    def __repr__(self) -> str:
        columns = f", columns {listed(self._columns)}" if self._columns else ""
        scaled = "" if self._metric.scale is None else ", scaled"
        return (
            f"<KMeansModel: {self.k} {self._centers.dtype} centres in {self.d} dimensions, "
            f"{self.metric}{scaled}{columns}>"
        )


def rebuild(centers: Centers, metric: Any, scale: Floats | None, columns: Any) -> KMeansModel:
    return KMeansModel(centers, metric, scale=scale, columns=columns)
