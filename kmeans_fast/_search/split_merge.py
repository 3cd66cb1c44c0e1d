"""The tools for choosing which clusters to split, and which to merge."""

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Resources
from kmeans_fast._rows.dense import DenseRows


def nearest_others(
    centers: Centers, some: Indices, metric: BaseMetric, resources: Resources
) -> tuple[Indices, Floats]:
    """Return the closest other center to each of `centers[some]`, and the cost between the two."""
    closest, distances = metric.nearest(DenseRows(centers[some], None, resources), centers, 2)
    others = np.where(closest[:, 0] == some, closest[:, 1], closest[:, 0]).astype(np.intp)
    return others, metric.as_costs(distances[:, 1])


def merge_costs(weights: Floats, partners_weights: Floats, gaps: Floats) -> Floats:
    """Return what merging each pair of clusters adds to the inertia (Ward, 1963).

    `gaps` holds the cost between the two centers of each pair.
    """
    together = weights + partners_weights
    with np.errstate(over="ignore"):  # An infinite cost sorts last.
        return weights * (partners_weights / np.where(together > 0, together, 1)) * gaps


def costliest_first(costs: Floats) -> Indices:
    """Return the indices that sort the costs from highest to lowest, with ties in order."""
    return np.argsort(-costs, kind="stable")
