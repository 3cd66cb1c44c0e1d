"""The `scale` option: a divisor for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kmeans_fast._columns import holder_of, listed
from kmeans_fast._input import numbers
from kmeans_fast._moments import Moments
from kmeans_fast._rounding import is_rounding_noise
from kmeans_fast._source import Source
from kmeans_fast._survey import check_values
from kmeans_fast._types import Floats, frozen


def standard_scale(source: Source) -> Floats:
    """Return each column's weighted standard deviation, or 1 where the column is constant.

    A column that varies only by rounding is divided by its own size, if that is over 1. Its
    errors are then far too small to decide anything.
    """
    check_values(source)
    _, mean, deviation = source.map_reduce(Moments.of, Moments.merge)
    is_noise = is_rounding_noise(source, mean, deviation)
    scale = np.where(is_noise, np.maximum(np.abs(mean), 1), deviation)
    return frozen(np.where(deviation > 0, scale, 1.0))


def read_scale(given: Any, d: int, columns: tuple[str, ...] | None) -> Floats | None:
    if given is None:
        return None
    if isinstance(given, str):
        raise ValueError(f"scale must be a divisor for each column here, not {given!r}")
    if isinstance(given, bool):
        raise TypeError(f"scale must be 'standard', a divisor for each column or None, not {given}")
    if isinstance(given, Mapping):
        given = in_order({str(name): divisor for name, divisor in given.items()}, columns)
    scale = np.array(numbers(given, "scale", columns), np.float64, ndmin=1)
    if scale.shape != (d,):
        raise ValueError(f"scale must have one divisor for each of {d} columns, not {scale.shape}")
    if not (usable := (scale > 0) & np.isfinite(scale)).all():
        j = int(usable.argmin())
        column = repr(columns[j]) if columns else j
        raise ValueError(
            f"scale must be positive and finite, but is {scale[j]} for column {column}"
        )
    return frozen(scale)


def in_order(divisors: dict[str, Any], columns: tuple[str, ...] | None) -> list[Any]:
    if columns is None:
        raise TypeError("scale gives its divisors by name, but the columns have no names")
    # The divisor of a column of vectors "v" serves each of "v[0]", "v[1]" and so on.
    keys = [holder_of(name, divisors) for name in columns]
    if missing := [key for key in keys if key not in divisors]:
        raise ValueError(f"scale has no divisor for the columns {listed(missing)}")
    return [divisors[key] for key in keys]
