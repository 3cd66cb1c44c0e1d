"""A look at the first rows of a frame, of `Chunks` or of a Dask frame, without a pass over them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from kmeans_fast._inputs.chunks import Chunks, is_dask
from kmeans_fast._inputs.columns import holders_of
from kmeans_fast._inputs.frames import adapter_of, as_frame, is_frame, names_of


def preview(X: Any, n_rows: int, is_needed: Callable[[Any], bool]) -> tuple[Any, list[Any]]:
    """Return what to read in place of X, and frames that hold at least its first `n_rows` rows.

    The list is empty if X is not made of frames, or if `is_needed` is false of its columns.
    """
    if is_frame(X):
        return X, [X] if is_needed(X) else []
    if isinstance(X, Chunks):
        return preview_chunks(X, n_rows, is_needed)
    if is_dask(X) and is_frame(meta := getattr(X, "_meta", None)) and is_needed(meta):
        return X, first_partitions(X, n_rows)
    return X, []


def example_of(X: Any, columns: tuple[str, ...] | None) -> Any:
    """Return a pandas frame or series that shows what a Dask one holds in the wanted columns.

    Dask's meta does not tell the length of vectors, so a row is computed if there may be any.
    """
    meta = as_frame(X._meta)
    names = names_of(meta)
    used = names if columns is None or X.ndim == 1 else holders_of(columns, names)
    used = used if set(used) <= set(names) else names
    kinds = zip(names, meta.dtypes, adapter_of(meta).are_vectors(meta), strict=True)
    if any(name in used and (is_vector or dtype == "object") for name, dtype, is_vector in kinds):
        return next(iter(first_partitions(X, 1)), X._meta)
    return X._meta


def first_partitions(X: Any, n_rows: int) -> list[Any]:
    """Compute the first `n_rows` rows of a Dask frame or series, and skip empty partitions."""
    parts = []
    for number in range(X.npartitions):
        part = X.partitions[number].map_partitions(head, n_rows, meta=X._meta).compute()
        if len(part):
            parts.append(part)
            n_rows -= len(part)
        if n_rows <= 0:
            break
    return parts


def head(partition: Any, n_rows: int) -> Any:
    return partition.head(n_rows)


def preview_chunks(X: Any, n_rows: int, is_needed: Callable[[Any], bool]) -> tuple[Any, list[Any]]:
    """Do as `preview`, for `Chunks`.

    The `Chunks` that is returned goes on with the iterator that is opened here for its first pass,
    so no piece is read twice.
    """
    pieces = X.open()
    frames: list[Any] = []
    # If open() has returned no iterator of pieces, the reader will say so.
    if isinstance(pieces, Iterable) and not hasattr(pieces, "shape"):
        rest, seen = iter(pieces), []
        for piece in rest:
            seen.append(piece)
            if getattr(piece, "shape", ())[:1] == (0,):
                continue
            if not is_frame(piece) or not (frames or is_needed(piece)):
                break
            n_rows -= piece.shape[0]
            if n_rows > 0:  # The iterator may write the next piece over this one.
                seen[-1] = adapter_of(piece).copy(piece)
            frames.append(seen[-1])
            if n_rows <= 0:
                break
        pieces = chain(drained(seen), rest)
    first_pass = [pieces]
    return Chunks(lambda: first_pass.pop() if first_pass else X.open()), frames


def drained(pieces: list[Any]) -> Iterator[Any]:
    """Yield the pieces, and let go of each so that its memory can be freed."""
    while pieces:
        yield pieces.pop(0)
