"""Rows grouped by their labels."""

from functools import cached_property

import numpy as np

from kmeans_fast._base.types import Array, Floats, Indices, Labels
from kmeans_fast._native.groups import count_labels, group_by_label


class Groups:
    def __init__(self, labels: Labels, k: int, weights: Floats | None = None) -> None:
        self.labels, self.k, self.weights = np.ascontiguousarray(labels, np.int32), k, weights

    @cached_property
    def sizes(self) -> Indices:
        return count_labels(self.labels, self.k)

    @cached_property
    def masses(self) -> Floats:
        """The total weight of each cluster."""
        return np.bincount(self.labels, self.weights, self.k).astype(np.float64)

    @cached_property
    def sorted(self) -> tuple[Indices, Indices]:
        """The row numbers cluster by cluster, and the k + 1 places where the clusters start."""
        return group_by_label(self.labels, self.k)

    def split(self, values: Array) -> list[Array]:
        """Return the values of each cluster's rows."""
        order, starts = self.sorted
        return np.split(values.take(order, axis=0), starts[1:-1])

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def average(self, values: Floats) -> Floats:
        """Return each cluster's weighted mean of the values, or 0 if it has no weight."""
        sums = np.bincount(self.labels, self.weighted(values), self.k)
        return np.divide(sums, self.masses, out=np.zeros(self.k), where=self.masses > 0)
