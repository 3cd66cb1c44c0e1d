"""Sparse rows under the Euclidean metric or cosine. Nothing here makes them dense."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_fast._block import PIECE_ELEMENTS, Assigner, Block, Directions, Setting, Tally
from kmeans_fast._core import Coordinates
from kmeans_fast._csr import csr_of, read_sparse
from kmeans_fast._input import center_type
from kmeans_fast._native.sparse_accumulator import accumulate
from kmeans_fast._native.sparse_points import SparsePoints
from kmeans_fast._survey import Faults
from kmeans_fast._types import Array, Centers, Floats, Indices, Labels, frozen


def sparse_block(data: Any, weights: Floats | None, setting: Setting, start: int = 0) -> Block:
    kind = SparseDirectionBlock if setting.space.unit else SparseBlock
    return kind(read_sparse(data), weights, setting, start)


class Screen:
    """It keeps no bounds: sparse rows are nearly as far from every centre as from their own."""

    def __init__(self, rows: SparsePoints) -> None:
        self.rows = rows

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        self.rows.label(centers, labels)


class SparseBlock(Block):
    rows: SparsePoints
    vets_as_it_labels = True

    def __init__(self, data: Any, weights: Floats | None, setting: Setting, start: int = 0) -> None:
        self.rows = SparsePoints(data, setting.space.coordinates, setting.n_threads)
        super().__init__(data, weights, setting, start)

    @property
    def row_size(self) -> int:
        # Work on a piece also takes time for each column, so a piece has no fewer values.
        return max(1, int(self.data.nnz * min(1, PIECE_ELEMENTS / self.d) / max(self.n, 1)))

    @property
    def suspect(self) -> bool:
        return self.rows.may_be_out_of_range or self.has_suspect_piece

    def make_assigner(self, k: int, repeated: bool) -> Assigner:
        return Screen(self.rows)

    def own_costs(self, centers: Centers, labels: Labels) -> Floats:
        return self.rows.own_costs(centers, labels, None, False)[0]

    def all_costs(self, centers: Centers) -> Floats:
        return self.rows.all_costs(centers, False)

    def capped_costs(self, centers: Centers, caps: Floats) -> Floats:
        return self.rows.capped_costs(centers, caps)

    def tally(self, centers: Centers, before: Labels | None, labels: Labels, afresh: bool) -> Tally:
        return accumulate(self.rows, self.pull, centers, before, labels, afresh)

    def select(self, rows: Indices | slice) -> Any:
        matrix = self.data
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            return matrix[np.arange(self.n)[rows] if isinstance(rows, slice) else rows]
        first, end, _ = rows.indices(self.n)
        starts = matrix.indptr[first : max(first, end) + 1]
        stored = slice(starts[0], starts[-1])
        return csr_of(matrix.data[stored], matrix.indices[stored], starts - starts[0], self.d)

    def dense(self) -> Array:
        array: Array = self.data.toarray()
        return array

    def as_centers(self, dtype: np.dtype[Any] | None = None) -> Centers:
        centers = np.zeros((self.n, self.d), dtype or center_type(self.data.dtype))
        rows = np.repeat(np.arange(self.n), np.diff(self.data.indptr))
        centers[rows, self.data.indices] = self.center_values()
        return frozen(centers)

    def center_values(self) -> Array:
        """What each stored value would be in a centre on its row."""
        values: Array = self.data.data
        return values

    def scaled_values(self) -> SparsePoints:
        return SparsePoints(self.data, Coordinates(self.setting.space.scale, False), 1)

    def extremes(self) -> Floats:
        return self.scaled_values().extremes()

    def faults(self, test: Callable[[Floats], Array]) -> Faults:
        places = np.flatnonzero(test(self.scaled_values().read()))
        rows = self.data.indptr.searchsorted(places[:1], "right") - 1
        first = self.start + int(rows[0]) if len(rows) else np.inf
        return Faults(first, np.bincount(self.data.indices[places], minlength=self.d))


class SparseDirectionBlock(Directions, SparseBlock):
    def center_values(self) -> Array:
        space = self.setting.space
        values: Array = self.rows.read()
        return values if space.scale is None else values * space.scale[self.data.indices]
