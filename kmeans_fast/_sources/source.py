"""The interface of a source: it maps a function over its blocks of rows, and takes given rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import partial
from operator import add
from typing import Any, Literal, Self, cast

import numpy as np

from kmeans_fast._base.types import Array, Floats, Indices
from kmeans_fast._inputs.matrices import stacked
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import OutOfRange, Resources, Rows
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.validation import Ranges, describe_bad_values

type Combine[Result] = Callable[[Result, Result], Result]
Collected = Literal["labels", "distances"]


class Source(ABC):
    """All the rows of X, under one metric. It keeps no labels: `sweep` hands those to its caller.

    The source's weights are the given ones divided by `weight_unit`, which is a power of two.
    """

    n: int
    dtype: np.dtype[Any]
    weights: Any
    weight_unit = 1.0
    whole: Rows | None = None  # These are all the rows, if they are in memory.
    restriction: str | None = "kf.Chunks or a Dask array"  # See `Rows.restriction`.
    ranges: Ranges | None = None  # They are known once the values have been validated.

    def __init__(
        self, d: int, metric: BaseMetric, resources: Resources, columns: tuple[str, ...] | None
    ) -> None:
        self.d, self.metric, self.resources, self.columns = d, metric, resources, columns
        if self.restriction:
            metric.require_means(self.restriction)
        if metric.scale is not None and len(metric.scale) != d:
            raise ValueError(f"X has {d} columns, but the scale has {len(metric.scale)}")

    @abstractmethod
    def visit_blocks[Result](
        self, function: Callable[[Assignment], Result], combine: Combine[Result], state: Any
    ) -> tuple[Result, Any]:
        """Do the work of `sweep`."""

    @abstractmethod
    def collect(self, state: Any, name: Collected) -> Array:
        """Return the labels or the distances that a sweep left, end to end. It reads no rows."""

    def forget_bounds(self, state: Any) -> None:  # noqa: B027
        """Free the bounds that a state holds, if the source can do so without a pass."""

    def sweep[Result](
        self, function: Callable[[Assignment], Result], combine: Combine[Result], state: Any = None
    ) -> tuple[Result, Any]:
        """Make one pass, and return the combined results and the blocks' assignments.

        Pass that second value back as `state` to go on from those assignments, and do not use the
        old state again. Results are combined in an order that the blocks alone fix, and `combine`
        may change its first argument. Both functions and the results may travel to other machines,
        so they should be small, and must not refer to the source.
        """
        return self.explaining(self.visit_blocks, function, combine, state)

    def map_reduce[Result](
        self, function: Callable[[Rows], Result], combine: Combine[Result]
    ) -> Result:
        """Make one pass that needs no labels."""
        return self.sweep(lambda assignment: function(assignment.rows), combine)[0]

    def per_row(self, function: Callable[[Rows], Array]) -> Array:
        """Return the results of all blocks, end to end."""
        return cast(Array, stacked(self.map_reduce(lambda rows: [function(rows)], add)))

    def take(self, numbers: Indices) -> Rows:
        """Return these rows, in this order, with their weights."""
        wanted, places = np.unique(numbers, return_inverse=True)

        def pick(rows: Rows) -> list[tuple[Any, Floats | None]]:
            first, end = wanted.searchsorted([rows.start, rows.start + rows.n])
            picked = rows.take(wanted[first:end] - rows.start)
            return [(picked.data, picked.weights)] if picked.n or not rows.start else []

        return self.joined(self.map_reduce(pick, add), self.resources).take(places)

    def joined(self, parts: list[tuple[Any, Any]], resources: Resources) -> Rows:
        """Return pairs of data and weights from the blocks as one set of rows."""
        data, weights = zip(*parts, strict=True)
        return make_rows(
            stacked(list(data)).astype(self.dtype, copy=False),
            None if weights[0] is None else np.concatenate(weights),
            resources,
        )

    def replace(self, **changes: Any) -> Self:
        """Return the same rows with another `metric`, `resources`, `weights` or `weight_unit`."""
        source = copy(self)
        vars(source).update(changes)
        if changes.keys() & {"metric", "weights"}:
            source.ranges = None
        return source

    def validate(self) -> Ranges:
        """Check all values, in one pass the first time and in none after that."""
        if self.ranges is None:
            self.ranges = self.map_reduce(partial(Ranges.of, metric=self.metric), Ranges.merge)
        return self.ranges

    def fixed_cost(self) -> float:
        """Return the inertia of the rows that move no center."""
        return self.validate().fixed_cost

    def explaining[Result](self, compute: Callable[..., Result], *arguments: Any) -> Result:
        """Return `compute(*arguments)`. If that meets a bad value, say where all of them are."""
        try:
            return compute(*arguments)
        except OutOfRange:
            message = describe_bad_values(self.map_reduce, self.metric.scale, self.columns)
            raise ValueError(message) from None
