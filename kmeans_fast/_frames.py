"""pandas, Polars and Arrow frames, as arrays with column names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_fast._types import Array

VECTORS = (np.ndarray, list, tuple)
LIBRARIES = {
    "DataFrame": ("pandas", "polars"),
    "Series": ("pandas", "polars"),
    "Table": ("pyarrow",),
    "RecordBatch": ("pyarrow",),
}


def library_of(table: Any) -> str | None:
    """'pandas', 'polars' or 'pyarrow' for their frames and series, subclasses included."""
    for kind in type(table).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in LIBRARIES.get(kind.__name__, ()):
            return library
    return None


def is_frame(table: Any) -> bool:
    return library_of(table) is not None and len(table.shape) == 2


def is_number_type(kind: type) -> bool:
    """Whether such objects convert to a float without losing their meaning; None gives NaN."""
    if issubclass(kind, np.generic):
        return np.dtype(kind).kind in "biuf"
    return kind is type(None) or (hasattr(kind, "__float__") and not hasattr(kind, "__len__"))


def names_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.column_names if library_of(frame) == "pyarrow" else frame.columns))


def listed(names: Sequence[Any], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def positions_of(wanted: tuple[str, ...], present: tuple[str, ...], what: str) -> list[int] | None:
    """Where the model's columns are among those present; None means as they stand."""
    if wanted == present:
        return None
    position = {name: i for i, name in enumerate(present)}
    if missing := [name for name in wanted if name not in position]:
        if any(names == tuple(map(str, range(len(names)))) for names in (wanted, present)):
            return None  # One side has only numbered its columns.
        raise ValueError(f"{what} lacks the model's columns {listed(missing)}")
    if len(position) < len(present) or len(set(wanted)) < len(wanted):
        repeated = [
            name for name in set(wanted) if max(present.count(name), wanted.count(name)) > 1
        ]
        if repeated:
            raise ValueError(
                f"columns cannot be matched by name: {listed(sorted(repeated))} repeat"
            )
    return [position[name] for name in wanted]


def read_frame(
    frame: Any, wanted: tuple[str, ...] | None, what: str = "X"
) -> tuple[Array, tuple[str, ...]]:
    """The values, with gaps as NaN, and their column names."""
    reader, names = READERS[str(library_of(frame))], names_of(frame)
    if wanted is not None and (positions := positions_of(wanted, names, what)) is not None:
        frame, names = reader.select(frame, positions), wanted
    if text := [
        name for name, holds in zip(names, reader.numeric(frame), strict=True) if not holds
    ]:
        raise TypeError(
            f"{what} has columns that are not numbers: {listed(text)}. "
            f"Drop them{reader.how_to_drop}, or encode them first"
        )
    try:
        return np.asarray(reader.values(frame)), names
    except OverflowError as error:
        raise ValueError(f"{what} has a whole number that is too large for a float") from error


def read_series(series: Any, wanted: tuple[str, ...] | None, what: str) -> Array:
    """Its numbers, or its vectors. One row of a pandas frame is put in the model's order."""
    if any(isinstance(first, VECTORS) for first in series.head(1).to_list()):
        return np.asarray(series.to_numpy())
    if wanted is not None and len(wanted) > 1 and library_of(series) == "pandas":
        return read_frame(series.to_frame().T, wanted, what)[0].ravel()
    return read_frame(series.to_frame(), None, what)[0].ravel()


class Pandas:
    how_to_drop = ", as with select_dtypes('number')"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame.iloc[:, positions]

    def numeric(self, frame: Any) -> list[bool]:
        def holds_numbers(column: Any) -> bool:
            is_category = column.dtype.name == "category"
            return not is_category and all(is_number_type(type(x)) for x in column.dropna())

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


class Polars:
    how_to_drop = ", as with select(polars.selectors.numeric())"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame[:, positions]

    def numeric(self, frame: Any) -> list[bool]:
        import polars

        return [d.is_numeric() or d in (polars.Boolean, polars.Null) for d in frame.dtypes]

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


class Arrow:
    how_to_drop = ", as with drop_columns"

    def select(self, frame: Any, positions: list[int]) -> Any:
        return frame.select(positions)

    def numeric(self, frame: Any) -> list[bool]:
        from pyarrow import types  # type: ignore[import-untyped]

        tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
        return [any(test(t) for test in (*tests, types.is_null)) for t in frame.schema.types]

    def values(self, frame: Any) -> Any:
        columns = [np.asarray(column) for column in frame.columns]
        values = np.stack(columns).T if columns else np.empty(frame.shape)
        return values.astype(np.float64) if values.dtype.kind == "O" else values


READERS: dict[str, Pandas | Polars | Arrow] = {
    "pandas": Pandas(),
    "polars": Polars(),
    "pyarrow": Arrow(),
}
