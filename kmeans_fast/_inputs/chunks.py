"""The kinds of X that come a block at a time: `Chunks`, and Dask collections."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kmeans_fast._base.pickling import Picklable
from kmeans_fast._base.types import Array, Data
from kmeans_fast._inputs.arrays import unwrapped


class NoRows(ValueError):
    """The error for a stream without rows. A query catches it, and uses the empty array `rows`."""

    def __init__(self, message: str, rows: Array | None = None) -> None:
        super().__init__(message)
        self.rows = rows


class Chunks(Picklable):
    """Rows that do not fit in memory, for use as X in `kmeans` and in a model's methods.

    Parameters
    ----------
    open : callable
        A function without arguments that returns a fresh iterator of blocks of rows. The blocks may
        be arrays, frames or sparse matrices, of any lengths. The function is called once for each
        pass, and must give the same rows in the same order every time. It and its iterator run in
        the caller's thread. Each block is copied before the next is asked for, so the iterator may
        reuse its memory.

    Attributes
    ----------
    open : callable
        The function that was given. The `Chunks` can be pickled if this can.

    Raises
    ------
    TypeError
        If `open` is not a function. An iterator will not do, since it can be read only once.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> rows = kf.Chunks(lambda: iter([[[1], [2], [10]], [[11]]]))
    >>> kf.kmeans(rows, 2, init=[0, 5]).centers.ravel()
    array([ 1.5, 10.5])
    """

    def __init__(self, open: Callable[[], Iterable[Data]]) -> None:
        if not callable(open):
            raise TypeError(
                "Chunks needs a function that returns a fresh iterator of blocks for each pass, "
                f"such as lambda: iter(blocks), not {type(open).__name__}"
            )
        self.open = open

    def __array__(self, *args: object, **options: object) -> Array:
        raise TypeError("kf.Chunks works as X for kf.kmeans and a model's methods, but not here")

    def __repr__(self) -> str:
        return f"Chunks({self.open!r})"


def is_dask(X: Any) -> bool:
    return hasattr(unwrapped(X), "__dask_graph__")


def is_streamed(X: Any) -> bool:
    """Return whether the rows of X come a block at a time."""
    return type(X) is not np.ndarray and (isinstance(X, Chunks) or is_dask(X))
