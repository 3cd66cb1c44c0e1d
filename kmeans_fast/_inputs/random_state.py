"""The `random_state` option."""

from numbers import Integral
from typing import Any

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Random


def read_random_state(seed: Any) -> Random:
    if seed is None:
        return np.random.mtrand._rand
    if isinstance(seed, np.random.RandomState | np.random.Generator):
        return seed
    if not isinstance(seed, Integral):
        raise TypeError(
            f"random_state must be an int, a RandomState, a Generator or None, not {seed!r}"
        )
    return np.random.Generator(np.random.PCG64(whole_number("random_state", seed, 0)))
