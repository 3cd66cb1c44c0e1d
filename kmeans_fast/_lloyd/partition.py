"""The clusters of all rows, kept up to date as the centers move."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from kmeans_fast._base.types import Array, Centers, frozen
from kmeans_fast._lloyd.empty_clusters import fill_empty_clusters
from kmeans_fast._sources.assignment import Assignment, Constraint
from kmeans_fast._sources.source import Collected, Combine, Source


class Partition:
    """The centers, the assignments of all blocks, and the sums that the next update needs.

    After `assign`, no cluster is empty, unless X has only `n_distinct` different rows or the size
    limits keep one so.
    """

    centers: Centers
    sums: Any = None  # They are `ClusterSums`, and an `Accumulator` where centers are means.

    def __init__(self, source: Source, limits: Constraint | None = None) -> None:
        self.source, self.limits = source, limits
        self.state: Any = None  # Only the source knows what this holds.
        self.was_repaired = False
        self.n_distinct: int | None = None
        self.fixed_cost = source.fixed_cost()

    @property
    def inertia(self) -> float:
        return float(self.sums.inertia) + self.fixed_cost

    @property
    def settled(self) -> bool:
        """Whether another iteration would change nothing."""
        return self.n_distinct is not None or not (self.sums.n_moved or self.was_repaired)

    def sweep[Result](
        self, function: Callable[[Assignment], Result], combine: Combine[Result]
    ) -> tuple[Result, Any]:
        """Do as `Source.sweep`, on this partition's assignments."""
        result, self.state = self.source.sweep(function, combine, self.state)
        return result, self.state

    def collect(self, name: Collected) -> Array:
        return self.source.collect(self.state, name)

    def without_bounds(self) -> Self:
        """Free the bounds and caches of a partition that will not be assigned again."""
        self.source.forget_bounds(self.state)
        return self

    def assign(self, centers: Centers) -> Self:
        """Label the rows, and move the centers of empty clusters until each has a row."""
        self.relabel(centers, amend=False)
        self.was_repaired = False
        # A center that has moved onto a row keeps that row, so k rounds are enough.
        for _ in range(len(centers)):
            if not (empty := self.sums.empty_clusters()):
                break
            centers = fill_empty_clusters(self.source, self.sweep, self.centers, empty)
            if centers is self.centers:
                self.repeat_used_centers(empty)
                break
            self.relabel(centers, amend=True)
            if self.limits and self.sums.empty_clusters() == empty:
                break  # The size limits keep them empty.
            self.was_repaired = True
        return self

    def relabel(self, centers: Centers, amend: bool) -> None:
        afresh, limits = self.sums is None or amend, self.limits
        sums, _ = self.sweep(
            lambda block: block.update(centers, limits, amend=amend).accumulate(afresh), merge
        )
        if not afresh:  # The new sums hold only the rows that moved.
            self.sums.n_moved = 0
            sums = self.sums.merge(sums)
            if sums.needs_recount:
                sums, _ = self.sweep(lambda block: block.accumulate(afresh=True), merge)
        self.centers, self.sums = centers, sums

    def repeat_used_centers(self, empty: list[int]) -> None:
        """Every row sits on its center, so put those centers first and let the others copy them."""
        centers, inertia = self.centers.copy(), self.inertia
        used = np.delete(centers, empty, axis=0)
        self.n_distinct = len(used)
        self.relabel(frozen(np.resize(used, centers.shape)), amend=True)
        if self.limits:
            # Limits can part equal rows. They also differ by cluster, so renumbering may cost.
            self.n_distinct = len(np.unique(used, axis=0))
            if self.inertia > inertia:
                centers[empty] = np.resize(used, centers[empty].shape)
                self.relabel(frozen(centers), amend=True)


def merge(sums: Any, other: Any) -> Any:
    return sums.merge(other)
