"""Reading `sample_weight`, and rescaling weights that are all very large or very small.

Products of such weights with costs could overflow or underflow, so the weights are brought near 1.
They are divided by a power of two, which changes no other bit of a result.
"""

from math import frexp, ldexp
from typing import Any

import numpy as np

from kmeans_fast._base.types import Floats
from kmeans_fast._inputs.arrays import MAX_VALUE, numbers, unwrapped
from kmeans_fast._inputs.chunks import is_dask

ORDINARY = 2.0**32  # Weights that come within this factor of 1 are used without a copy.


def rescaled(weights: Any) -> tuple[Any, float, float]:
    """Return the weights in a new unit, that unit, and the heaviest weight in it.

    Bad weights are left as they are, for `read_weights` to refuse.
    """
    if weights is None:
        return None, 1.0, 1.0
    values = unwrapped(weights) if is_dask(weights) else numbers(weights, "sample_weight")
    if (isinstance(values, np.ndarray) and not values.size) or values.ndim != 1:
        return values, 1.0, 1.0
    heaviest, nearest_one = as_float(values.max()), 1.0
    if 0 < heaviest < 1 / ORDINARY:
        nearest_one = heaviest
    elif ORDINARY < heaviest <= MAX_VALUE:
        lightest = as_float(values[values > 0].min())
        nearest_one = lightest if lightest > ORDINARY else 1.0
    if nearest_one == 1 or not as_float(values.min()) >= 0:
        return values, 1.0, heaviest
    # Small weights stay under 1, so that a fraction of a row is still a fraction.
    unit = ldexp(1, frexp(nearest_one)[1])
    return values.astype(np.float64) / unit, unit, heaviest / unit


def as_float(value: Any) -> float:
    """Return a scalar as a float, and compute it first if it is a Dask one."""
    return float(value.compute() if is_dask(value) else value)


def check_weight_count(weights: Any, n: int | None) -> None:
    if weights.ndim != 1 or (n is not None and len(weights) != n):
        raise ValueError(
            f"sample_weight must have one number for each of the {n} rows, "
            f"but has shape {weights.shape}"
        )


def read_weights(given: Any, n: int | None, start: int = 0) -> Floats | None:
    """Return validated float64 weights for n rows, or for any number if n is None.

    `start` is the number of the first row, for messages.
    """
    if given is None:
        return None
    weights = np.require(numbers(given, "sample_weight"), np.float64, ["C", "A"])
    check_weight_count(weights, n)
    if len(weights) and not 0 <= weights.min() <= weights.max() <= MAX_VALUE:
        row = np.argmin((weights >= 0) & (weights <= MAX_VALUE))
        raise ValueError(
            f"sample_weight must be from 0 to {MAX_VALUE:g}, neither negative nor NaN, "
            f"but is {weights[row]} in row {start + row}"
        )
    return weights
