"""The divisors of `scale="standard"`.

A column may be constant but for rounding, as a total of shares is. Dividing it by its deviation
would blow its errors up to the size of real differences, so such columns are found first.
"""

from functools import partial

import numpy as np

from kmeans_fast._base.types import Array, Floats, Indices, frozen
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.moments import Moments
from kmeans_fast._sources.source import Source

# The largest standard deviation that counts as rounding, as a share of the mean, by the size of
# the float in bytes. Long sums err by a few units in the last place. float64 has digits to spare
# for a wide margin, and float16 has none.
RELATIVE_NOISE = {2: 2.0**-11, 4: 2.0**-22, 8: 2.0**-47}
FLOAT32_SPACING = 2.0**-23  # This is the gap between 1 and the next float32.
NOISE_IN_STEPS = 4  # Errors that come in whole steps have a standard deviation under this many.
COUNTING_STEPS = (1, 2)  # Whole numbers, such as the dates 20240102 and 20240104, differ by these.


def standard_scale(source: Source) -> Floats:
    """Return each column's weighted standard deviation, or 1 where the column is constant.

    A column that varies only by rounding is divided by its own size, if that is over 1. Its
    errors are then far too small to decide anything.
    """
    source.validate()
    _, mean, deviation = source.map_reduce(lambda rows: rows.moments(), Moments.merge)
    is_noise = is_rounding_noise(source, mean, deviation)
    scale = np.where(is_noise, np.maximum(np.abs(mean), 1), deviation)
    return frozen(np.where(deviation > 0, scale, 1.0))


def is_rounding_noise(source: Source, mean: Floats, deviation: Floats) -> Array:
    """Return, for each column, whether its deviation is no more than rounding would cause."""
    if source.dtype.kind != "f":
        return np.zeros(source.d, bool)
    size = np.abs(mean)
    is_noise = deviation <= RELATIVE_NOISE[min(source.dtype.itemsize, 8)] * size
    is_small = deviation <= NOISE_IN_STEPS * FLOAT32_SPACING * np.maximum(size, 1)
    columns = np.flatnonzero(is_small & ~is_noise)
    if len(columns):
        # Values that were rounded more coarsely than their type are all multiples of one step.
        step: Floats = source.map_reduce(partial(common_steps, columns=columns), np.minimum)
        size, deviation = size[columns], deviation[columns]
        # They may have been computed in float32 and widened later, as in a frame of mixed types.
        was_float32 = (step >= FLOAT32_SPACING / 4 * size) & ~np.isin(step, COUNTING_STEPS)
        is_noise[columns] = was_float32 & (deviation <= RELATIVE_NOISE[4] * size)
        # Or they may be what a subtraction left, as in 1 minus a total of shares.
        is_noise[columns] |= (step <= FLOAT32_SPACING) & (deviation <= NOISE_IN_STEPS * step)
    return is_noise


def common_steps(rows: Rows, columns: Indices) -> Floats:
    """Return the largest power of two that divides each column's values, in rows with weight."""
    steps = np.full(len(columns), np.inf)
    for _, piece in rows.pieces(4 * rows.row_size):
        piece = piece if piece.weights is None else piece.take(np.flatnonzero(piece.weights))
        steps = np.minimum(steps, piece.column_minima(lowest_bits, columns))
    return steps


def lowest_bits(values: Array) -> Floats:
    """Return the value of each number's lowest set bit, or infinity for a zero."""
    fractions, exponents = np.frexp(values.astype(np.float64))
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return np.where(digits == 0, np.inf, np.ldexp(digits & -digits, exponents - 53))
