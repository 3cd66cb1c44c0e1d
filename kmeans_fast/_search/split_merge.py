"""The two halves of moving a centre: splitting a cluster, and the price of joining two."""

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Labels, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows

# A twin starts this share of the way to one of its host's rows, and so halves the cluster.
# On the row itself, in many dimensions, it would stay alone.
NUDGE = 1 / 32


def split_centers(
    rows: Rows, metric: BaseMetric, centers: Centers, labels: Labels, hosts: Indices, random: Random
) -> Centers:
    """The hosts that can be split, and for each a second centre, towards a costly row."""
    numbers = np.flatnonzero(np.isin(labels, hosts, kind="table"))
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
    hosts, first = np.unique(labels[drawn], return_index=True)
    towards = metric.centers_on(members.take(drawn[first]), centers.dtype)
    return centers[hosts] * (1 - NUDGE) + towards * NUDGE


def nearest_others(
    centers: Centers, some: Indices, metric: BaseMetric, resources: Resources
) -> tuple[Indices, Floats]:
    """For some of the centres, the closest other one, and the cost between the two."""
    closest, distances = metric.nearest(DenseRows(centers[some], None, resources), centers, 2)
    others = np.where(closest[:, 0] == some, closest[:, 1], closest[:, 0]).astype(np.intp)
    return others, metric.as_costs(distances[:, 1])


def merge_costs(weights: Floats, partners_weights: Floats, gaps: Floats) -> Floats:
    """What joining clusters adds to the inertia (Ward, 1963); gaps are costs between centres."""
    together = weights + partners_weights
    with np.errstate(over="ignore"):  # An infinite cost sorts last.
        return weights * (partners_weights / np.where(together > 0, together, 1)) * gaps


def costliest_first(costs: Floats) -> Indices:
    return np.argsort(-costs, kind="stable")
