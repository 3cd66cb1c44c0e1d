"""Rows in a CSR matrix. Only `dense` and `as_centers` fill in the zeros."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels
from kmeans_fast._core import Coordinates
from kmeans_fast._inputs.csr import csr_of, read_sparse
from kmeans_fast._inputs.matrices import made_sparse
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._native.sparse_accumulator import accumulate
from kmeans_fast._native.sparse_points import SparsePoints
from kmeans_fast._rows.base import PIECE_ELEMENTS, Assigner, Resources, Rows
from kmeans_fast._rows.moments import Moments, sparse_moments


class SparseAssigner(NamedTuple):
    """It keeps no bounds, since a sparse row is nearly as far from every center as from its own."""

    points: SparsePoints

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.points.label(centers, labels)


class SparseRows(Rows):
    restriction = "sparse input"

    def __init__(
        self, data: Any, weights: Floats | None, resources: Resources, start: int = 0
    ) -> None:
        super().__init__(read_sparse(data), weights, resources, start)

    @property
    def row_size(self) -> int:
        # Work on a piece also takes time for each column, so a piece has at least d values.
        return max(1, int(self.data.nnz * min(1, PIECE_ELEMENTS / self.d) / max(self.n, 1)))

    def select(self, selection: Indices | slice) -> Any:
        matrix = self.data
        if not isinstance(selection, slice):
            return matrix[selection]
        if selection.step not in (None, 1):
            return matrix[np.arange(self.n)[selection]]
        # SciPy would copy the values of consecutive rows too.
        first, end, _ = selection.indices(self.n)
        starts = matrix.indptr[first : max(first, end) + 1]
        stored = slice(starts[0], starts[-1])
        return csr_of(matrix.data[stored], matrix.indices[stored], starts - starts[0], self.d)

    def open(self, coordinates: Coordinates) -> SparsePoints:
        return SparsePoints(self.data, coordinates, self.resources.n_threads)

    def capped_costs(self, coordinates: Coordinates, centers: Centers, caps: Floats) -> Floats:
        return np.asarray(self.view(coordinates).points.capped_costs(centers, caps))

    def assigner(self, coordinates: Coordinates, k: int, repeated: bool) -> Assigner:
        return SparseAssigner(self.view(coordinates).points)

    def accumulate(
        self,
        coordinates: Coordinates,
        weights: Floats | None,
        centers: Centers,
        before: Labels | None,
        labels: Labels,
        afresh: bool,
    ) -> Accumulator:
        return accumulate(self.view(coordinates).points, weights, centers, before, labels, afresh)

    def dense(self) -> Array:
        return np.asarray(self.data.toarray())

    def stored_alike(self, array: Array, weights: Floats | None) -> Self:
        return type(self)(made_sparse(array), weights, self.resources)

    def projected(self, coordinates: Coordinates) -> Any:
        return csr_of(self.open(coordinates).read(), self.data.indices, self.data.indptr, self.d)

    def relative_to(self, origin: Floats, coordinates: Coordinates) -> tuple[Any, Floats]:
        return self.projected(coordinates), origin

    def as_centers(self, coordinates: Coordinates, dtype: np.dtype[Any]) -> Centers:
        values, columns, scale = self.data.data, self.data.indices, coordinates.divisors
        if coordinates.unit:
            values = self.open(coordinates).read() * (1 if scale is None else scale[columns])
        centers = np.zeros((self.n, self.d), dtype)
        centers[np.repeat(np.arange(self.n), np.diff(self.data.indptr)), columns] = values
        return centers

    def moments(self) -> Moments:
        pieces = (piece for _, piece in self.pieces(2 * self.row_size))
        return Moments.total(self.d, (sparse_moments(p.data, p.weights) for p in pieces))

    def column_minima(self, function: Callable[[Array], Floats], columns: Indices) -> Floats:
        matrix, minima = self.data[:, columns], np.full(len(columns), np.inf)
        np.minimum.at(minima, matrix.indices, function(matrix.data))
        return minima

    def failures(
        self, test: Callable[[Floats], Array], scale: Floats | None
    ) -> tuple[Array, Array]:
        places = np.flatnonzero(test(self.open(Coordinates(scale, False)).read()))
        return self.data.indptr.searchsorted(places, "right") - 1, self.data.indices[places]
