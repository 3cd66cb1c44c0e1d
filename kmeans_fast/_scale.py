"""The `scale` option: a divisor for each column."""

from typing import Any

import numpy as np

from kmeans_fast._input import numbers
from kmeans_fast._moments import Moments
from kmeans_fast._source import Source
from kmeans_fast._survey import check_values
from kmeans_fast._types import Floats, frozen


def standard_scale(source: Source) -> Floats:
    """Each column's weighted standard deviation; 1 where the column is constant."""
    check_values(source)
    moments = source.map_reduce(Moments.of, Moments.merge)
    return frozen(np.where(moments.deviation > 0, moments.deviation, 1.0))


def read_scale(given: Any, d: int, columns: tuple[str, ...] | None) -> Floats | None:
    if given is None:
        return None
    if isinstance(given, str):
        raise ValueError(f"scale must be a divisor for each column here, not {given!r}")
    scale = np.array(numbers(given, "scale", columns), np.float64)
    if scale.shape != (d,):
        raise ValueError(f"scale must have one divisor for each of {d} columns, not {scale.shape}")
    if not (usable := (scale > 0) & np.isfinite(scale)).all():
        j = int(usable.argmin())
        column = repr(columns[j]) if columns else j
        raise ValueError(
            f"scale must be positive and finite, but is {scale[j]} for column {column}"
        )
    return frozen(scale)
