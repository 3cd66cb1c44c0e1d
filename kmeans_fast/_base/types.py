"""Names for the kinds of array that pass between modules, and for the types of the options."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Labels: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
# Centers are k x d, float32 or float64, in C order. They are never changed in place.
Centers: TypeAlias = Array
# A ranking has each row's closest centers, and its distances to them.
Ranking: TypeAlias = tuple[Labels, Floats]
# These are in quotes, since NumPy imports its random module only on first use.
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
Random: TypeAlias = "np.random.RandomState | np.random.Generator"


class SparseMatrix(Protocol):
    """Any SciPy sparse matrix or array."""

    def tocsr(self) -> Any: ...


# Frames, Dask collections and `Chunks` are all array-like.
Data: TypeAlias = ArrayLike | SparseMatrix
Divisors: TypeAlias = ArrayLike | Mapping[Any, float]
Scale: TypeAlias = Literal["standard"] | Divisors | None
InitName: TypeAlias = Literal["auto", "k-means++", "random", "uniform"]
EffortName: TypeAlias = Literal["fast", "normal", "best"]
Keep: TypeAlias = Literal["best", "most_common"]


def frozen(array: Array) -> Array:
    """Make the array read-only, and return it."""
    array.setflags(write=False)
    return array
