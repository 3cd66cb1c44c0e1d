"""Weights are brought near 1, lest their products with costs underflow or overflow.

They are divided by a power of two, which changes no other bit of a result.
"""

from math import frexp, ldexp
from typing import Any

import numpy as np

from kmeans_fast._input import LARGEST_VALUE, numbers, unwrapped
from kmeans_fast._source import is_dask

ORDINARY = 2.0**32  # weights that come within this factor of 1 are used without a copy


def rescaled(weights: Any, *, may_lower: bool = True) -> tuple[Any, float]:
    """The weights in a new unit, and that unit. Bad ones are left for `read_weights` to refuse."""
    if weights is None:
        return None, 1.0
    values = unwrapped(weights) if is_dask(weights) else numbers(weights, "sample_weight")
    if (isinstance(values, np.ndarray) and not values.size) or values.ndim != 1:
        return values, 1.0
    heaviest, nearest_one = extreme(values.max()), 1.0
    if 0 < heaviest < 1 / ORDINARY:
        nearest_one = heaviest
    elif may_lower and ORDINARY < heaviest <= LARGEST_VALUE:
        lightest = extreme(values[values > 0].min())
        nearest_one = lightest if lightest > ORDINARY else 1.0
    if nearest_one == 1 or not extreme(values.min()) >= 0:
        return values, 1.0
    # Lifted weights stay under 1, so that a fraction of a row remains one.
    unit = ldexp(1, frexp(nearest_one)[1])
    return values.astype(np.float64) / unit, unit


def extreme(value: Any) -> float:
    return float(value.compute() if is_dask(value) else value)
