"""Rows, each given to one cluster."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Array, Floats, Indices, Labels, frozen
from kmeans_fast._rows.groups import Groups
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.source import Source

SIZES_SHOWN = 12


class Reading(NamedTuple):
    labels: Labels
    distances: Floats
    inertia: float
    weights: Floats | None  # of each cluster, if the rows have any


class HardClustering:
    """Each row's cluster.

    Attributes:
        labels: each row's cluster, from 0 to k - 1, as int32.
        distances: each row's distance to its centre, never squared.
        inertia: the weighted sum of squared distances; for other metrics than the Euclidean,
            of the plain ones.

    For a Dask array, `labels` and `distances` are Dask arrays.
    """

    __module__ = "kmeans_fast"

    def __init__(self, rows: Reading, k: int) -> None:
        self.labels, self.distances, self.inertia, self._weights = rows
        self.k = k

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows in each cluster, whatever their weights."""
        return np.asarray(np.bincount(self.labels, minlength=self.k))

    @cached_property
    def _grouping(self) -> tuple[Indices, Indices]:
        """The rows in order of their clusters, and where each cluster starts."""
        return Groups(np.asarray(self.labels), self.k).sorted

    def members(self, j: int) -> Indices:
        """The rows of cluster j, in rising order."""
        if whole_number("j", j, 0) >= self.k:
            raise ValueError(f"there is no cluster {j}: they run from 0 to {self.k - 1}")
        order, starts = self._grouping
        # A copy, since some libraries write through the read-only flag.
        return frozen(order[starts[j] : starts[j + 1]].copy())

    @cached_property
    def representatives(self) -> Indices:
        """For each cluster, the first of its rows closest to its centre; -1 if it has no rows."""
        labels, distances = np.asarray(self.labels), np.asarray(self.distances)
        least = np.full(self.k, np.inf)
        np.minimum.at(least, labels, distances)
        closest = np.flatnonzero(distances == least[labels])
        clusters, first = np.unique(labels[closest], return_index=True)
        rows = np.full(self.k, -1, np.intp)
        rows[clusters] = closest[first]
        return rows

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_grouping"}

    def _described(self) -> str:
        sizes = self.sizes.tolist()
        shown = f"{min(sizes)} to {max(sizes)}" if self.k > SIZES_SHOWN else sizes
        return f"{sum(sizes)} rows in {self.k} clusters, sizes {shown}, inertia {self.inertia:.6g}"

    def __repr__(self) -> str:
        return f"<HardClustering: {self._described()}>"


def read_off(
    source: Source, state: Any, label: Callable[[Assignment], object] | None = None
) -> Reading:
    """Measure the rows in one pass, as `state` has them assigned, or as `label` assigns them."""

    def measure(block: Assignment) -> tuple[float, Array | None]:
        if label is not None:
            label(block)
        if (weights := block.rows.weights) is None:
            return block.measure(), None
        with np.errstate(over="ignore"):
            return block.measure(), np.bincount(block.labels, weights, len(block.centers))

    def merge(a: Any, b: Any) -> tuple[float, Array | None]:
        return a[0] + b[0], None if a[1] is None else a[1] + b[1]

    (inertia, weights), state = source.sweep(measure, merge, state)
    check_inertia(inertia * max(source.weight_unit, 1))
    labels, distances = source.collect(state, "labels"), source.collect(state, "distances")
    return Reading(labels, distances, inertia, weights)


def check_inertia(inertia: float) -> float:
    if not isfinite(inertia):
        raise ValueError(
            "the inertia overflows float64. Divide X or sample_weight by a large number"
        )
    return inertia
