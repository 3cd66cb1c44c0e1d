"""Data in memory as arrays of real numbers, or an error that says what is wrong with it."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Centers, frozen
from kmeans_fast._inputs.frame_adapters import VECTORS, is_number_type
from kmeans_fast._inputs.frames import is_frame, library_of, read_frame, read_series, series_names
lazy from kmeans_fast._inputs.csr import read_sparse

MAX_VALUE = 1e150  # The squares of values up to this size stay finite.
MIN_SPREAD = 1e-150  # The squares of differences down to this size do not underflow.


class NamedArray(NamedTuple):
    """Rows that are already read, as a 2-D array or a CSR matrix, with any column names."""

    data: Any
    columns: tuple[str, ...] | None


def is_sparse(X: Any) -> bool:
    """Whether X is a SciPy sparse matrix or array. This never imports SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def unwrapped(X: Any) -> Any:
    """Return the NumPy or Dask array inside an xarray object, and anything else as it is."""
    xarray = sys.modules.get("xarray")
    if xarray and isinstance(X, xarray.Dataset):
        raise TypeError(
            "an xarray Dataset is not an array. To make its variables the columns, "
            'convert it with to_dataarray().transpose(..., "variable")'
        )
    return X.data if xarray and isinstance(X, xarray.DataArray | xarray.Variable) else X


def as_csr(X: Any) -> Any:
    """Return a sparse X as CSR. Its type and its shape are checked as a dense array's are."""
    numbers(np.empty(0, X.dtype), "X")
    as_rows(np.broadcast_to(False, X.shape))
    return read_sparse(X)


def numbers(values: Any, name: str, columns: tuple[str, ...] | None = None) -> Array:
    """Return the values as an array of real numbers, of any shape. An array is not copied.

    `name` is what messages call them. A frame's columns are matched to `columns` by name.
    """
    if type(values) is not np.ndarray:
        if is_frame(values):
            return read_frame(values, columns, name)[0]
        values = (
            read_series(values, columns, name) if library_of(values) else as_array(values, name)
        )
    if values.dtype.kind == "O":
        return from_objects(values, name)
    if values.dtype.kind not in "biuf":
        kinds = {"U": "text", "S": "text", "T": "text", "c": "complex numbers"}
        kind = kinds.get(values.dtype.kind)
        raise TypeError(f"{name} must hold real numbers, not {kind or values.dtype}")
    array: Array = values
    return array


def as_array(values: Any, name: str) -> Array:
    """Return `np.asarray(values)`, but refuse iterators, ragged rows and masked values."""
    if values is None or isinstance(values, Iterator):
        raise TypeError(f"{name} must be an array, a list or a frame, not {type(values).__name__}")
    is_list = isinstance(values, list | tuple) and len(values) > 0
    try:
        kinds = set(map(type, values if is_list else [values]))
        is_masked = any(hasattr(kind, "mask") for kind in kinds)
        array: Array = np.ma.asarray(values) if is_masked else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {uneven_rows(values)}") from error
    if is_masked and np.ma.is_masked(array):
        where = np.argwhere(np.atleast_1d(np.ma.getmask(array)))
        raise ValueError(
            f"{name} has {len(where)} masked values, the first in row {where[0, 0]}. "
            "Drop those rows, or fill them"
        )
    # One string turns a whole list into text. With objects, the error can point to that string.
    return np.array(values, object) if is_list and array.dtype.kind in "US" else np.asarray(array)


def uneven_rows(rows: Any) -> str:
    """Say where the rows first differ in length, for an error message."""
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
    if odd is None:
        return "its rows hold nested sequences"
    return f"row 0 has {lengths[0]} values, and row {odd} has {lengths[odd]}"


def from_objects(values: Array, name: str) -> Array:
    """Convert objects to numbers. None becomes NaN, and a column of vectors becomes rows."""
    if values.ndim == 1 and len(values) and isinstance(values[0], VECTORS):
        return numbers(values.tolist(), name)
    if non_numbers := {kind for kind in set(map(type, values.flat)) if not is_number_type(kind)}:
        place, value = next(item for item in np.ndenumerate(values) if type(item[1]) in non_numbers)
        what = f"text ({value[:30]!r})" if isinstance(value, str) else type(value).__name__
        where = f" in row {place[0]}" if place else ""
        raise TypeError(f"{name} must hold real numbers, not {what}{where}")
    try:
        return values.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{name} has values beyond {MAX_VALUE:g} in magnitude") from error


def read_table(X: Any, columns: tuple[str, ...] | None = None) -> NamedArray:
    """Return X as rows, dense or sparse. A flat sequence is one column.

    A frame's columns are matched to `columns` by name.
    """
    if isinstance(X, NamedArray):
        return X
    if type(X) is not np.ndarray and is_frame(X):
        data, names = read_frame(X, columns)
        return NamedArray(as_rows(data), names)
    if is_sparse(X):
        return NamedArray(as_csr(X), None)
    data = as_rows(numbers(X, "X"))
    return NamedArray(data, series_names(X) if columns is None and library_of(X) else None)


def as_rows(data: Array) -> Array:
    """Return the array with two axes, or raise if it cannot be rows of numbers."""
    if data.ndim == 1:
        return data[:, None]
    if data.ndim == 0:
        raise ValueError("X must be rows of numbers, not a single number")
    if data.ndim > 2:
        raise ValueError(
            f"X must be rows of numbers, but has shape {data.shape}. To cluster the pixels of an "
            f"image, pass X.reshape(-1, {data.shape[-1]}); to cluster whole images, "
            "X.reshape(len(X), -1)"
        )
    if data.shape[1] == 0:
        raise ValueError(f"X has no columns: its shape is {data.shape}")
    return data


def center_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type of the centers for data of this type: float32 or float64."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def read_centers(
    given: Any,
    name: str,
    dtype: np.dtype[Any] | None = None,
    columns: tuple[str, ...] | None = None,
) -> Centers:
    """Return a validated, read-only copy of centers. A flat sequence is centers of one column."""
    values = as_csr(given).toarray() if is_sparse(given) else numbers(given, name, columns)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"{name} must have one row for each centre, but has shape {values.shape}")
    dtype = dtype or center_type(values.dtype)
    largest = MAX_VALUE if dtype.itemsize == 8 else float(np.finfo(dtype).max)
    if not -largest <= float(values.min()) <= float(values.max()) <= largest:
        row = np.argmin((np.abs(values.astype(np.longdouble)) <= largest).all(axis=1))
        raise ValueError(f"{name} has NaN, infinity or a value beyond {largest:g} in row {row}")
    return frozen(np.array(values, dtype, order="C"))
