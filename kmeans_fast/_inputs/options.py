"""Reading the `random_state` and `scale` options, which fits, models and scores share."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Floats, Random, frozen
from kmeans_fast._inputs.arrays import numbers
from kmeans_fast._inputs.columns import holder_of, listed
from kmeans_fast._inputs.frames import has_labels


def read_random_state(seed: Any) -> Random:
    """Return the generator for `random_state`. None gives NumPy's global one."""
    if seed is None:
        return np.random.mtrand._rand
    if isinstance(seed, np.random.RandomState | np.random.Generator):
        return seed
    if not isinstance(seed, Integral):
        raise TypeError(
            f"random_state must be an int, a RandomState, a Generator or None, not {seed!r}"
        )
    return np.random.Generator(np.random.PCG64(whole_number("random_state", seed, 0)))


def read_scale(given: Any, d: int, columns: tuple[str, ...] | None) -> Floats | None:
    """Return a positive divisor for each of d columns, from a sequence or a mapping by name."""
    if given is None:
        return None
    if isinstance(given, str):
        raise ValueError(f"scale must be a divisor for each column here, not {given!r}")
    if isinstance(given, bool):
        raise TypeError(f"scale must be 'standard', a divisor for each column or None, not {given}")
    is_named = columns and has_labels(given, columns) and given.index.is_unique
    if isinstance(given, Mapping) or (is_named and given.dtype.kind != "O"):
        given = in_column_order({str(name): divisor for name, divisor in given.items()}, columns)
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


def in_column_order(divisors: dict[str, Any], columns: tuple[str, ...] | None) -> list[Any]:
    if columns is None:
        raise TypeError("scale gives its divisors by name, but the columns have no names")
    # The divisor of a column of vectors "v" serves each of "v[0]", "v[1]" and so on.
    keys = [holder_of(name, divisors) for name in columns]
    if missing := [key for key in keys if key not in divisors]:
        raise ValueError(f"scale has no divisor for the columns {listed(missing)}")
    return [divisors[key] for key in keys]
