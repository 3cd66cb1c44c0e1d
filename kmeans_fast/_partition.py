"""The rows' current clusters, kept up to date as the centres move."""

from __future__ import annotations

import numpy as np

from kmeans_fast._block import Tally
from kmeans_fast._repair import fill_empty_clusters
from kmeans_fast._source import Source
from kmeans_fast._survey import check_suspects
from kmeans_fast._types import Centers, frozen


class Partition:
    """After every assignment no cluster is empty, or else `n_distinct` says why."""

    tally: Tally
    centers: Centers

    def __init__(self, source: Source) -> None:
        self.source = source
        self.afresh = True
        self.repaired = False
        self.n_distinct: int | None = None  # set once there prove to be fewer such rows than k
        self.fixed_cost = source.fixed_cost
        source.forget()

    @classmethod
    def of(cls, source: Source, centers: Centers) -> Partition:
        partition = cls(source)
        partition.assign(centers)
        return partition

    @property
    def inertia(self) -> float:
        return self.tally.inertia + self.fixed_cost

    @property
    def settled(self) -> bool:
        """Whether another iteration would change nothing."""
        return self.n_distinct is not None or not (self.tally.n_moved or self.repaired)

    def assign(self, centers: Centers) -> None:
        self.relabel(centers, advance=True)
        self.repaired = False
        # A centre that has moved onto a row keeps it, so k rounds are enough.
        for _ in range(len(centers)):
            if not (empty := self.tally.empty_clusters()):
                return
            centers = fill_empty_clusters(self.source, self.centers, empty)
            if centers is self.centers:
                return self.repeat_used_centers(empty)
            self.relabel(centers, advance=False)
            if self.source.setting.constrained and self.tally.empty_clusters() == empty:
                return  # Size limits keep them empty.
            self.repaired = True

    def relabel(self, centers: Centers, advance: bool) -> None:
        afresh = self.afresh or not advance
        news = self.source.map_reduce(lambda block: block.step(centers, advance, afresh), merge)
        if self.afresh:
            check_suspects(self.source)
        self.centers, self.afresh = centers, False
        if afresh or not news.holds_changes:
            self.tally = news
            return
        self.tally.n_moved = 0
        if self.tally.merge(news).needs_recount:
            self.tally = self.source.map_reduce(lambda block: block.recount(centers), merge)

    def repeat_used_centers(self, empty: list[int]) -> None:
        """Every row sits on its centre. Those centres come first, and the spare ones copy them."""
        centers, inertia = self.centers.copy(), self.inertia
        used = np.delete(centers, empty, axis=0)
        self.n_distinct = len(used)
        self.relabel(frozen(np.resize(used, centers.shape)), advance=False)
        if self.source.setting.constrained:
            self.n_distinct = len(np.unique(used, axis=0))  # Limits can part equal rows,
            if self.inertia > inertia:  # and tie a centre to its number.
                centers[empty] = np.resize(used, centers[empty].shape)
                self.relabel(frozen(centers), advance=False)


def merge(tally: Tally, other: Tally) -> Tally:
    return tally.merge(other)
