"""pandas, Polars and Arrow frames, as arrays with column names."""

from __future__ import annotations

import pickle
import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.columns import element_names, holders_of, listed, positions_of
from kmeans_fast._inputs.vectors import (
    VECTORS,
    arrow_element_type,
    as_real,
    from_arrow,
    from_cells,
    from_polars,
    is_number_type,
    polars_element_type,
)

LIBRARIES = {
    "DataFrame": ("pandas", "polars"),
    "Series": ("pandas", "polars"),
    "Table": ("pyarrow",),
    "RecordBatch": ("pyarrow",),
    "Array": ("pyarrow",),
    "ChunkedArray": ("pyarrow",),
}


def library_of(table: Any) -> str | None:
    """'pandas', 'polars' or 'pyarrow' for their frames and series, subclasses included."""
    for kind in type(table).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in LIBRARIES.get(kind.__name__, ()):
            return library
    return None


def is_frame(table: Any) -> bool:
    return library_of(table) is not None and len(getattr(table, "shape", ())) == 2


def reader_of(table: Any) -> Reader:
    return READERS[str(library_of(table))]


def names_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.column_names if library_of(frame) == "pyarrow" else frame.columns))


def as_frame(table: Any) -> Any:
    """Return a series as a frame of one column, and a frame as it is."""
    return table if is_frame(table) else reader_of(table).to_frame(table)


def holds_vectors(table: Any) -> bool:
    """Whether this is a frame or a series with a column of vectors."""
    return library_of(table) is not None and any(reader_of(table).are_vectors(as_frame(table)))


def expanded_names(frame: Any, among: tuple[str, ...] | None = None) -> tuple[str, ...]:
    """Return the column names, with "v[0]", "v[1]" and so on for a column of vectors "v".

    If `among` is given, only the columns that it names are expanded.
    """
    reader, names = reader_of(frame), []
    for j, (name, is_vector) in enumerate(
        zip(names_of(frame), reader.are_vectors(frame), strict=True)
    ):
        expands = is_vector and (among is None or name in among)
        names += element_names(name, reader.width(frame, j)) if expands else [name]
    return tuple(names)


def read_frame(
    frame: Any, wanted: tuple[str, ...] | None, what: str = "X"
) -> tuple[Array, tuple[str, ...]]:
    """Return the values of the wanted columns, or of all, with gaps as NaN, and their names."""
    if wanted is None:
        return read_columns(frame, what)
    present = names_of(frame)
    holders = holders_of(wanted, present)
    if (positions := positions_of(holders, present, what)) is not None:
        frame = reader_of(frame).select(frame, positions)
    if holders != wanted and frame.shape[0] == 0:  # No vector is there to show its length.
        return np.empty((0, len(wanted))), wanted
    values, names = read_columns(frame, what)
    if names == wanted or names_of(frame) != holders:  # The latter were matched by position.
        return values, names
    if sorted(names) != sorted(wanted):
        odd = holders_of(tuple(sorted(set(names) ^ set(wanted))), holders)
        raise ValueError(
            f"the vectors in the columns {listed(odd)} of {what} have another length than "
            f"expected: {what} has {len(names)} values in a row, not {len(wanted)}"
        )
    return values[:, positions_of(wanted, names, what)], wanted


def read_columns(frame: Any, what: str) -> tuple[Array, tuple[str, ...]]:
    """Read all the columns. A column of vectors gives one for each of its elements."""
    reader, names = reader_of(frame), names_of(frame)
    are_vectors = reader.are_vectors(frame)
    kinds = zip(names, reader.numeric(frame), are_vectors, strict=True)
    if text := [name for name, is_number, is_vector in kinds if not (is_number or is_vector)]:
        raise TypeError(
            f"{what} has columns that are not numbers: {listed(text)}. "
            f"Drop them{reader.how_to_drop}, or encode them first"
        )
    try:
        if not any(are_vectors):
            return np.asarray(reader.values(frame)), names
        parts, expanded = [], []
        for j, name in enumerate(names):
            if are_vectors[j]:
                where = f"column {name!r} of {what}" if name else what
                parts.append(reader.vectors(reader.column(frame, j), where))
                expanded += element_names(name, parts[-1].shape[1])
            else:
                parts.append(reader.values(reader.select(frame, [j])))
                expanded.append(name)
        return parts[0] if len(parts) == 1 else np.hstack(parts), tuple(expanded)
    except OverflowError as error:
        raise ValueError(f"{what} has a whole number that is too large for a float") from error


def is_row(series: Any, wanted: tuple[str, ...] | None) -> bool:
    """Whether this is one row of a pandas frame that has the wanted columns, and not a column."""
    if wanted is None or library_of(series) != "pandas" or is_frame(series):
        return False
    index, name = series.index, str(series.name)
    if index.dtype.kind == "O" and (name,) != holders_of(wanted, (name,)):
        labels = tuple(map(str, index))
        if set(holders_of(wanted, labels)) <= set(labels):
            return True
    if len(wanted) > 1:  # Plain numbers can only be one query, as a column would be too narrow.
        return not holds_vectors(series)
    if series.name is None or name == wanted[0] or not wanted[0].isdecimal():
        return False
    # The model's column is named by a number. A longer range of labels more likely numbers rows.
    is_range = len(index) > 1 and isinstance(index, sys.modules["pandas"].RangeIndex)
    return index.dtype.kind in "iu" and not is_range and int(wanted[0]) in index


def read_series(series: Any, wanted: tuple[str, ...] | None, what: str) -> Array:
    """Return its numbers, or its vectors as rows. A frame's row is put in the wanted order."""
    if is_row(series, wanted):
        return read_frame(series.to_frame().T, wanted, what)[0].ravel()
    values = read_columns(as_frame(series), what)[0]
    return values if holds_vectors(series) else values.ravel()


def series_names(series: Any) -> tuple[str, ...] | None:
    """Return the column names that a series gives a model, if it is named by text."""
    name = getattr(series, "name", None)
    return expanded_names(as_frame(series)) if name and isinstance(name, str) else None


class Reader(ABC):
    """What the three libraries spell differently."""

    how_to_drop: str

    @abstractmethod
    def select(self, frame: Any, positions: list[int]) -> Any:
        """Return a frame of these columns."""

    @abstractmethod
    def column(self, frame: Any, position: int) -> Any:
        """Return one column, as the library's series."""

    @abstractmethod
    def copy(self, frame: Any) -> Any:
        """Return a frame that has its own memory."""

    @abstractmethod
    def numeric(self, frame: Any) -> list[bool]:
        """Tell for each column whether it holds numbers."""

    @abstractmethod
    def are_vectors(self, frame: Any) -> list[bool]:
        """Tell for each column whether it holds vectors."""

    @abstractmethod
    def values(self, frame: Any) -> Any:
        """Return a frame of numbers as an array."""

    @abstractmethod
    def vectors(self, column: Any, where: str) -> Array:
        """Return a column of vectors as an array."""

    def to_frame(self, series: Any) -> Any:
        return series.to_frame()

    def index_columns(self, frame: Any) -> list[str]:
        """Return the columns that the frame's metadata marks as a pandas index."""
        return []

    def width(self, frame: Any, position: int) -> int:
        """Return the length of the first vector in a column."""
        where = f"column {names_of(frame)[position]!r} of X"
        return int(self.vectors(self.column(frame[:1], position), where).shape[1])

    def keys(self, frame: Any, position: int) -> Array | None:
        """Return a column's values if they are all whole numbers or all text, or else None."""
        single = self.select(frame, [position])
        if self.are_vectors(single)[0]:
            return None
        column = self.column(frame, position)
        if not self.numeric(single)[0]:
            cells = np.asarray(column)
            return cells.astype(object) if all(isinstance(x, str) for x in cells) else None
        values = read_columns(single, "X")[0].ravel()
        if values.dtype.kind == "b" or not np.isfinite(values).all():
            return None
        if getattr(getattr(column, "dtype", None), "kind", None) in ("i", "u"):
            return np.asarray(column)  # pandas' nullable integers lose digits as floats.
        return values if (np.rint(values) == values).all() else None


class Pandas(Reader):
    how_to_drop = ", as with select_dtypes('number')"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame.iloc[:, positions]

    def column(self, frame: Any, position: int) -> Any:
        return frame.iloc[:, position]

    def copy(self, frame: Any) -> Any:
        return frame.copy()

    def to_frame(self, series: Any) -> Any:
        return series.to_frame("" if series.name is None else series.name)

    def are_vectors(self, frame: Any) -> list[bool]:
        def holds(column: Any) -> bool:
            if hasattr(column.dtype, "pyarrow_dtype"):
                return is_arrow_vector(column.dtype.pyarrow_dtype)
            if column.dtype != object:
                return False
            cells = (cell for cell in column.to_numpy() if not is_missing(cell))
            return isinstance(next(cells, None), VECTORS)

        def is_missing(cell: Any) -> bool:
            return not isinstance(cell, VECTORS) and pandas.isna(cell) is True

        pandas = sys.modules["pandas"]
        return [d.kind == "O" and holds(frame.iloc[:, j]) for j, d in enumerate(frame.dtypes)]

    def vectors(self, column: Any, where: str) -> Array:
        if hasattr(column.dtype, "pyarrow_dtype"):
            return from_arrow(column.array.__arrow_array__(), where)
        return from_cells(column.to_numpy(), where)

    def numeric(self, frame: Any) -> list[bool]:
        def holds_numbers(column: Any) -> bool:
            if column.dtype.name == "category":
                return False
            # The first value spares a column of text or vectors the conversion of all the others.
            if len(column) and isinstance(column.iloc[0], (str, *VECTORS)):
                return False
            return all(is_number_type(type(x)) for x in column.dropna())

        return [
            dtype.kind in "biuf" or (dtype.kind == "O" and holds_numbers(frame.iloc[:, i]))
            for i, dtype in enumerate(frame.dtypes)
        ]

    def values(self, frame: Any) -> Any:
        dtypes = {getattr(dtype, "subtype", dtype) for dtype in frame.dtypes}  # Of sparse columns.
        if len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind != "O" for d in dtypes):
            return frame.to_numpy()
        is_single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
        if any(dtype.kind == "O" for dtype in dtypes):
            frame = frame.astype(object).where(frame.notna(), np.nan)
        return frame.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


class Polars(Reader):
    how_to_drop = ", as with select(polars.selectors.numeric())"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame[:, positions]

    def column(self, frame: Any, position: int) -> Any:
        return frame.to_series(position)

    def copy(self, frame: Any) -> Any:
        return pickle.loads(pickle.dumps(frame))  # Polars' own clone() shares the memory.

    def numeric(self, frame: Any) -> list[bool]:
        return [is_polars_number(dtype) for dtype in frame.dtypes]

    def are_vectors(self, frame: Any) -> list[bool]:
        elements = map(polars_element_type, frame.dtypes)
        return [element is not None and is_polars_number(element) for element in elements]

    def vectors(self, column: Any, where: str) -> Array:
        return from_polars(column, where)

    def values(self, frame: Any) -> Any:
        import polars

        dtypes = set(frame.dtypes)
        # NumPy has no integers of 128 bits.
        is_whole = all(
            d == polars.Boolean or (d.is_integer() and "128" not in str(d)) for d in dtypes
        )
        if len(dtypes) != 1 or not is_whole or any(frame.null_count().row(0)):
            is_single = all(dtype.is_float() and dtype != polars.Float64 for dtype in dtypes)
            frame = frame.cast(polars.Float32 if is_single else polars.Float64)
        return frame.to_numpy()


class Arrow(Reader):
    how_to_drop = ", as with drop_columns"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame.select(positions)

    def column(self, frame: Any, position: int) -> Any:
        return frame.column(position)

    def copy(self, frame: Any) -> Any:
        return frame.take(np.arange(frame.num_rows))

    def to_frame(self, series: Any) -> Any:
        return sys.modules["pyarrow"].table({"": series})

    def index_columns(self, frame: Any) -> list[str]:
        # A range is recorded as a dict, and takes no column.
        recorded = (frame.schema.pandas_metadata or {}).get("index_columns", [])
        return [name for name in recorded if isinstance(name, str)]

    def numeric(self, frame: Any) -> list[bool]:
        return [is_arrow_number(dtype) for dtype in frame.schema.types]

    def are_vectors(self, frame: Any) -> list[bool]:
        return [is_arrow_vector(dtype) for dtype in frame.schema.types]

    def vectors(self, column: Any, where: str) -> Array:
        return from_arrow(column, where)

    def values(self, frame: Any) -> Any:
        columns = [np.asarray(column) for column in frame.columns]
        return as_real(np.stack(columns).T if columns else np.empty(frame.shape))


def is_polars_number(dtype: Any) -> bool:
    import polars

    return bool(dtype.is_numeric() or dtype in (polars.Boolean, polars.Null))


def is_arrow_number(dtype: Any) -> bool:
    from pyarrow import types  # type: ignore[import-untyped]

    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    return any(test(dtype) for test in tests)


def is_arrow_vector(dtype: Any) -> bool:
    element = arrow_element_type(dtype)
    return element is not None and is_arrow_number(element)


READERS: dict[str, Reader] = {
    "pandas": Pandas(),
    "polars": Polars(),
    "pyarrow": Arrow(),
}
