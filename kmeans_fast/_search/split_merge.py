"""The two halves of moving a center: splitting a cluster, and the cost of merging two."""

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Labels, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows

# A new center starts this share of the way from the old one to a row, and so halves the cluster.
# If it started on the row itself, then in many dimensions it would keep only that row.
SPLIT_STEP = 1 / 32


def splitting_centers(
    rows: Rows,
    metric: BaseMetric,
    centers: Centers,
    labels: Labels,
    chosen: Indices,
    random: Random,
) -> Centers:
    """Return a second center for each chosen cluster that has a row with a positive cost.

    The new center lies a short step from the old one, towards one of the cluster's rows. That row
    is drawn at random, and rows with a higher weighted cost are more likely.
    """
    numbers = np.flatnonzero(np.isin(labels, chosen, kind="table"))
    if not len(numbers):
        return centers[:0]
    members, labels = rows.take(numbers), labels[numbers]
    odds = metric.own_costs(members, centers, labels) / (1 - random.random(members.n))
    odds *= 1.0 if (weights := metric.effective_weights(members)) is None else weights
    highest = np.zeros(len(centers))
    np.maximum.at(highest, labels, odds)
    drawn = np.flatnonzero((odds == highest[labels]) & (odds > 0))
    if not len(drawn):
        return centers[:0]
    chosen, first = np.unique(labels[drawn], return_index=True)
    towards = metric.centers_on(members.take(drawn[first]), centers.dtype)
    return centers[chosen] * (1 - SPLIT_STEP) + towards * SPLIT_STEP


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
