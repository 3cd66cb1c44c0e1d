"""How well a labelling separates the rows, judged without any true labels.

Every score takes X in any form that `kmeans` holds in memory, and one label for each row: numbers,
text or categories. `scale`, `sample_weight` and `n_threads` mean what they do for `kmeans`, and
an index or an identifier among a frame's columns is left out, as it is there.

>>> X, labels = [0, 2, 10, 12], ["low", "low", "high", "high"]
>>> round(silhouette(X, labels), 3), calinski_harabasz(X, labels), davies_bouldin(X, labels)
(0.798, 50.0, 0.2)
"""

from __future__ import annotations

from math import isfinite
from typing import Any

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._errors import whole_number
from kmeans_fast._groups import Groups, count_copies, mean_overlap, read_labels, variance_ratio
from kmeans_fast._identifiers import without_identifiers
from kmeans_fast._kmeans import check_count, open_rows
from kmeans_fast._machine import thread_count
from kmeans_fast._silhouette import sampled_silhouette, shuffled_rows, silhouettes
from kmeans_fast._starts import read_random_state
from kmeans_fast._survey import check_for_fitting
from kmeans_fast._types import Floats, Seed
from kmeans_fast._weights import rescaled

__all__ = ["calinski_harabasz", "davies_bouldin", "silhouette", "silhouette_samples"]


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    scale: Any = None,
    sample_weight: Any = None,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> float:
    """The mean of `silhouette_samples`, from -1 to 1. Higher is better.

    Its time grows with the square of the number of rows, except for cosine. `sample_size`
    estimates it from about that many: each cluster gives its share, but at least ten rows if it
    has them, and counts with its full weight.
    """
    size = None if sample_size is None else whole_number("sample_size", sample_size, 2)
    random = read_random_state(random_state)
    block, groups = _read(X, labels, metric, scale, sample_weight, n_threads)
    if size is None or size >= block.n:
        return float(np.average(silhouettes(block, groups), weights=block.weights))
    shuffled = shuffled_rows(block.n, block.weights, random)
    return sampled_silhouette(block.take, groups, shuffled, size)


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    scale: Any = None,
    sample_weight: Any = None,
    n_threads: int | None = None,
) -> Floats:
    """Each row's (b - a) / max(a, b), or 0 if it is alone in its cluster.

    a is its mean distance to the rest of its cluster, and b that to the nearest other cluster.
    """
    return silhouettes(*_read(X, labels, metric, scale, sample_weight, n_threads))


def calinski_harabasz(
    X: Any,
    labels: Any,
    *,
    scale: Any = None,
    sample_weight: Any = None,
    n_threads: int | None = None,
) -> float:
    """The variance between the clusters over that within them. Higher is better.

    It is infinite if the clusters differ and every row lies on its cluster's mean.
    """
    block, groups = _read(X, labels, "euclidean", scale, sample_weight, n_threads)
    k, n = int(np.count_nonzero(groups.masses)), count_copies(block.n, block.weights)
    weights, weight_unit = rescaled(block.weights)
    if weight_unit != 1:  # Only the count of copies depends on it, and the squares might overflow.
        block = type(block)(block.data, weights, block.setting)
        groups = Groups(groups.labels, groups.k, weights)
    means, setting = groups.means(block), block.setting
    within = block.measure(means, groups.labels)[1]
    centers = setting.space.block(means, groups.masses, setting)
    as_one = Groups(np.zeros(groups.k, np.int32), 1, groups.masses)
    between = centers.measure(as_one.means(centers), as_one.labels)[1]
    if not (isfinite(between) and isfinite(within)):
        raise ValueError("the sums of squares overflow float64. Divide X by a large number")
    return variance_ratio(between, within, k, n)


def davies_bouldin(
    X: Any,
    labels: Any,
    *,
    scale: Any = None,
    sample_weight: Any = None,
    n_threads: int | None = None,
) -> float:
    """The mean of each cluster's worst overlap with another. Lower is better, down to 0.

    An overlap is the sum of two clusters' mean radii over the distance between their means.
    """
    block, groups = _read(X, labels, "euclidean", scale, sample_weight, n_threads)
    means = groups.means(block)
    return mean_overlap(groups, block.measure(means, groups.labels)[0], means, block.setting)


def _read(
    X: Any, labels: Any, metric: Any, scale: Any, weights: Any, n_threads: int | None
) -> tuple[Block, Groups]:
    # A heavy row counts as many copies, so such weights must stay as they are.
    weights, _ = rescaled(weights, may_lower=False)
    features = without_identifiers(X)
    scale = features.narrow(scale, "scale")
    source = open_rows(features.X, weights, metric, scale, None, thread_count(n_threads), None)
    if (block := source.whole) is None:
        raise TypeError("scores need X in memory, not in chunks: pass a sample of its rows")
    check_count(1, source.n)
    groups = Groups(*read_labels(labels, source.n), block.weights)
    check_for_fitting(source, labels_first=False)
    k, n = np.count_nonzero(groups.masses), count_copies(block.n, block.weights)
    if not 2 <= k < n:
        raise ValueError(
            "a score needs at least 2 clusters, and fewer clusters than rows, "
            f"but labels has {k} for {n:.0f} rows"
        )
    return block, groups
