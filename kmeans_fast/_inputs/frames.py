"""Reading pandas, Polars and Arrow frames and series, as arrays with column names.

A column whose cells are vectors becomes several columns. What differs between the three libraries
is in `frame_adapters`.
"""

import sys
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.columns import element_names, holders_of, listed, positions_of
from kmeans_fast._inputs.frame_adapters import ADAPTERS, Adapter

# These are the names of the classes that are read, and the libraries that define each.
LIBRARIES = {
    "DataFrame": ("pandas", "polars"),
    "Series": ("pandas", "polars"),
    "Table": ("pyarrow",),
    "RecordBatch": ("pyarrow",),
    "Array": ("pyarrow",),
    "ChunkedArray": ("pyarrow",),
}


def library_of(table: Any) -> str | None:
    """Return 'pandas', 'polars' or 'pyarrow' for their frames and series, or else None.

    Subclasses count too. Classes are recognized by name, so that no library need be imported.
    """
    for kind in type(table).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in LIBRARIES.get(kind.__name__, ()):
            return library
    return None


def is_frame(table: Any) -> bool:
    return library_of(table) is not None and len(getattr(table, "shape", ())) == 2


def adapter_of(table: Any) -> Adapter:
    return ADAPTERS[str(library_of(table))]


def names_of(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.column_names if library_of(frame) == "pyarrow" else frame.columns))


def as_frame(table: Any) -> Any:
    """Return a series as a frame of one column, and a frame as it is."""
    return table if is_frame(table) else adapter_of(table).to_frame(table)


def holds_vectors(table: Any) -> bool:
    """Whether this is a frame or a series with a column of vectors."""
    return library_of(table) is not None and any(adapter_of(table).are_vectors(as_frame(table)))


def expanded_names(frame: Any, among: tuple[str, ...] | None = None) -> tuple[str, ...]:
    """Return the column names, with "v[0]", "v[1]" and so on for a column of vectors "v".

    If `among` is given, only the columns that it names are expanded.
    """
    adapter, names = adapter_of(frame), []
    are_vectors = adapter.are_vectors(frame)
    for j, name in enumerate(names_of(frame)):
        if are_vectors[j] and (among is None or name in among):
            first = adapter.vectors(adapter.column(frame[:1], j), f"column {name!r} of X")
            names += element_names(name, first.shape[1])
        else:
            names.append(name)
    return tuple(names)


def read_frame(
    frame: Any, wanted: tuple[str, ...] | None, what: str = "X"
) -> tuple[Array, tuple[str, ...]]:
    """Return the values and the names of the wanted columns, or of all if `wanted` is None.

    Missing values become NaN. `what` is the frame's name in messages.
    """
    if wanted is None:
        return read_columns(frame, what)
    present = names_of(frame)
    holders = holders_of(wanted, present)
    if (positions := positions_of(holders, present, what)) is not None:
        frame = adapter_of(frame).select(frame, positions)
    if holders != wanted and frame.shape[0] == 0:  # No vector is there to show its length.
        return np.empty((0, len(wanted))), wanted
    values, names = read_columns(frame, what)
    if names == wanted or names_of(frame) != holders:  # Or they were matched by position.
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
    adapter, names = adapter_of(frame), names_of(frame)
    are_vectors = adapter.are_vectors(frame)
    kinds = zip(names, adapter.are_numbers(frame), are_vectors, strict=True)
    if text := [name for name, is_number, is_vector in kinds if not (is_number or is_vector)]:
        raise TypeError(
            f"{what} has columns that are not numbers: {listed(text)}. "
            f"Drop them{adapter.how_to_drop}, or encode them first"
        )
    try:
        if not any(are_vectors):
            return np.asarray(adapter.values(frame)), names
        parts, expanded = [], []
        for j, name in enumerate(names):
            if are_vectors[j]:
                where = f"column {name!r} of {what}" if name else what
                parts.append(adapter.vectors(adapter.column(frame, j), where))
                expanded += element_names(name, parts[-1].shape[1])
            else:
                parts.append(adapter.values(adapter.select(frame, [j])))
                expanded.append(name)
        return parts[0] if len(parts) == 1 else np.hstack(parts), tuple(expanded)
    except OverflowError as error:
        raise ValueError(f"{what} has a whole number that is too large for a float") from error


def has_labels(series: Any, wanted: tuple[str, ...]) -> bool:
    """Whether this is a pandas Series whose labels are text, and include the wanted columns."""
    if library_of(series) != "pandas" or is_frame(series) or series.index.dtype.kind not in "OU":
        return False
    labels = tuple(map(str, series.index))
    return set(holders_of(wanted, labels)) <= set(labels)


def is_row(series: Any, wanted: tuple[str, ...] | None) -> bool:
    """Whether this is one row of a pandas frame, for a model of these columns, and not a column."""
    if wanted is None or library_of(series) != "pandas" or is_frame(series):
        return False
    index, name = series.index, str(series.name)
    if (name,) != holders_of(wanted, (name,)) and has_labels(series, wanted):
        return True
    if len(wanted) > 1:  # As a column it would be too narrow, so plain numbers are one row.
        return not holds_vectors(series)
    if name == wanted[0] or not len(index):
        return False
    if not wanted[0].isdecimal():
        # A row that lacks the column shows by its row number, or by a label that nearly matches.
        return isinstance(index[0], str) and (
            not isinstance(series.name, str | tuple | None)
            or wanted[0].strip().lower() in (str(label).strip().lower() for label in index)
        )
    # The model's column is named by a number. A longer range of labels more likely numbers rows.
    is_range = len(index) > 1 and isinstance(index, sys.modules["pandas"].RangeIndex)
    is_numbered = series.name is not None and index.dtype.kind in "iu"
    return is_numbered and not is_range and int(wanted[0]) in index


def read_series(series: Any, wanted: tuple[str, ...] | None, what: str) -> Array:
    """Return a series as numbers, or its vectors as rows.

    If it is one row of a frame, its values are put in the order of the wanted columns.
    """
    if is_row(series, wanted):
        return read_frame(series.to_frame().T, wanted, what)[0].ravel()
    values = read_columns(as_frame(series), what)[0]
    return values if holds_vectors(series) else values.ravel()


def series_names(series: Any) -> tuple[str, ...] | None:
    """Return the column names that a series gives a model, if it is named by text."""
    name = getattr(series, "name", None)
    return expanded_names(as_frame(series)) if name and isinstance(name, str) else None
