"""The base of the metrics that are written in NumPy. A subclass gives `costs` and `center`."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Labels
from kmeans_fast._metrics.base import BaseMetric, MemberSums
from kmeans_fast._rows.base import Assigner, Rows

# One call gets about this many rows x centers x columns, since broadcasting makes such an array.
CALL_ELEMENTS = 1 << 23
MIN_COLUMNS = 32  # Fewer count as this many, so that the matrix of costs stays in the cache.
MIN_CALL_ROWS = 64  # A matrix product needs a few rows to be fast.


class FullScan(NamedTuple):
    """An assigner that asks for every cost, since it knows no bounds on them."""

    rows: Rows
    all_costs: Callable[[Rows, Centers], Floats]

    def pieces(self, centers: Centers) -> Iterator[tuple[slice, Floats]]:
        length = CALL_ELEMENTS // (len(centers) * max(self.rows.d, MIN_COLUMNS))
        for first in range(0, self.rows.n, length := max(MIN_CALL_ROWS, length)):
            place = slice(first, first + length)
            yield place, self.all_costs(self.rows.take(place), centers)

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> Floats:
        own = np.empty(len(labels))
        for place, costs in self.pieces(centers):
            labels[place], own[place] = costs.argmin(axis=1), costs.min(axis=1)
        return own


class PairwiseMetric(BaseMetric):
    """Both methods get new float64 arrays, whose columns are already divided by the scale."""

    @abstractmethod
    def costs(self, points: Floats, centers: Floats) -> Floats:
        """Return the m x k costs of m points at k centers: finite, and not negative."""

    @abstractmethod
    def center(self, points: Floats, weights: Floats) -> Floats:
        """Return the center of one cluster's points, whose weights are all positive."""

    def copy_of(self, array: Array) -> Floats:
        return np.ascontiguousarray(self.points(array))

    def piece_costs(self, piece: Rows, centers: Centers) -> Floats:
        return self.costs(self.copy_of(piece.data), self.copy_of(centers))

    def assigner(self, rows: Rows, k: int, repeated: bool) -> Assigner:
        return FullScan(rows, self.piece_costs)

    def own_costs(self, rows: Rows, centers: Centers, labels: Labels) -> Floats:
        own = np.empty(rows.n)
        for place, costs in FullScan(rows, self.piece_costs).pieces(centers):
            own[place] = costs[np.arange(len(costs)), labels[place]]
        return own

    def all_costs(self, rows: Rows, centers: Centers) -> Floats:
        table = np.empty((rows.n, len(centers)))
        for place, costs in FullScan(rows, self.piece_costs).pieces(centers):
            table[place] = costs
        return table

    def recenter(self, sums: MemberSums, centers: Centers) -> Centers:
        (order, starts), moved = sums.members(), centers.astype(np.float64)
        for cluster in np.flatnonzero(sums.wanted):
            members = order[starts[cluster] : starts[cluster + 1]]
            weights = np.ones(len(members)) if sums.weights is None else sums.weights[members]
            center = self.center(self.copy_of(sums.rows.data[members]), weights)
            moved[cluster] = self.unscaled(center)
        if not np.abs(moved).max() <= np.finfo(centers.dtype).max:
            raise ValueError(f"{self.option!r} gave a centre that is too large for {centers.dtype}")
        return moved.astype(centers.dtype, copy=False)
