"""Any SciPy sparse matrix or array as CSR that the kernels can trust, or an error that says why.

SciPy checks few indices itself, and its conversions crash on bad ones. So the structure is checked
before any conversion.
"""

from typing import Any, NoReturn

import numpy as np
from scipy.sparse import csr_array

from kmeans_fast._base.types import Array
from kmeans_fast._native.sparse_points import count_descents


def read_sparse(X: Any) -> Any:
    """Return X as CSR with sorted columns and no duplicates. A 1-D array is one column.

    If X is already like that, the result shares its arrays. A user's matrix must come by way of
    `arrays.as_csr`, which checks its type and its shape.
    """
    if getattr(X, "is_checked", False):
        return X
    shape = X.shape if X.ndim == 2 else (*X.shape, 1)
    if shape[1] >= 2**31:
        raise ValueError(f"a sparse X must have under 2**31 columns, not {shape[1]}")
    if X.format != "csr" or X.ndim == 1:
        check_structure(X)
        X = (X.tocoo().reshape(shape) if X.ndim == 1 else X).tocsr()
    check_structure(X)
    index = np.int32 if X.indices.dtype == X.indptr.dtype == np.int32 else np.int64
    starts, columns = (
        np.require(part, index, ["C", "A"]) for part in (X.indptr, X.indices[: X.nnz])
    )
    values = X.data[: X.nnz].astype(workable_type(X.dtype), copy=False)
    matrix = csr_of(values, columns, starts, shape[1])
    if count_descents(starts, columns):
        matrix = csr_of(matrix.data.copy(), columns.copy(), starts.copy(), shape[1])
        matrix.sum_duplicates()
    matrix.is_checked = True  # No user can change this object, and its copies lack the mark.
    return matrix


def workable_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return a type that SciPy can compute in. It can only store float16 and swapped bytes."""
    return np.dtype(np.float32) if dtype.char == "e" else dtype.newbyteorder("=")


def csr_of(values: Array, columns: Array, starts: Array, d: int) -> Any:
    """Return a CSR array that uses these very arrays. SciPy's constructor would copy some."""
    matrix = csr_array((len(starts) - 1, d), dtype=values.dtype)
    matrix.data, matrix.indices, matrix.indptr = values, columns, starts
    return matrix


def check_structure(X: Any) -> None:
    """Raise if the matrix's index arrays do not fit its shape and its values."""
    n, d = X.shape if X.ndim == 2 else (1, *X.shape)
    if X.format == "csr":
        check_compressed(X, n, d, "row", "column")
    elif X.format == "csc":
        check_compressed(X, d, n, "column", "row")
    elif X.format == "bsr":
        height, width = X.blocksize
        check_compressed(X, n // height, d // width, "block row", "block column")
    elif X.format == "coo":
        for name, indices, size in (("row", X.row, n), ("column", X.col, d)):
            if indices.shape != X.data.shape:
                refuse(f"it has {indices.size} {name} indices for {X.data.size} values")
            if (place := first_outside(indices, size)) is not None:
                refuse(f"value {place} has {name} index {indices[place]}, of {size} {name}s")
    elif X.format == "dia" and len(X.offsets) != len(X.data):
        refuse(f"it has {len(X.offsets)} offsets for {len(X.data)} diagonals")
    elif X.format == "lil" and (len(X.rows), *map(len, X.rows)) != (n, *map(len, X.data)):
        refuse("its lists of columns and of values differ in length")


def check_compressed(X: Any, n_lines: int, size: int, line: str, place_name: str) -> None:
    """Check CSR, CSC or BSR, which has `n_lines` lines of `size` places each.

    `line` and `place_name` are the words for those in messages, such as "row" and "column".
    """
    starts, indices = X.indptr, X.indices
    if starts.shape != (n_lines + 1,) or starts.dtype.kind not in "iu" or starts[0] != 0:
        refuse(f"indptr must be {n_lines + 1} whole numbers that start at 0")
    if (falls := starts[1:] < starts[:-1]).any():
        refuse(f"indptr falls in {line} {falls.argmax()}")
    if indices.ndim != 1 or X.data.ndim != (3 if X.format == "bsr" else 1):
        refuse("its indices or its data have the wrong number of dimensions")
    if starts[-1] > min(len(indices), len(X.data)):
        refuse(f"indptr ends at {starts[-1]}, past the end of its indices or its data")
    if (place := first_outside(indices[: starts[-1]], size)) is not None:
        number = starts.searchsorted(place, "right") - 1
        refuse(f"{line} {number} has {place_name} index {indices[place]}, of {size} {place_name}s")


def first_outside(indices: Array, size: int) -> int | None:
    """Return the position of the first index that is not in `range(size)`, if there is one."""
    if indices.dtype.kind not in "iu":
        refuse(f"its indices are {indices.dtype}, not whole numbers")
    if not indices.size or 0 <= indices.min() <= indices.max() < size:
        return None
    return int(((indices < 0) | (indices >= size)).argmax())


def refuse(reason: str) -> NoReturn:
    raise ValueError(f"this is a malformed sparse matrix: {reason}")
