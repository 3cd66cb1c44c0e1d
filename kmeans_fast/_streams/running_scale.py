"""`scale="standard"` for a stream, whose first batch may be too small to tell the deviations."""

from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Floats, frozen
from kmeans_fast._rows.moments import Moments
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.standard_scale import is_rounding_noise

SETTLED_ROWS = 200  # These give a normal column's deviation to about 5%.
# A first batch of this many rows settles every column that varies in it. Waiting for more would let
# a sorted stream reach its second cluster, and the gap between the two would shrink some columns.
MIN_FIRST_ROWS = 10


class RunningScale(NamedTuple):
    """Each divisor follows its column's deviation, until that has varied over enough rows."""

    weight: float
    mean: Floats
    deviation: Floats
    n_rows: Floats  # Each column counts the rows since it first varied.

    @staticmethod
    def start(d: int) -> RunningScale:
        return RunningScale(0.0, np.zeros(d), np.zeros(d), np.zeros(d))

    @property
    def is_settled(self) -> bool:
        return bool(self.n_rows.min() >= SETTLED_ROWS)

    def after(self, batch: ArraySource, scale: Floats) -> tuple[RunningScale, Floats]:
        """Return the state and the divisors, with the batch counted in.

        The first batch leaves the divisors as they are, since they were computed from it.
        """
        rows, past = batch.whole, Moments(self.weight, self.mean, self.deviation)
        weight, mean, deviation = past.merge(rows.moments())
        is_noise = is_rounding_noise(batch, mean, deviation)
        is_open = (deviation > 0) & (self.n_rows < SETTLED_ROWS)
        new = np.where(is_open & ~is_noise, deviation, scale)
        # As in `standard_scale`, rounding errors are divided by their column's size.
        size = np.maximum(np.abs(mean), 1)
        new = np.where(is_open & is_noise & (new < size / 2), size, new)
        n = rows.n if rows.weights is None else np.count_nonzero(rows.weights)
        n = SETTLED_ROWS if n >= MIN_FIRST_ROWS and not self.weight else n
        n_rows = self.n_rows + n * (is_open & ~is_noise)
        return RunningScale(weight, mean, deviation, n_rows), frozen(new) if self.weight else scale
