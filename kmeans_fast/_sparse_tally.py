"""The tally of sparse rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from kmeans_fast._core import Coordinates
from kmeans_fast._sparse_sums import SparseSums
from kmeans_fast._tally import MeanTally
from kmeans_fast._types import Centers, Floats, frozen

STEEPEST_FALL = 1e4  # of the inertia, which is tracked by its changes and so loses as many digits
OPENED = 8  # the place in an account that says whether its sums are written
LANES = 8  # to a multiple of which a MeanTally pads its sums


class SparseTally:
    """Like a `MeanTally`, into which it turns on meeting one, but it takes no k x d table."""

    holds_changes = True

    def __init__(
        self, sums: SparseSums, d: int, coordinates: Coordinates, n_threads: int, n_moved: int
    ) -> None:
        self.sums, self.d, self.coordinates = sums, d, coordinates
        self.n_threads, self.n_moved = n_threads, n_moved
        self.worn, self.highest_cost = False, 0.0

    @property
    def books(self) -> MeanTally:
        """A view of the same accounts, without any columns."""
        return MeanTally(self.sums.accounts, 0, self.coordinates, 1, 0)

    @property
    def inertia(self) -> float:
        return self.books.inertia

    @property
    def costs(self) -> Floats:
        return self.books.costs

    @property
    def weights(self) -> Floats:
        return self.books.weights

    @property
    def highest_row_cost(self) -> float:
        return self.books.highest_row_cost

    @property
    def stale(self) -> bool:
        return self.worn or self.inertia * STEEPEST_FALL < self.highest_cost

    def empty_clusters(self) -> list[int]:
        return self.books.empty_clusters()

    def merge(self, other: Any) -> Any:
        if not isinstance(other, SparseTally):
            return self.dense().merge(other)
        self.sums, self.worn = self.sums.join(other.sums, self.n_threads)
        self.n_moved += other.n_moved
        return self

    def fade(self, memory: float | Floats) -> None:
        self.books.fade(memory)
        self.sums.multiply(np.where(self.weights > 0, memory, 0.0))

    def update(self, centers: Centers) -> Centers:
        self.highest_cost = max(self.highest_cost, self.inertia)
        return frozen(self.sums.means(centers, self.coordinates, self.n_threads))

    def grand_mean(self) -> Floats:
        total, weights = np.zeros(self.d), self.weights
        for cluster in np.flatnonzero(weights > 0).tolist():
            columns, pairs = self.sums.of_cluster(cluster)
            np.add.at(total, columns, pairs[:, 0] + pairs[:, 1])
        divisors = self.coordinates.divisors
        total /= weights.sum()
        return total if divisors is None else total * divisors

    def dense(self) -> MeanTally:
        accounts, width = self.sums.accounts, -(-self.d // LANES) * LANES
        table = np.pad(accounts, [(0, 0), (0, 2 * width)])
        table[:, OPENED] = 1
        for cluster, row in enumerate(table[:, accounts.shape[1] :]):
            columns, pairs = self.sums.of_cluster(cluster)
            row[columns], row[width:][columns] = pairs.T
        return MeanTally(table, self.d, self.coordinates, self.n_threads, self.n_moved)
