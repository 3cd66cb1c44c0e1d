"""Between stochastic steps: centres that are cheap to lose split the longest clusters.

In many dimensions a centre easily gets stuck on a row or two, and a cluster's cost says little of
what a split would save. The spread along its longest axis does, as e-means found
(arXiv 2611.09501).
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

SPLIT_GAIN = 2 / pi  # of the spread along the axis, if the rows are Gaussian
PARTING = 1 / 8  # each half starts this many deviations from the middle
APART = 10  # a centre whose gap is this many times a row's mean cost is never idle
MOVABLE = 1 / 3  # the share of the centres, the lightest, whose loss is weighed


class Reassignment:
    def __init__(self, centers: Centers, metric: MeanMetric, resources: Resources) -> None:
        self.axes, self.metric, self.resources = PrincipalAxes(*centers.shape), metric, resources

    def follow_axes(self, batch: Rows, centers: Centers, labels: Labels, decay: float) -> None:
        points, weights = self.metric.dense_points(batch), self.metric.effective_weights(batch)
        assert points is not None
        self.axes.follow(points, weights, centers, *group_by_label(labels, len(centers)), decay)

    def reassign(self, centers: Centers, sums: DenseAccumulator) -> Centers:
        """The sums is changed to suit the new centres."""
        idle, hosts = self.choose(centers, sums)
        if not len(idle):
            return centers
        directions, spreads = self.axes.directions, self.axes.spreads
        deviations = np.sqrt(spreads[hosts] / sums.weights[hosts])
        steps = PARTING * deviations[:, None] * directions[hosts, : centers.shape[1]]
        steps, largest = self.metric.unscaled(steps), np.finfo(centers.dtype).max
        moved = centers.copy()
        moved[idle] = (centers[hosts] + steps).clip(-largest, largest)
        moved[hosts] = (centers[hosts] - steps).clip(-largest, largest)
        sums.split(hosts, idle)
        directions[idle] = directions[hosts]
        spreads[idle] = spreads[hosts] = spreads[hosts] / 2
        return frozen(moved)

    def choose(self, centers: Centers, sums: DenseAccumulator) -> tuple[Indices, Indices]:
        """The idle centres, and the clusters that they are to split. None is touched twice."""
        spreads = np.where(
            np.isfinite(self.axes.spreads) & (sums.weights > 0), self.axes.spreads, 0
        )
        gains = SPLIT_GAIN * spreads * self.metric.cost_factor
        hosts, moves = iter(costliest_first(gains).tolist()), []
        touched: set[int] = set()
        for loss, cluster, partner in self.losses(centers, sums):
            if cluster in touched:
                continue
            touched.update((cluster, partner))
            host = next((host for host in hosts if host not in touched), None)
            if host is None or not loss < gains[host]:
                break
            touched.add(host)
            moves.append((cluster, host))
        idle, chosen = np.array(moves, np.intp).reshape(-1, 2).T
        return idle, chosen

    def losses(self, centers: Centers, sums: DenseAccumulator) -> list[tuple[float, int, int]]:
        """What it costs to join a light cluster to its nearest, least first; and the two."""
        weights, costs = sums.weights, sums.costs
        light = weights.argsort(kind="stable")[: int(MOVABLE * len(centers))]
        partners, gaps = nearest_others(centers, light, self.metric, self.resources)
        losses = merge_costs(weights[light], weights[partners], gaps)
        with np.errstate(over="ignore"):
            apart = gaps * weights[partners] > APART * costs[partners]
            losses[apart | (gaps * weights.sum() > APART * costs.sum())] = np.inf
        return sorted(zip(losses.tolist(), light.tolist(), partners.tolist(), strict=True))
