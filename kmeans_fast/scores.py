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
from typing import Any, cast

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Floats, Seed
from kmeans_fast._inputs.labels import read_labels
from kmeans_fast._inputs.random_state import read_random_state
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._options import Options
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._rows.groups import Groups
from kmeans_fast._scores.indices import count_copies, mean_overlap, variance_ratio
from kmeans_fast._scores.silhouette import sampled_silhouette, shuffled_rows, silhouettes
from kmeans_fast._sources.fitting import check_for_fitting
from kmeans_fast._sources.source import Source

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
    source, rows, groups = _read(X, labels, metric, scale, sample_weight, n_threads)
    if size is None or size >= rows.n:
        return float(np.average(silhouettes(source, rows, groups), weights=rows.weights))
    return sampled_silhouette(source, groups, shuffled_rows(rows.n, rows.weights, random), size)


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
    source, rows, groups = _read(X, labels, "euclidean", scale, sample_weight, n_threads)
    k, n = int(np.count_nonzero(groups.masses)), count_copies(source, rows.weights)
    metric = cast(MeanMetric, source.metric)
    means = metric.means(rows, groups)
    within = metric.measure(rows, means, groups.labels)[1]
    centers, as_one = (
        DenseRows(means, groups.masses, rows.resources),
        Groups(np.zeros(groups.k, np.int32), 1),
    )
    between = metric.measure(centers, metric.means(centers, as_one), as_one.labels)[1]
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
    source, rows, groups = _read(X, labels, "euclidean", scale, sample_weight, n_threads)
    means = cast(MeanMetric, source.metric).means(rows, groups)
    return mean_overlap(groups, source.metric.measure(rows, means, groups.labels)[0], means, source)


def _read(
    X: Any, labels: Any, metric: Any, scale: Any, weights: Any, n_threads: int | None
) -> tuple[Source, Rows, Groups]:
    options = Options(metric=metric, scale=scale, sample_weight=weights, n_threads=n_threads)
    X, options = options.without_identifiers(X)
    source = options.open(X)
    if (rows := source.whole) is None:
        raise TypeError("scores need X in memory, not in chunks: pass a sample of its rows")
    groups = Groups(*read_labels(labels, rows.n), rows.weights)
    check_for_fitting(source)
    k, n = np.count_nonzero(groups.masses), count_copies(source, rows.weights)
    if not 2 <= k < n:
        raise ValueError(
            "a score needs at least 2 clusters, and fewer clusters than rows, "
            f"but labels has {k} for {n:.0f} rows"
        )
    return source, rows, groups
