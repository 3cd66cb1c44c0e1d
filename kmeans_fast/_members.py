"""Centres that are found from all of a cluster's members, and not from running sums."""

from __future__ import annotations

from abc import abstractmethod
from typing import NoReturn, cast

import numpy as np

from kmeans_fast._block import Block, Tally
from kmeans_fast._census import Census
from kmeans_fast._dense import DenseBlock
from kmeans_fast._tally import MeanTally, tally_rows
from kmeans_fast._types import Array, Centers, Floats, Labels, frozen


class MemberBlock(Block):
    """Such centres need all rows in one block."""

    @abstractmethod
    def recenter(self, centers: Centers, census: Census, wanted: Array) -> Centers:
        """New centres for at least the wanted clusters."""

    def forget(self) -> None:
        super().forget()
        self.updated: Centers | None = None  # the centres of the last labels

    def tally(self, centers: Centers, before: Labels | None, labels: Labels, afresh: bool) -> Tally:
        costs = self.own_costs(centers, labels)
        weighted = costs if self.weights is None else costs * self.weights
        census = Census(len(centers), before, labels, self.pull, weighted)
        wanted = census.sizes > 0
        if centers is self.updated and not afresh:
            wanted &= census.changed
        return cast(Tally, MemberTally(self, centers, census, wanted))

    def sums(self, centers: Centers, labels: Labels) -> MeanTally:
        return tally_rows(self.scaled_rows(), self.pull, centers, None, labels, True)


class MemberTally:
    """The part of a tally that Lloyd's algorithm needs."""

    holds_changes = stale = False

    def __init__(self, block: MemberBlock, centers: Centers, census: Census, wanted: Array) -> None:
        self.block, self.centers, self.census, self.wanted = block, centers, census, wanted
        self.costs, self.n_moved = census.costs, census.n_moved
        self.inertia = float(census.costs.sum())

    def merge(self, other: MemberTally) -> NoReturn:
        raise TypeError("these centres need all rows in one block")

    def empty_clusters(self) -> list[int]:
        return [int(cluster) for cluster in np.flatnonzero(self.census.sizes == 0)]

    def update(self, centers: Centers) -> Centers:
        self.block.updated = frozen(self.block.recenter(centers, self.census, self.wanted))
        return self.block.updated

    def grand_mean(self) -> Floats:
        return self.block.sums(self.centers, self.census.labels).grand_mean()


class ManhattanBlock(MemberBlock, DenseBlock):
    """k-medians. Its coordinates tell the dense kernels to sum magnitudes instead of squares."""

    def recenter(self, centers: Centers, census: Census, wanted: Array) -> Centers:
        return census.medians(self.rows, centers, wanted)
