"""One interface to the frames of pandas, Polars and Arrow, which each spell things differently.

A column may hold numbers, or vectors such as embeddings, which are read as n x d arrays. Functions
that read vectors take `where`, which names the column in messages.

None of these libraries is imported until one of its objects has been passed in.
"""

import pickle
import sys
from copy import deepcopy
from math import prod
from typing import Any, Protocol

import numpy as np
lazy import polars
lazy from pyarrow import types  # type: ignore[import-untyped]

from kmeans_fast._base.types import Array

VECTORS = (np.ndarray, list, tuple)


class Adapter(Protocol):
    """The operations on frames that the library needs. `how_to_drop` is a hint for messages."""

    how_to_drop: str

    def select(self, frame: Any, positions: list[int]) -> Any:
        """Return a frame of these columns."""

    def column(self, frame: Any, position: int) -> Any:
        """Return one column, as the library's series."""

    def copy(self, frame: Any) -> Any:
        """Return a frame that has its own memory."""

    def are_numbers(self, frame: Any) -> list[bool]:
        """Return, for each column, whether it holds numbers."""

    def are_vectors(self, frame: Any) -> list[bool]:
        """Return, for each column, whether it holds vectors."""

    def values(self, frame: Any) -> Any:
        """Return a frame of numbers as an array."""

    def vectors(self, column: Any, where: str) -> Array:
        """Return a column of vectors as an array of rows. `where` names it in messages."""

    def to_frame(self, series: Any) -> Any:
        """Return a series as a frame of one column."""
        return series.to_frame()

    def index_columns(self, frame: Any) -> list[str]:
        """Return the columns that the frame's metadata marks as a pandas index."""
        return []


class Pandas(Adapter):
    how_to_drop = ", as with select_dtypes('number')"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame.iloc[:, positions]

    def column(self, frame: Any, position: int) -> Any:
        return frame.iloc[:, position]

    def copy(self, frame: Any) -> Any:
        """Copy the frame. pandas' own copy shares Arrow's buffers, and the objects in cells."""
        frame = frame.copy()
        for j, dtype in enumerate(frame.dtypes):
            if dtype.kind == "O" or not isinstance(dtype, np.dtype):
                frame.isetitem(j, deepcopy(frame.iloc[:, j].array))
        return frame

    def to_frame(self, series: Any) -> Any:
        return series.to_frame("" if series.name is None else series.name)

    def are_vectors(self, frame: Any) -> list[bool]:
        def holds_vectors(column: Any) -> bool:
            if hasattr(column.dtype, "pyarrow_dtype"):
                return is_arrow_vector(column.dtype.pyarrow_dtype)
            if column.dtype != object:
                return False
            cells = (cell for cell in column.to_numpy() if not is_missing(cell))
            return isinstance(next(cells, None), VECTORS)

        def is_missing(cell: Any) -> bool:
            return not isinstance(cell, VECTORS) and pandas.isna(cell) is True

        pandas = sys.modules["pandas"]
        dtypes = enumerate(frame.dtypes)
        return [dtype.kind == "O" and holds_vectors(frame.iloc[:, j]) for j, dtype in dtypes]

    def vectors(self, column: Any, where: str) -> Array:
        if hasattr(column.dtype, "pyarrow_dtype"):
            return from_arrow(column.array.__arrow_array__(), where)
        return from_cells(column.to_numpy(), where)

    def are_numbers(self, frame: Any) -> list[bool]:
        def holds_numbers(column: Any) -> bool:
            if column.dtype.name == "category":
                return False
            # Text and vectors show in the first value, which saves looking at all the others.
            if len(column) and isinstance(column.iloc[0], (str, *VECTORS)):
                return False
            return all(is_number_type(type(x)) for x in column.dropna())

        return [
            dtype.kind in "biuf" or (dtype.kind == "O" and holds_numbers(frame.iloc[:, i]))
            for i, dtype in enumerate(frame.dtypes)
        ]

    def values(self, frame: Any) -> Any:
        # A sparse column keeps the type of its values in `subtype`.
        dtypes = {getattr(dtype, "subtype", dtype) for dtype in frame.dtypes}
        if len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind != "O" for d in dtypes):
            return frame.to_numpy()
        is_float32 = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
        if any(dtype.kind == "O" for dtype in dtypes):
            frame = frame.astype(object).where(frame.notna(), np.nan)
        return frame.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan)


class Polars(Adapter):
    how_to_drop = ", as with select(polars.selectors.numeric())"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame[:, positions]

    def column(self, frame: Any, position: int) -> Any:
        return frame.to_series(position)

    def copy(self, frame: Any) -> Any:
        return pickle.loads(pickle.dumps(frame))  # Polars' own clone() shares the memory.

    def are_numbers(self, frame: Any) -> list[bool]:
        return [is_polars_number(dtype) for dtype in frame.dtypes]

    def are_vectors(self, frame: Any) -> list[bool]:
        elements = map(polars_element_type, frame.dtypes)
        return [element is not None and is_polars_number(element) for element in elements]

    def vectors(self, column: Any, where: str) -> Array:
        """Read a List or an Array series. An Array in one chunk, without nulls, is not copied."""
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

    def values(self, frame: Any) -> Any:
        dtypes = set(frame.dtypes)
        # NumPy has no integers of 128 bits.
        is_whole = all(
            d == polars.Boolean or (d.is_integer() and "128" not in str(d)) for d in dtypes
        )
        if len(dtypes) != 1 or not is_whole or any(frame.null_count().row(0)):
            is_float32 = all(dtype.is_float() and dtype != polars.Float64 for dtype in dtypes)
            frame = frame.cast(polars.Float32 if is_float32 else polars.Float64)
        return frame.to_numpy()


class Arrow(Adapter):
    how_to_drop = ", as with drop_columns"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame.select(positions)

    def column(self, frame: Any, position: int) -> Any:
        return frame.column(position)

    def copy(self, frame: Any) -> Any:
        """Copy the frame. `take` trims a slice's buffers, but shares dictionaries and views."""
        return deepcopy(frame.take(np.arange(frame.num_rows)))

    def to_frame(self, series: Any) -> Any:
        return sys.modules["pyarrow"].table({"": series})

    def index_columns(self, frame: Any) -> list[str]:
        # A range is recorded as a dict, and takes no column.
        recorded = (frame.schema.pandas_metadata or {}).get("index_columns", [])
        return [name for name in recorded if isinstance(name, str)]

    def are_numbers(self, frame: Any) -> list[bool]:
        return [is_arrow_number(dtype) for dtype in frame.schema.types]

    def are_vectors(self, frame: Any) -> list[bool]:
        return [is_arrow_vector(dtype) for dtype in frame.schema.types]

    def vectors(self, column: Any, where: str) -> Array:
        return from_arrow(column, where)

    def values(self, frame: Any) -> Any:
        columns = [np.asarray(column) for column in frame.columns]
        return as_real(np.stack(columns).T if columns else np.empty(frame.shape))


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
    dtype = dtype.ext_storage() if hasattr(dtype, "ext_storage") else dtype
    if isinstance(dtype, polars.List):
        return dtype.inner
    if not isinstance(dtype, polars.Array):
        return None
    while isinstance(dtype, polars.Array):
        dtype = dtype.inner
    return dtype


def is_polars_number(dtype: Any) -> bool:
    return bool(dtype.is_numeric() or dtype in (polars.Boolean, polars.Null))


def is_arrow_number(dtype: Any) -> bool:
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    return any(test(dtype) for test in tests)


def is_arrow_vector(dtype: Any) -> bool:
    """Whether this is a list or tensor type whose elements are numbers."""
    dtype = getattr(dtype, "storage_type", dtype)
    is_list = types.is_nested(dtype) and hasattr(dtype, "value_type")
    return (is_list or types.is_fixed_size_list(dtype)) and is_arrow_number(dtype.value_type)


ADAPTERS: dict[str, Adapter] = {"pandas": Pandas(), "polars": Polars(), "pyarrow": Arrow()}
