"""The shapes in which a model takes queries, and in which it gives rows back."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, csr_matrix, isspmatrix

from kmeans_fast._base.types import Array, Labels
from kmeans_fast._inputs.arrays import NamedArray, as_csr, is_sparse, numbers, unwrapped
from kmeans_fast._inputs.chunks import is_streamed
from kmeans_fast._inputs.columns import holders_of, positions_of
from kmeans_fast._inputs.frames import expanded_names, holds_vectors, is_frame, is_row, names_of


def read_queries(X: Any, d: int, columns: tuple[str, ...] | None) -> tuple[Any, bool]:
    """Return X as rows for a model of d columns, and whether it was given as a single query."""
    if is_sparse(X):
        return (as_csr(X).T, True) if X.ndim == 1 and d > 1 else (X, False)
    # A flat Dask array of d values is one query, so it is computed here.
    is_lazy_row = d > 1 and hasattr(type(unwrapped(X)), "numblocks") and X.shape == (d,)
    if (is_streamed(X) and not is_lazy_row) or is_frame(X):
        return X, False
    values = numbers(X, "X", columns)
    is_flat = values.ndim == 1 and d > 1
    if values.ndim == 0 or (values.size and (is_flat or is_row(X, columns))):
        return NamedArray(values.reshape(1, -1), None), True
    is_empty = values.shape in ((0,), (0, 0))
    return NamedArray(values.reshape(0, d), None) if is_empty else values, False


def in_layout_of(X: Any, centers: Array, columns: tuple[str, ...] | None) -> Any:
    """Return the centers laid out as the rows of X are: sparse, flat, or in its column order."""
    if is_sparse(X):
        return (csr_matrix if isspmatrix(X) else csr_array)(centers)
    if is_frame(X):
        if not (columns and X.shape[0]):
            return centers
        positions = positions_of(columns, expanded_names(X, holders_of(columns, names_of(X))), "X")
        return centers if positions is None else centers[:, np.argsort(positions)]
    has_rows = centers.shape[1] > 1 or is_streamed(X) or is_row(X, columns) or holds_vectors(X)
    return centers if has_rows or np.ndim(X) > 1 else centers[:, 0]


def take_rows(matrix: Any, labels: Labels) -> Any:
    """Return `matrix[labels]`. NumPy's `take` is several times faster where rows are narrow."""
    return matrix[labels] if is_sparse(matrix) else matrix.take(labels, axis=0)


def shaped_like(X: Any, rows: Any, is_single: bool) -> Any:
    """Return one row for each row of X, with as many axes as X was given with."""
    if is_sparse(X) and X.ndim == 1:
        return rows.reshape(X.shape)
    return rows[0] if is_single else rows


def rounded_to(centers: Array, dtype: np.dtype[Any]) -> Array:
    """Return the centers as the closest values that this type can hold."""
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
