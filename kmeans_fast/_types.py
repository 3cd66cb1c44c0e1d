"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Labels: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.intp]]
Centers: TypeAlias = Array  # k x d, float32 or float64, C order, never changed in place
Ranking: TypeAlias = tuple[Labels, Floats]  # each row's closest centres, and how far they are
# In quotes, since NumPy imports its random module only on first use.
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
Random: TypeAlias = "np.random.RandomState | np.random.Generator"


def frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
