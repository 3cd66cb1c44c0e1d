"""Columns whose cells are vectors, such as embeddings, read as n x d arrays.

Each reader takes `where`, which names the column in messages.
"""

from math import prod
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array

VECTORS = (np.ndarray, list, tuple)


def is_number_type(kind: type) -> bool:
    """Whether objects of this type convert to floats with the same meaning. None gives NaN."""
    if issubclass(kind, np.generic):
        return np.dtype(kind).kind in "biuf"
    return kind is type(None) or (hasattr(kind, "__float__") and not hasattr(kind, "__len__"))


def common_length(lengths: Array, where: str) -> int:
    """Return the length that all the vectors have. In `lengths`, -1 marks a missing vector."""
    if not len(lengths):
        return 0
    if lengths.min() < 0:
        raise ValueError(
            f"{where} has no vector in row {lengths.argmin()}. Drop such rows, or fill them"
        )
    if row := int((lengths != lengths[0]).argmax()):
        raise ValueError(
            f"{where} must have vectors of equal length: row 0 has {lengths[0]} values, "
            f"and row {row} has {lengths[row]}"
        )
    if not lengths[0]:
        raise ValueError(f"{where} has only empty vectors, from row 0 on")
    return int(lengths[0])


def as_real(values: Array) -> Array:
    """Convert decimals, and booleans with nulls, which reach NumPy as objects."""
    return values.astype(np.float64) if values.dtype.kind == "O" else values


def from_cells(cells: Array, where: str) -> Array:
    """Stack an object array of arrays, lists or tuples."""
    rows = cells.tolist()
    lengths = np.array([len(row) if isinstance(row, VECTORS) else -1 for row in rows])
    width = common_length(lengths, where)
    try:
        values = np.array(rows)
        if values.shape == (len(rows), width) and values.dtype.kind in "biuf":
            return values
    except ValueError:
        pass  # Some vector holds a sequence. The loop below finds it.
    for number, row in enumerate(rows):
        for kind in set(map(type, row)):
            if not is_number_type(kind):
                raise TypeError(
                    f"{where} must hold vectors of real numbers, not {kind.__name__} "
                    f"in row {number}"
                )
    return np.array(rows, np.float64)


def arrow_element_type(dtype: Any) -> Any:
    """Return the type of the elements of a list or tensor type, or None for any other type."""
    from pyarrow import types  # type: ignore[import-untyped]

    dtype = getattr(dtype, "storage_type", dtype)
    is_list = types.is_nested(dtype) and hasattr(dtype, "value_type")
    return dtype.value_type if is_list or types.is_fixed_size_list(dtype) else None


def from_arrow(column: Any, where: str) -> Array:
    """Read an Array or a ChunkedArray. One chunk of numbers without nulls is not copied."""
    if hasattr(column, "chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    column = getattr(column, "storage", column)
    width = common_length(np.asarray(column.value_lengths().fill_null(-1)), where)
    values = as_real(np.asarray(column.flatten()))
    return values.reshape(len(column), getattr(column.type, "list_size", width))


def polars_element_type(dtype: Any) -> Any:
    """Return the type of the elements of a List or an Array, or None for any other type."""
    import polars

    dtype = dtype.ext_storage() if hasattr(dtype, "ext_storage") else dtype
    if isinstance(dtype, polars.List):
        return dtype.inner
    if not isinstance(dtype, polars.Array):
        return None
    while isinstance(dtype, polars.Array):
        dtype = dtype.inner
    return dtype


def from_polars(column: Any, where: str) -> Array:
    """Read a List or an Array series. An Array in one chunk, without nulls, is not copied."""
    import polars

    column = column.ext.storage() if hasattr(column.dtype, "ext_storage") else column
    if isinstance(column.dtype, polars.List):
        lengths = column.list.len().cast(polars.Int64).fill_null(-1).to_numpy()
        if not len(lengths):
            return np.empty((0, 0))
        column = column.list.to_array(common_length(lengths, where))
    elif column.null_count():
        common_length(np.where(column.is_null().to_numpy(), -1, 1), where)
    element = polars_element_type(column.dtype)
    if element.is_decimal() or "128" in str(element):  # NumPy has no such numbers.
        column = column.cast(polars.Array(polars.Float64, column.dtype.shape))
    return as_real(column.to_numpy()).reshape(len(column), prod(column.dtype.shape))
