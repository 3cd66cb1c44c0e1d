"""The scores that need only each cluster's center, and the counting of weights as copies."""

from math import inf

import numpy as np

from kmeans_fast._base.types import Centers, Floats
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._rows.groups import Groups
from kmeans_fast._sources.source import Source


def weight_of_one_row(source: Source) -> float:
    """Return the weight that stands for one copy of a row, in the source's unit of weight.

    A unit under 1 means that tiny weights were scaled up. They are still under 1, and a row with a
    fraction of a weight counts as one row anyway, so that unit is ignored.
    """
    return 1 / max(source.weight_unit, 1)


def count_copies(source: Source, weights: Floats | None) -> float:
    """Return how many rows these weights stand for. A row with any weight counts at least once."""
    if weights is None:
        return source.n
    one = weight_of_one_row(source)
    return float(np.maximum(weights, one * (weights > 0)).sum()) / one


def variance_ratio(between: float, within: float, k: int, n: float) -> float:
    """Return the index of Calinski and Harabasz (1974), from the two sums of squares."""
    if within == 0:
        return inf if between > 0 else 0.0
    return between / within * (n - k) / (k - 1)


def mean_overlap(groups: Groups, distances: Floats, centers: Centers, source: Source) -> float:
    """Return the index of Davies and Bouldin (1979), from each row's distance to its center."""
    used = groups.masses > 0
    centers, radii = centers[used], groups.average(distances)[used]
    worst = np.empty(len(centers))
    for place, piece in DenseRows(centers, None, source.resources).pieces(len(centers)):
        these = np.arange(place.start, place.stop)
        gaps = source.metric.all_distances(piece, centers)
        # As in scikit-learn, a center has no overlap with itself, or with one at the same place.
        gaps[gaps == 0] = gaps[these - place.start, these] = inf
        worst[these] = ((radii[these, None] + radii) / gaps).max(axis=1)
    return float(worst.mean())
