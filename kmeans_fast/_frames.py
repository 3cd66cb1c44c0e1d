"""pandas and Polars frames, as arrays with column names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_fast._types import Array

NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


def library_of(table: Any) -> str | None:
    """'pandas' or 'polars' for their frames and series, subclasses included."""
    for kind in type(table).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in ("pandas", "polars") and kind.__name__ in ("DataFrame", "Series"):
            return library
    return None


def is_frame(table: Any) -> bool:
    return library_of(table) is not None and len(table.shape) == 2


def listed(names: Sequence[Any], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def positions_of(wanted: tuple[str, ...], present: tuple[str, ...]) -> list[int] | None:
    """Where the model's columns are among those present; None means as they stand."""
    if wanted == present:
        return None
    position = {name: i for i, name in enumerate(present)}
    if missing := [name for name in wanted if name not in position]:
        if any(names == tuple(map(str, range(len(names)))) for names in (wanted, present)):
            return None  # One side has only numbered its columns.
        raise ValueError(f"X lacks the model's columns {listed(missing)}")
    if len(position) < len(present) or len(set(wanted)) < len(wanted):
        repeated = [
            name for name in set(wanted) if max(present.count(name), wanted.count(name)) > 1
        ]
        if repeated:
            raise ValueError(
                f"columns cannot be matched by name: {listed(sorted(repeated))} repeat"
            )
    return [position[name] for name in wanted]


def read_frame(frame: Any, wanted: tuple[str, ...] | None) -> tuple[Array, tuple[str, ...]]:
    """The values in C order, with gaps as NaN, and their column names."""
    is_pandas = library_of(frame) == "pandas"
    names = tuple(map(str, frame.columns))
    if wanted is not None and (positions := positions_of(wanted, names)) is not None:
        frame, names = frame.iloc[:, positions] if is_pandas else frame[:, positions], wanted
    numeric = pandas_numeric(frame) if is_pandas else polars_numeric(frame)
    if text := [name for name, holds in zip(names, numeric, strict=True) if not holds]:
        raise TypeError(
            f"X has columns that are not numbers: {listed(text)}. Drop them, or encode them first"
        )
    values = pandas_values(frame) if is_pandas else polars_values(frame)
    return np.ascontiguousarray(values), names


def read_series(series: Any, wanted: tuple[str, ...] | None) -> Array:
    """A flat array. One row of a pandas frame is put in the model's order."""
    if wanted is not None and len(wanted) > 1 and library_of(series) == "pandas":
        return read_frame(series.to_frame().T, wanted)[0].ravel()
    return read_frame(series.to_frame(), None)[0].ravel()


def pandas_numeric(frame: Any) -> list[bool]:
    from pandas.api.types import infer_dtype  # type: ignore[import-untyped]

    return [
        dtype.kind in "biuf"
        or (dtype.kind == "O" and infer_dtype(frame.iloc[:, i]) in NUMERIC_OBJECTS)
        for i, dtype in enumerate(frame.dtypes)
    ]


def pandas_values(frame: Any) -> Any:
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind != "O" for d in dtypes):
        return frame.to_numpy()
    is_single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
    if any(dtype.kind == "O" for dtype in dtypes):
        frame = frame.astype(object).where(frame.notna(), np.nan)
    return frame.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)


def polars_numeric(frame: Any) -> list[bool]:
    import polars

    return [dtype.is_numeric() or dtype in (polars.Boolean, polars.Null) for dtype in frame.dtypes]


def polars_values(frame: Any) -> Any:
    import polars

    dtypes = set(frame.dtypes)
    if dtypes != {polars.UInt8} or frame.null_count().sum_horizontal().item():
        is_single = all(dtype.is_float() and dtype != polars.Float64 for dtype in dtypes)
        frame = frame.cast(polars.Float32 if is_single else polars.Float64)
    return frame.to_numpy(order="c")
