"""Reassignment between mini-batch steps: centers that do little are used to split clusters.

In many dimensions a center easily gets stuck on a row or two, and a cluster's cost says little
about what splitting it would save. Its spread along its longest axis says much more, as e-means
found (arXiv 2611.09501). So each cluster's longest axis is followed by power iteration, one step
per batch. A center is moved if merging its cluster into the nearest other one costs less than a
split along such an axis saves. Such a center is called idle here.
"""

from math import pi

import numpy as np

from kmeans_fast._base.types import Centers, Indices, Labels, frozen
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._native.accumulator import DenseAccumulator
from kmeans_fast._native.groups import group_by_label
from kmeans_fast._native.principal_axes import PrincipalAxes
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._search.split_merge import costliest_first, merge_costs, nearest_others

SPLIT_GAIN = 2 / pi  # Splitting Gaussian rows saves this share of their spread along the axis.
SPLIT_OFFSET = 1 / 8  # Each half starts this many standard deviations from the old center.
ISOLATION = 10  # A center stays if its cost at its neighbor is this many times a row's mean cost.
MOVABLE_SHARE = 1 / 3  # Only this share of the centers, those with the least weight, may move.


class Reassignment:
    """The longest axis of each cluster, and the moves of centers that those axes suggest."""

    def __init__(self, centers: Centers, metric: MeanMetric, resources: Resources) -> None:
        self.axes, self.metric, self.resources = PrincipalAxes(*centers.shape), metric, resources

    def follow_axes(self, batch: Rows, centers: Centers, labels: Labels, decay: float) -> None:
        """Take one step of power iteration for each cluster, on its rows in this batch."""
        points, weights = self.metric.dense_points(batch), self.metric.effective_weights(batch)
        assert points is not None
        self.axes.follow(points, weights, centers, *group_by_label(labels, len(centers)), decay)

    def reassign(self, centers: Centers, sums: DenseAccumulator) -> Centers:
        """Return the centers after the moves, and update `sums` in place to match them."""
        idle, targets = self.choose_moves(centers, sums)
        if not len(idle):
            return centers
        directions, spreads = self.axes.directions, self.axes.spreads
        deviations = np.sqrt(spreads[targets] / sums.weights[targets])
        steps = SPLIT_OFFSET * deviations[:, None] * directions[targets, : centers.shape[1]]
        steps, largest = self.metric.unscaled(steps), np.finfo(centers.dtype).max
        moved = centers.copy()
        moved[idle] = (centers[targets] + steps).clip(-largest, largest)
        moved[targets] = (centers[targets] - steps).clip(-largest, largest)
        sums.split(targets, idle)
        directions[idle] = directions[targets]
        spreads[idle] = spreads[targets] = spreads[targets] / 2
        return frozen(moved)

    def choose_moves(self, centers: Centers, sums: DenseAccumulator) -> tuple[Indices, Indices]:
        """Return the idle centers, and the cluster that each of them is to split.

        The cheapest merges are paired with the best splits for as long as that lowers the inertia.
        A cluster that is merged, merged into or split is not moved or split again.
        """
        spreads = self.axes.spreads
        spreads = np.where(np.isfinite(spreads) & (sums.weights > 0), spreads, 0)
        gains = SPLIT_GAIN * spreads * self.metric.cost_factor
        targets, moves = iter(costliest_first(gains).tolist()), []
        touched: set[int] = set()
        for loss, cluster, partner in self.merge_losses(centers, sums):
            if cluster in touched:
                continue
            touched.update((cluster, partner))
            target = next((target for target in targets if target not in touched), None)
            if target is None or not loss < gains[target]:
                break
            touched.add(target)
            moves.append((cluster, target))
        idle, chosen = np.array(moves, np.intp).reshape(-1, 2).T
        return idle, chosen

    def merge_losses(
        self, centers: Centers, sums: DenseAccumulator
    ) -> list[tuple[float, int, int]]:
        """Return (loss, cluster, nearest cluster) for each light cluster, least loss first.

        The loss is the cost of merging the two. It is infinite for an isolated center, which may
        serve a small, far group. Isolation is judged against the mean cost of its neighbor's rows,
        and against that of all rows.
        """
        weights, costs = sums.weights, sums.costs
        light = weights.argsort(kind="stable")[: int(MOVABLE_SHARE * len(centers))]
        partners, gaps = nearest_others(centers, light, self.metric, self.resources)
        losses = merge_costs(weights[light], weights[partners], gaps)
        with np.errstate(over="ignore"):
            isolated = gaps * weights[partners] > ISOLATION * costs[partners]
            losses[isolated | (gaps * weights.sum() > ISOLATION * costs.sum())] = np.inf
        return sorted(zip(losses.tolist(), light.tolist(), partners.tolist(), strict=True))
