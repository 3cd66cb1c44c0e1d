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
# Percentages in float32 have this step. A coarser one may be real, as 2**-15 is in 16-bit sound.
MAX_NOISE_STEP = 2.0**-17
# float64 operands of mixed sizes leave errors that span many of the finest step, but are all tiny.
FLOAT64_NOISE, FLOAT64_NOISE_IN_STEPS = 2.0**-36, 2**14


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
    """Return, for each column, whether its deviation is no more than rounding would cause.

    Values that were rounded more coarsely than their own type are all multiples of one step, which
    is a power of two. So the step is found for the columns that vary very little. They may have
    been computed in float32 and widened later, as in a frame of mixed types. Or they may be what a
    subtraction left, which keeps the step of its operands. A doubtful column, such as one of whole
    numbers, is taken for real, since losing a measurement is worse than keeping noise.
    """
    if source.dtype.kind != "f":
        return np.zeros(source.d, bool)
    size = np.abs(mean)
    is_noise = deviation <= RELATIVE_NOISE[min(source.dtype.itemsize, 8)] * size
    is_small = deviation <= NOISE_IN_STEPS * np.maximum(FLOAT32_SPACING * size, MAX_NOISE_STEP)
    columns = np.flatnonzero(is_small & ~is_noise)
    if len(columns) and source.dtype.itemsize > 2:  # Real float16 values may have such steps too.
        step: Floats = source.map_reduce(partial(common_steps, columns=columns), np.minimum)
        size, deviation = size[columns], deviation[columns]
        fits_float32 = step >= FLOAT32_SPACING / 4 * size
        was_float32 = fits_float32 & (step < 1) & (deviation <= RELATIVE_NOISE[4] * size)
        # Tiny float32 measurements away from zero also span only thousands of steps.
        was_float64 = (deviation <= FLOAT64_NOISE) & (~fits_float32 | (size <= deviation))
        n_steps = np.where(was_float64, FLOAT64_NOISE_IN_STEPS, NOISE_IN_STEPS)
        is_remainder = (step <= MAX_NOISE_STEP) & (deviation / n_steps <= step)
        is_noise[columns] = was_float32 | is_remainder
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
    bits: Floats = np.where(digits == 0, np.inf, np.ldexp(digits & -digits, exponents - 53))
    return bits
