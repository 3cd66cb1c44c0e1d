"""The Euclidean metric: the cost is the squared distance, and the center is the mean."""

from copy import deepcopy
from typing import Any

import numpy as np

from kmeans_fast._base.types import Centers
from kmeans_fast._metrics.compiled import MeanMetric


class Euclidean(MeanMetric):
    is_euclidean = True
    rooted = True

    def variance(self, sums: Any, centers: Centers) -> float:
        """Add the scatter within the clusters to that between them."""
        weights, cost = sums.weights, sums.inertia
        means = self.points(deepcopy(sums).update(centers))  # An update changes the sums.
        within = cost - (weights * np.square(means - self.points(centers)).sum(axis=1)).sum()
        means -= np.average(means, axis=0, weights=weights)
        between = (weights * np.square(means).sum(axis=1)).sum()
        return max(0.0, float(within + between)) / float(weights.sum() * centers.shape[1])
