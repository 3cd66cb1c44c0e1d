"""The `scale` option: a divisor for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kmeans_fast._base.types import Floats, frozen
from kmeans_fast._inputs.arrays import numbers
from kmeans_fast._inputs.columns import holder_of, listed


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
