"""Centres that are found from all of a cluster's members, and not from running sums."""

from __future__ import annotations

from abc import abstractmethod
from typing import NoReturn, cast

import numpy as np

from kmeans_fast._block import Block, Tally
from kmeans_fast._dense import DenseBlock
from kmeans_fast._native.accumulator import DenseAccumulator, accumulate
from kmeans_fast._native.groups import ClusterCounts, group_by_label, medians
from kmeans_fast._types import Array, Centers, Floats, Labels, frozen


class MemberBlock(Block):
    """Such centres need all rows in one block."""

    @abstractmethod
    def recenter(self, centers: Centers, labels: Labels, wanted: Array) -> Centers:
        """New centres for at least the wanted clusters."""

    def forget(self) -> None:
        super().forget()
        self.updated: Centers | None = None  # the centres of the last labels

    def tally(self, centers: Centers, before: Labels | None, labels: Labels, afresh: bool) -> Tally:
        costs = self.own_costs(centers, labels)
        weighted = costs if self.weights is None else costs * self.weights
        census = ClusterCounts(len(centers), before, labels, self.pull, weighted)
        wanted = census.sizes > 0
        if centers is self.updated and not afresh:
            wanted &= census.changed
        return cast(Tally, MemberTally(self, centers, census, labels, wanted))

    def sums(self, centers: Centers, labels: Labels) -> DenseAccumulator:
        return accumulate(self.scaled_rows(), self.pull, centers, None, labels, True)


class MemberTally:
    """The part of a tally that Lloyd's algorithm needs."""

    holds_changes = needs_recount = False

    def __init__(
        self,
        block: MemberBlock,
        centers: Centers,
        census: ClusterCounts,
        labels: Labels,
        wanted: Array,
    ) -> None:
        self.labels = labels
        self.block, self.centers, self.census, self.wanted = block, centers, census, wanted
        self.costs, self.n_moved = census.costs, census.n_moved
        self.inertia = float(census.costs.sum())

    def merge(self, other: MemberTally) -> NoReturn:
        raise TypeError("these centres need all rows in one block")

    def empty_clusters(self) -> list[int]:
        return [int(cluster) for cluster in np.flatnonzero(self.census.sizes == 0)]

    def update(self, centers: Centers) -> Centers:
        self.block.updated = frozen(self.block.recenter(centers, self.labels, self.wanted))
        return self.block.updated

    def largest_move(self, before: Centers, after: Centers) -> float:
        return self.block.setting.space.largest_move(before, after)

    def grand_mean(self) -> Floats:
        return self.block.sums(self.centers, self.labels).grand_mean()


class ManhattanBlock(MemberBlock, DenseBlock):
    """k-medians. Its coordinates tell the dense kernels to sum magnitudes instead of squares."""

    def recenter(self, centers: Centers, labels: Labels, wanted: Array) -> Centers:
        return medians(
            self.rows, centers, self.pull, *group_by_label(labels, len(centers), self.pull, wanted)
        )
