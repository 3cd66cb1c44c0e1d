"""`scale="standard"` for a stream, whose first batch may be too small to tell the deviations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._input import center_type
from kmeans_fast._moments import Moments
from kmeans_fast._types import Floats, frozen

SETTLED_ROWS = 200  # These give a normal column's deviation to about 5%.
ROUNDING = 4  # A deviation of up to this many units in the mean's last place is only rounding.


class RunningScale(NamedTuple):
    """Each divisor follows its column's deviation, until that has varied over enough rows."""

    weight: float
    mean: Floats
    deviation: Floats
    n_rows: Floats  # for each column, since it first varied
    precision: float  # the relative rounding of the coarsest type among the batches

    @staticmethod
    def start(d: int) -> RunningScale:
        return RunningScale(0.0, np.zeros(d), np.zeros(d), np.zeros(d), 0.0)

    @property
    def is_settled(self) -> bool:
        return bool(self.n_rows.min() >= SETTLED_ROWS)

    def after(self, batch: Block, scale: Floats) -> tuple[RunningScale, Floats]:
        """Return the state and the divisors, with the batch counted in."""
        moments = Moments(self.weight, self.mean, self.deviation).merge(Moments.of(batch))
        precision, dtype = self.precision, batch.data.dtype
        if dtype.kind == "f":
            precision = max(precision, float(np.finfo(center_type(dtype)).eps))
        varies = moments.deviation > ROUNDING * precision * np.abs(moments.mean)
        scale = np.where(varies & (self.n_rows < SETTLED_ROWS), moments.deviation, scale)
        n = batch.n if batch.weights is None else np.count_nonzero(batch.weights)
        counts = self.n_rows + n * varies
        state = RunningScale(moments.weight, moments.mean, moments.deviation, counts, precision)
        return state, frozen(scale)
