"""One interface to the frames of pandas, Polars and Arrow, which each spell things differently.

None of these libraries is imported until one of its objects has been passed in.
"""

import pickle
import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array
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


class Adapter(ABC):
    """The operations on frames that the library needs. `how_to_drop` is a hint for messages."""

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
    def are_numbers(self, frame: Any) -> list[bool]:
        """Return, for each column, whether it holds numbers."""

    @abstractmethod
    def are_vectors(self, frame: Any) -> list[bool]:
        """Return, for each column, whether it holds vectors."""

    @abstractmethod
    def values(self, frame: Any) -> Any:
        """Return a frame of numbers as an array."""

    @abstractmethod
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
        return frame.copy()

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
        return from_polars(column, where)

    def values(self, frame: Any) -> Any:
        import polars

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
        return frame.take(np.arange(frame.num_rows))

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


ADAPTERS: dict[str, Adapter] = {"pandas": Pandas(), "polars": Polars(), "pyarrow": Arrow()}
