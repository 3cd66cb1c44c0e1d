"""Finding an index or an identifier among a frame's columns, where it would be clustered.

A column counts as one only if both its name and its values say so, or if pandas recorded that it
stored an index there.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.errors import warn
from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import is_sparse, numbers
from kmeans_fast._inputs.chunks import Chunks
from kmeans_fast._inputs.columns import listed
from kmeans_fast._inputs.frames import (
    adapter_of,
    expanded_names,
    is_frame,
    library_of,
    names_of,
    read_columns,
)
from kmeans_fast._inputs.preview import preview

# pandas and Dask give these names to an index that has none: in Arrow, and when reading a CSV file.
ARROW_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
CSV_INDEX = re.compile(r"Unnamed: 0(\.\d+|_[xy])*")  # A merge appends "_x" or "_y".
# Libraries give these names to row numbers, but a measurement could have one too.
ROW_NUMBER = re.compile(r"(?i)\s*(|index|idx|level_\d+|row[ _]?(nr|no|num|number|index|id))\s*")
# This matches "id", "CUST_ID", "CustomerID", "userid" and "id_customer", but not "paid" or "ACID".
IDENTIFIER = re.compile(
    r"((^|[\W_])(?i:(uu|gu)?id)|[a-z]I[Dd])(_[xy])?\s*$|^(?i:id[ _])"
    r"|^(?i:(customer|cust|client|user|order|product|item|record|employee|student|patient|u)id)$"
)
# Among columns of several levels, `reset_index` pads a name, as in "('customer_id', '')".
PADDED = re.compile(r"^\('(.*?)'(, '')+\)$")
MIN_ROWS = 20  # Fewer measurements than this may well all differ by chance.
PREVIEW_ROWS = 1000  # A stream is judged by this many of its first rows, to spare it a pass.


class Features(NamedTuple):
    """X without its identifiers, and for each of its original columns, whether it was kept."""

    X: Any
    kept: Array | None = None  # It is None if all were kept.

    def narrow(self, given: Any, name: str) -> Any:
        """Drop the identifiers' entries from a `scale` or an `init` that goes by position."""
        if self.kept is None or isinstance(given, str | bool | Mapping | None) or has_names(given):
            return given
        values = given.toarray() if is_sparse(given) else numbers(given, name)
        # A flat `init` may be k centers of one column, whatever its length.
        is_flat_init = name == "init" and values.ndim == 1 and self.kept.sum() == 1
        is_full = values.shape[-1:] == self.kept.shape and not is_flat_init
        return values[..., self.kept] if is_full else given


def has_names(given: Any) -> bool:
    """Whether this is a frame or a pandas Series whose labels are more than positions."""
    if is_frame(given):
        labels = names_of(given)
    else:
        labels = tuple(map(str, given.index)) if library_of(given) == "pandas" else ()
    return labels != tuple(map(str, range(len(labels))))


def without_identifiers(X: Any, *, quiet: bool = False) -> Features:
    """Leave out the identifiers, and warn of that unless `quiet`.

    Use the result's X in place of the given one, since a stream's first pieces have been read.
    """
    X, frames = preview(X, PREVIEW_ROWS, may_have_identifiers)
    found = identifiers_in(frames)
    if frames and not quiet:
        warn_of_doubtful(frames, found)
    if not found:
        return Features(X)
    kept = np.array([name not in found for name in expanded_names(frames[0])])
    if not quiet:
        outcome = (
            "which are left out of the model. To keep such a column, rename it or pass an array"
            if kept.any()
            else "which are clustered only because it has no other columns"
        )
        warn(f"X seems to hold an index or identifiers in {listed(found)}, {outcome}")
    if not kept.any():  # Nothing else is there to cluster.
        return Features(X)
    if isinstance(X, Chunks):
        return Features(Chunks(lambda: map(partial(drop, found), X.open())), kept)
    if is_frame(X):
        return Features(drop(found, X), kept)
    return Features(X.iloc[:, other_positions(found, frames[0])], kept)


def warn_of_identifiers(X: Any) -> Any:
    """Warn of identifiers, but keep them. Use the result in place of X, as for a `preview`."""
    X, frames = preview(X, PREVIEW_ROWS, may_have_identifiers)
    if found := identifiers_in(frames):
        warn(
            f"X seems to hold an index or identifiers in {listed(found)}, which the estimators "
            "cluster like any measurement. Drop such a column, or make it the index"
        )
    return X


def other_positions(names: list[str], frame: Any) -> list[int]:
    """Return the positions of the columns that have none of these names."""
    return [j for j, name in enumerate(names_of(frame)) if name not in names]


def drop(names: list[str], piece: Any) -> Any:
    """Return a frame without the named columns, and any other piece as it is."""
    if not is_frame(piece):
        return piece
    return adapter_of(piece).select(piece, other_positions(names, piece))


def has_identifier_name(name: str) -> bool:
    """Whether an index or an identifier could have this name."""
    name = PADDED.sub(r"\1", name)
    return bool(CSV_INDEX.fullmatch(name) or ROW_NUMBER.fullmatch(name) or IDENTIFIER.search(name))


def has_doubtful_name(name: str) -> bool:
    """Whether the name is an identifier's, or only ends like one, as "storeid" and "humid" do."""
    return has_identifier_name(name) or PADDED.sub(r"\1", name).lower().endswith("id")


def stored_index(frame: Any) -> set[str]:
    """Return the columns in which pandas stored an index, whatever their values."""
    names = names_of(frame)
    recorded = adapter_of(frame).index_columns(frame)
    return {name for name in names if name in recorded or ARROW_INDEX.fullmatch(name)}


def may_have_identifiers(frame: Any) -> bool:
    """Whether the column names or the metadata make it worth looking at the values."""
    return any(map(has_doubtful_name, names_of(frame))) or bool(stored_index(frame))


def identifiers_in(frames: list[Any]) -> list[str]:
    """Return the names of the identifiers, given consecutive pieces of one table."""
    if not frames:
        return []
    stored = stored_index(frames[0])
    return [
        name
        for name in dict.fromkeys(names_of(frames[0]))
        if name in stored
        or (has_identifier_name(name) and column_passes(identifies_rows, name, frames))
    ]


def warn_of_doubtful(frames: list[Any], found: list[str]) -> None:
    """Warn of columns that may be identifiers but are kept, so that the user can decide."""
    names = [name for name in names_of(frames[0]) if name not in found and has_doubtful_name(name)]
    if doubtful := [name for name in names if column_passes(may_identify_rows, name, frames)]:
        warn(
            f"X may hold identifiers in {listed(doubtful)}, but their names and values leave "
            "doubt, so they are clustered like any measurement. Drop such a column, or rename it"
        )


def column_passes(test: Callable[[str, Array], bool], name: str, frames: list[Any]) -> bool:
    """Whether the named column has `key_values`, and they pass the test.

    Columns are dropped by name, so if several have this name, all of them must pass.
    """
    pieces = [
        [key_values(f, j) for j, own in enumerate(names_of(f)) if own == name] for f in frames
    ]
    return all(
        all(part is not None for part in parts)
        and test(PADDED.sub(r"\1", name), np.concatenate(parts))
        for parts in zip(*filter(None, pieces), strict=False)
    )


def key_values(frame: Any, position: int) -> Array | None:
    """Return a column's values, or None if they are vectors, or numbers that are not all whole.

    Values that could not be clustered at all, such as categories and UUIDs, are returned as text.
    """
    adapter = adapter_of(frame)
    single, column = adapter.select(frame, [position]), adapter.column(frame, position)
    if adapter.are_vectors(single)[0]:
        return None
    if not adapter.are_numbers(single)[0]:
        return np.array(list(map(str, np.asarray(column))), object)
    values = read_columns(single, "X")[0].ravel()
    if values.dtype.kind == "b" or not np.isfinite(values).all():
        return None
    if getattr(getattr(column, "dtype", None), "kind", None) in ("i", "u"):
        return np.asarray(column)  # pandas' nullable integers lose digits as floats.
    return values if (np.rint(values) == values).all() else None


def may_identify_rows(name: str, values: Array) -> bool:
    """Whether these values, under this name, look enough like an identifier for a warning."""
    if values.dtype.kind == "O" or not len(values):  # Text gets an error instead.
        return False
    n, n_distinct, largest = len(values), len(np.unique(values)), int(values.max())
    if IDENTIFIER.search(name):
        return n_distinct >= max(3, 0.9 * n)
    if has_identifier_name(name):  # Resampled row numbers still cover much of their range.
        return values.min() >= 0 and n_distinct >= max(MIN_ROWS, min(n, largest) / 2)
    # Measurements in so narrow a range would repeat.
    return n_distinct == n >= MIN_ROWS and largest - int(values.min()) < 2 * n


def identifies_rows(name: str, values: Array) -> bool:
    """Whether these whole numbers or strings, under this name, only tell rows apart."""
    n = len(values)
    if values.dtype.kind == "O":  # Text is no measurement, however few the rows are.
        return len(set(values)) == n
    n_runs = 1 + int(np.count_nonzero(values[1:] <= values[:-1]))  # Each run rises strictly.
    n_distinct = n if n_runs == 1 else len(np.unique(values))
    if CSV_INDEX.fullmatch(name) and n_distinct >= min(n, MIN_ROWS):
        return True
    if n < MIN_ROWS:  # In so small a table, only consecutive numbers are evidence.
        return n_distinct == n > 2 and int(values.max()) - int(values.min()) == n - 1
    # Concatenated frames leave row numbers that start again with each frame.
    restarts = n >= MIN_ROWS * n_runs and bool(ROW_NUMBER.fullmatch(name))
    return n_distinct == n or restarts
