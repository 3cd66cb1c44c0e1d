"""The one check of the rows' values, and the message that says where bad ones are.

Any code that meets a bad value raises `OutOfRange`, be it a pass for the columns' `Ranges` or a
kernel that labels the rows. The source catches that, and has `describe_bad_values` explain it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Floats, Indices
from kmeans_fast._inputs.arrays import MAX_VALUE
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import OutOfRange, Rows

COLUMNS_SHOWN = 10


class Ranges(NamedTuple):
    """The extremes of each scaled column, and how the rows are weighted."""

    least: Floats
    greatest: Floats
    n_effective: int  # This many rows have the weight to move a center.
    fixed_cost: float  # This is the inertia of the others.

    @staticmethod
    def of(rows: Rows, metric: BaseMetric) -> Ranges:
        least, greatest = rows.extremes(metric.scale)
        weights = metric.effective_weights(rows)
        n_effective = rows.n if weights is None else int(np.count_nonzero(weights))
        return Ranges(least, greatest, n_effective, metric.fixed_cost(rows))

    @staticmethod
    def if_usable(rows: Rows, metric: BaseMetric) -> Ranges | None:
        """Return a sample's ranges, or None if it has a bad value or no row with weight."""
        try:
            ranges = Ranges.of(rows, metric)
        except OutOfRange:
            return None
        return ranges if ranges.n_effective else None

    @property
    def spread(self) -> float:
        return float((self.greatest - self.least).max())

    def merge(self, other: Ranges) -> Ranges:
        return Ranges(
            np.minimum(self.least, other.least),
            np.maximum(self.greatest, other.greatest),
            self.n_effective + other.n_effective,
            self.fixed_cost + other.fixed_cost,
        )


class BadValues(NamedTuple):
    first_row: float  # It is infinite if there are none.
    counts: Indices  # There is one for each column.

    @staticmethod
    def of(rows: Rows, test: Callable[[Floats], Array], scale: Floats | None) -> BadValues:
        found = BadValues(np.inf, np.zeros(rows.d, np.intp))
        for place, piece in rows.pieces(rows.row_size):
            numbers, columns = piece.failures(test, scale)
            if len(numbers):
                first = rows.start + place.start + int(numbers[0])
                found = found.merge(BadValues(first, np.bincount(columns, minlength=rows.d)))
        return found

    def merge(self, other: BadValues) -> BadValues:
        return BadValues(min(self.first_row, other.first_row), self.counts + other.counts)


def is_too_large(values: Floats) -> Array:
    return np.abs(values) > MAX_VALUE


def describe_bad_values(
    map_reduce: Callable[[Any, Any], BadValues], scale: Floats | None, names: tuple[str, ...] | None
) -> str:
    """Return a message that gives the first kind of bad value, its first row and its columns."""
    for kind, test, remedy in (
        ("NaN (missing values)", np.isnan, "fill the gaps"),
        ("infinity", np.isinf, "replace those values"),
        (f"values beyond {MAX_VALUE:g} in magnitude", is_too_large, "replace those values"),
    ):
        found = map_reduce(partial(BadValues.of, test=test, scale=scale), BadValues.merge)
        if len(columns := np.flatnonzero(found.counts)):
            counts = ", ".join(
                f"{found.counts[j]} in column {repr(names[j]) if names else j}"
                for j in columns[:COLUMNS_SHOWN]
            )
            if len(columns) > COLUMNS_SHOWN:
                counts += f", and some in {len(columns) - COLUMNS_SHOWN} more columns"
            return (
                f"X has {kind}, first in row {found.first_row}: {counts}. "
                f"Drop those rows, or {remedy}"
            )
    return "X had a value out of range in one pass, but not in the next"
