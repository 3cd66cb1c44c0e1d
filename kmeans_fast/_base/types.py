"""Names for the kinds of array that pass between modules, and for the types of the options."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

type Array = np.ndarray[Any, np.dtype[Any]]
type Floats = np.ndarray[Any, np.dtype[np.float64]]
type Labels = np.ndarray[Any, np.dtype[np.int32]]
type Indices = np.ndarray[Any, np.dtype[np.intp]]
# Centers are k x d, float32 or float64, in C order. They are never changed in place.
type Centers = Array
# A ranking has each row's closest centers, and its distances to them.
type Ranking = tuple[Labels, Floats]
type Seed = int | Random | None
type Random = np.random.RandomState | np.random.Generator


class SparseMatrix(Protocol):
    """Any SciPy sparse matrix or array."""

    def tocsr(self) -> Any: ...


# Frames, Dask collections and `Chunks` are all array-like.
type Data = ArrayLike | SparseMatrix
type Divisors = ArrayLike | Mapping[Any, float]
type Scale = Literal["standard"] | Divisors | None
type InitName = Literal["auto", "k-means++", "random", "uniform"]
type EffortName = Literal["fast", "normal", "best"]
type Keep = Literal["best", "most_common"]


def frozen(array: Array) -> Array:
    """Make the array read-only, and return it."""
    array.setflags(write=False)
    return array
