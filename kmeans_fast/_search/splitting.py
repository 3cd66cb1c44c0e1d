"""Which clusters are most worth splitting, and the centers that split them.

In many dimensions a cluster's cost says little about what splitting it would save. Its spread along
its longest axis says much more, as e-means found (arXiv 2611.09501). Each axis is found by power
iteration, which takes one step for each batch of rows.
"""

from math import pi

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Labels
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._native.groups import group_by_label
from kmeans_fast._native.principal_axes import PrincipalAxes
from kmeans_fast._rows.base import Rows

SPLIT_GAIN = 2 / pi  # Splitting Gaussian rows saves this share of their spread along the axis.
ROWS_PER_AXIS = 64  # A step on more rows than this for each cluster turns its axis no faster.


class Splits:
    """The longest axis of each cluster of some dense rows."""

    def __init__(self, centers: Centers, metric: MeanMetric) -> None:
        self.axes, self.metric = PrincipalAxes(*centers.shape), metric
        self.stride = 1  # Only one row in this many is read.

    def follow(self, rows: Rows, centers: Centers, labels: Labels, decays: list[float]) -> None:
        """Take a step on these rows for each of `decays`, the share that earlier steps keep."""
        if (stride := rows.n // (ROWS_PER_AXIS * len(centers))) > 1:
            rows, labels = rows.take(slice(None, None, stride)), labels[::stride].copy()
            self.stride = stride
        points, weights = self.metric.dense_points(rows), self.metric.effective_weights(rows)
        assert points is not None
        groups = group_by_label(labels, len(centers))
        for decay in decays:
            self.axes.follow(points, weights, centers, *groups, decay)

    def gains(self, weights: Floats) -> Floats:
        """Return about how much inertia a split of each cluster would save."""
        spreads = self.axes.spreads
        spreads = np.where(np.isfinite(spreads) & (weights > 0), spreads, 0)
        return SPLIT_GAIN * self.metric.cost_factor * self.stride * spreads

    def halves(
        self, centers: Centers, weights: Floats, targets: Indices, offset: float
    ) -> tuple[Centers, Centers]:
        """Return two centers for each target, at `offset` standard deviations on either side."""
        deviations = np.sqrt(self.axes.spreads[targets] / weights[targets] * self.stride)
        steps = offset * deviations[:, None] * self.axes.directions[targets, : centers.shape[1]]
        steps, largest = self.metric.unscaled(steps), np.finfo(centers.dtype).max
        first, second = (
            (centers[targets] + step).clip(-largest, largest).astype(centers.dtype)
            for step in (steps, -steps)
        )
        return first, second

    def share(self, targets: Indices, newcomers: Indices) -> None:
        """Let each newcomer take over its target's axis, and half of its spread."""
        directions, spreads = self.axes.directions, self.axes.spreads
        directions[newcomers] = directions[targets]
        spreads[newcomers] = spreads[targets] = spreads[targets] / 2


def greatest_first(values: Floats) -> Indices:
    """Return the indices that sort the values from highest to lowest, with ties in order."""
    return np.argsort(-values, kind="stable")
