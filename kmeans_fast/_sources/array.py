"""Rows in memory, as a source of one block. A memory map is one too, so it gives the same bits."""

from collections.abc import Callable
from mmap import mmap
from typing import Any, Self

import numpy as np

from kmeans_fast._base.types import Array, Indices
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.source import Collected, Combine, Source

DISK_BUDGET = 256_000_000  # By default, rows on disk get this many bytes of caches and bounds.


class ArraySource(Source):
    """Its state is the one `Assignment`."""

    whole: Rows

    def __init__(
        self, rows: Rows, metric: BaseMetric, columns: tuple[str, ...] | None = None
    ) -> None:
        self.whole, self.n, self.dtype, self.weights = rows, rows.n, rows.data.dtype, rows.weights
        self.restriction = rows.restriction
        super().__init__(rows.d, metric, rows.resources, columns)

    def visit_blocks[Result](
        self, function: Callable[[Assignment], Result], combine: Combine[Result], state: Any
    ) -> tuple[Result, Assignment]:
        assignment = state or Assignment(self.whole, self.metric)
        return function(assignment), assignment

    def collect(self, state: Assignment, name: Collected) -> Array:
        return np.asarray(getattr(state, name))

    def forget_bounds(self, state: Assignment) -> None:
        state.forget_bounds()

    def map_reduce[Result](
        self, function: Callable[[Rows], Result], combine: Combine[Result]
    ) -> Result:
        return self.explaining(function, self.whole)

    def per_row(self, function: Callable[[Rows], Array]) -> Array:
        return self.explaining(function, self.whole)

    def take(self, numbers: Indices) -> Rows:
        return self.whole.take(numbers)

    def replace(self, **changes: Any) -> Self:
        source = super().replace(**changes)
        source.whole = type(self.whole)(self.whole.data, source.weights, source.resources)
        return source

    def fixed_cost(self) -> float:
        return self.metric.fixed_cost(self.whole)


def with_disk_budget(data: Any, resources: Resources) -> Resources:
    while isinstance(data, np.ndarray | memoryview):
        data = data.base if isinstance(data, np.ndarray) else data.obj
    if resources.max_memory is None and isinstance(data, mmap):
        return resources._replace(max_memory=DISK_BUDGET)
    return resources
