"""The closest-prototype predictor."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._clustering import HardClustering, Reading, read_off
from kmeans_fast._columns import holders_of, listed, positions_of
from kmeans_fast._core import MAX_RANKED, DensePoints
from kmeans_fast._errors import whole_number
from kmeans_fast._frames import expanded_names, holds_vectors, is_frame, is_row, names_of
from kmeans_fast._input import Table, as_csr, is_sparse, numbers, read_centers
from kmeans_fast._limits import limit_sizes
from kmeans_fast._machine import thread_count
from kmeans_fast._metrics import Space
from kmeans_fast._scale import read_scale
from kmeans_fast._source import NoRows, Source, is_streamed, open_source, vetted
from kmeans_fast._types import Array, Centers, Floats, Labels, frozen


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
    __slots__ = ("_centers", "_columns", "_space")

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
        self._space = Space(metric, read_scale(scale, self.d, self._columns))
        self._space.check_centers(self._centers, "centers")

    @classmethod
    def _of(cls, centers: Centers, space: Space, columns: tuple[str, ...] | None) -> KMeansModel:
        """From parts that are already checked."""
        model = cls.__new__(cls)
        model._centers, model._space, model._columns = centers, space, columns
        return model

    @property
    def centers(self) -> Centers:
        """k x d, in the units of the data. Each access makes a read-only copy."""
        # A view would not do, since libraries such as faiss write through the read-only flag.
        return frozen(self._centers.copy())

    @property
    def metric(self) -> Any:
        return self._space.metric

    @property
    def scale(self) -> Floats | None:
        """The divisor of each column, if there are any. Each access makes a read-only copy."""
        return None if self._space.scale is None else frozen(self._space.scale.copy())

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
        if self._is_plain(x, n_threads):
            quick = self._space.coordinates.label_few(self._centers, x)
            if quick is not None:
                return quick
        source, single = self._open(x, n_threads)
        labels = source.per_row(self._labeller(source))
        return int(labels[0]) if single else labels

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
        limited = size_min is not None or size_max is not None
        if sample_weight is None and not limited and (few := self._few(X, n_threads)):
            few.label(self._centers, labels := np.empty(len(few.data), np.int32))
            distances, inertia = few.own_costs(self._centers, labels, None, self._space.squared)
            if not few.may_be_out_of_range:
                return HardClustering(Reading(labels, distances, inertia, None), self.k)
        source, _ = self._open(X, n_threads, sample_weight)
        if limited:
            source = limit_sizes(source, self.k, size_min, size_max)
        return HardClustering(read_off(source, self._centers, self._labeller(source)), self.k)

    def transform(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The distance from each row to every centre: n x k, or k for one query."""
        if few := self._few(X, n_threads):
            distances = few.all_costs(self._centers, self._space.squared)
            if not few.may_be_out_of_range:
                return distances[0] if self._is_one_query(X) else distances
        source, single = self._open(X, n_threads)
        distances = source.per_row(vetted(lambda block: block.all_distances(self._centers), source))
        return distances[0] if single else distances

    def nearest_centers(
        self, X: Any, n: int, *, n_threads: int | None = None
    ) -> tuple[Labels, Floats]:
        """The indices of each row's n closest centres, closest first, and their distances."""
        if whole_number("n", n, 1) > self.k:
            raise ValueError(f"n is {n}, but the model has only {self.k} centres")
        if n <= MAX_RANKED and (few := self._few(X, n_threads)):
            closest, distances = few.nearest(self._centers, n, self._space.squared)
            if not few.may_be_out_of_range:
                return (closest[0], distances[0]) if self._is_one_query(X) else (closest, distances)
        source, single = self._open(X, n_threads)
        rank = vetted(lambda block: block.nearest(self._centers, n), source)
        if source.whole is not None:
            closest, distances = rank(source.whole)
        else:  # One array, so that a stream is read once.
            found = source.per_row(lambda block: np.hstack(rank(block)))
            closest, distances = found[:, :n].astype(np.int32), found[:, n:].astype(np.float64)
        return (closest[0], distances[0]) if single else (closest, distances)

    def quantize(self, X: Any, *, n_threads: int | None = None) -> Any:
        """Each row replaced by its centre, rounded to the type of X.

        In memory, sparse rows stay sparse, and a frame's columns stay in its own order.
        """
        if self._is_plain(X, n_threads) and X.ndim == 2:
            labels = self._space.coordinates.label_few(self._centers, X)
            if labels is not None:
                return rounded_to(self._centers, X.dtype).take(labels, axis=0)
        source, single = self._open(X, n_threads)
        palette = rounded_to(self._centers, source.dtype)
        label = self._labeller(source)
        if is_sparse(X):
            from scipy.sparse import csr_array, csr_matrix, isspmatrix

            kept = (csr_matrix if isspmatrix(X) else csr_array)(palette)[source.per_row(label)]
            return kept.reshape(X.shape) if X.ndim == 1 else kept
        if is_frame(X) and self._columns and source.n:
            positions = positions_of(self._columns, self._names_in(X), "X")
            palette = palette if positions is None else palette[:, np.argsort(positions)]
        if self.d == 1 and self._is_flat(X):
            palette = palette[:, 0]
        rows = source.per_row(lambda block: palette.take(label(block), axis=0))
        return rows[0] if single else rows

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly this path, as an .npz file, whole or not at all."""
        from kmeans_fast._storage import Saved, write

        write(Saved(self._centers, self.metric, self._space.scale, self._columns), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> KMeansModel:
        """Read a saved model. It runs no code from the file."""
        from kmeans_fast._storage import read

        return read(path, lambda saved: rebuild(*saved))

    def _is_plain(self, X: Any, n_threads: int | None) -> bool:
        return type(X) is np.ndarray and n_threads is None and isinstance(self._space.metric, str)

    def _few(self, X: Any, n_threads: int | None) -> DensePoints | None:
        """So few rows that opening them as a source would take longer than the work."""
        is_plain = self._is_plain(X, n_threads)
        return self._space.coordinates.few_rows(self._centers, X) if is_plain else None

    def _names_in(self, frame: Any) -> tuple[str, ...]:
        """Return the frame's column names, with those of its vectors that the model uses."""
        return expanded_names(frame, holders_of(self._columns or (), names_of(frame)))

    def _is_flat(self, X: Any) -> bool:
        """Whether X gives each query as a bare number, with no axis for the columns."""
        if is_streamed(X) or is_row(X, self._columns) or holds_vectors(X):
            return False
        return not is_frame(X) and np.ndim(X) < 2

    def _is_one_query(self, X: Array) -> bool:
        return X.ndim == 0 or (X.ndim == 1 and self.d > 1 and X.size > 0)

    def _open(self, X: Any, n_threads: int | None, weights: Any = None) -> tuple[Source, bool]:
        """The rows, and whether they were given as one query."""
        single = False
        if is_sparse(X) and X.ndim == 1 and self.d > 1:
            X, single = as_csr(X).T, True
        elif not (is_streamed(X) or is_sparse(X) or is_frame(X)):
            single = is_row(X, self._columns)
            X = numbers(X, "X", self._columns)
            single = (single and X.size > 0) or self._is_one_query(X)
            if single or X.shape in ((0,), (0, 0)):
                X = Table(X.reshape(1, -1) if single else X.reshape(0, self.d), None)
        setting = Setting(self._space, thread_count(n_threads))
        try:
            source = open_source(X, weights, setting, self._columns, once=True)
        except NoRows as empty:
            return self._open(empty.rows, n_threads, weights)
        if source.d != self.d:
            what = "the query has {} values" if single else "X has {} columns"
            raise ValueError(f"{what.format(source.d)}, but the model's centres have {self.d}")
        return source, single

    def _labeller(self, source: Source) -> Callable[[Block], Labels]:
        return vetted(lambda block: block.labelled(self._centers), source)

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (self._centers, self.metric, self._space.scale, self._columns)

    def __repr__(self) -> str:
        columns = f", columns {listed(self._columns)}" if self._columns else ""
        scaled = "" if self._space.scale is None else ", scaled"
        return (
            f"<KMeansModel: {self.k} {self._centers.dtype} centres in {self.d} dimensions, "
            f"{self.metric}{scaled}{columns}>"
        )


def rebuild(centers: Centers, metric: Any, scale: Floats | None, columns: Any) -> KMeansModel:
    return KMeansModel(centers, metric, scale=scale, columns=columns)


def rounded_to(centers: Centers, dtype: np.dtype[Any]) -> Array:
    """The closest values of the type."""
    if dtype == centers.dtype:
        return centers
    if dtype.kind == "b":
        return centers > 0.5
    if dtype.kind == "f":
        largest = min(np.finfo(dtype).max, np.finfo(centers.dtype).max)
        return centers.clip(-largest, largest).astype(dtype)
    limits = np.iinfo(dtype)
    # The float that is nearest to the largest 64-bit integer lies past it.
    largest = np.nextafter(float(limits.max), 0) if dtype.itemsize == 8 else limits.max
    return np.rint(centers.astype(np.float64)).clip(limits.min, largest).astype(dtype)
