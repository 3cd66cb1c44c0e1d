"""Building blocks that own their memory, by copying rows straight from the user's pieces."""

from typing import Any

import numpy as np

from kmeans_fast._base.types import Array


class Buffer:
    """A flat array to which values are appended. It grows, and widens its type, as they need."""

    def __init__(self, capacity: int, dtype: Any = None) -> None:
        self.capacity, self.size = capacity, 0
        self.array: Any = None if dtype is None else np.empty(capacity, dtype)

    def append(self, values: Array, widen: bool = True) -> None:
        start, end = self.size, self.size + values.size
        if self.array is None:
            self.array = np.empty(max(end, self.capacity), np.result_type(values.dtype))
        elif widen:
            self.array = self.array.astype(np.result_type(self.array, values), copy=False)
        if end > len(self.array):
            self.array.resize(max(end, 2 * start), refcheck=False)  # No view of it exists yet.
        self.array[start:end].reshape(values.shape)[...] = values
        self.size = end

    def filled(self) -> Array:
        values: Array = self.array[: self.size]
        return values


class DenseBuilder:
    """A dense block of d columns that is being filled. `capacity` is the values to expect."""

    def __init__(self, d: int, capacity: int) -> None:
        self.d, self.n, self.values = d, 0, Buffer(capacity)

    def add(self, piece: Any, first: int, end: int) -> None:
        """Copy the piece's rows from `first` up to `end` to the end of the block."""
        self.values.append(piece[first:end])
        self.n += end - first

    def finish(self) -> Any:
        return self.values.filled().reshape(self.n, self.d)


class SparseBuilder(DenseBuilder):
    """A CSR block that is being filled, from pieces in CSR form."""

    def __init__(self, d: int, capacity: int) -> None:
        super().__init__(d, capacity)
        self.columns, self.starts = Buffer(capacity, np.int32), Buffer(1, np.int64)
        self.starts.append(np.zeros(1, np.int64))

    def add(self, piece: Any, first: int, end: int) -> None:
        starts = piece.indptr[first : end + 1].astype(np.int64)
        self.starts.append(starts[1:] + (self.values.size - starts[0]))
        self.values.append(piece.data[starts[0] : starts[-1]])
        self.columns.append(piece.indices[starts[0] : starts[-1]], widen=False)
        self.n += end - first

    def finish(self) -> Any:
        from kmeans_fast._inputs.csr import csr_of  # It imports SciPy.

        index = np.int32 if self.values.size < 2**31 else np.int64
        columns, starts = (
            buffer.filled().astype(index, copy=False) for buffer in (self.columns, self.starts)
        )
        return csr_of(self.values.filled(), columns, starts, self.d)
