"""Scores of how well a labeling separates the rows. None of them needs true labels.

The labels may come from any source. To score a fit, pass the same `metric`, `scale` and
`sample_weight` as you passed to `kf.kmeans`.

Examples
--------
>>> from kmeans_fast.scores import calinski_harabasz, davies_bouldin, silhouette
>>> X, labels = [0, 2, 10, 12], ["low", "low", "high", "high"]
>>> round(silhouette(X, labels), 3), calinski_harabasz(X, labels), davies_bouldin(X, labels)
(0.798, 50.0, 0.2)
"""

from collections.abc import Hashable, Sequence
from math import isfinite
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Data, Floats, Scale, Seed
from kmeans_fast._inputs.labels import read_labels
from kmeans_fast._inputs.options import read_random_state
from kmeans_fast._metrics.built_in import MetricName
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._metrics.custom import Metric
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
    X: Data,
    labels: ArrayLike | Sequence[Hashable],
    *,
    metric: MetricName | Metric = "euclidean",
    scale: Scale = None,
    sample_weight: ArrayLike | None = None,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> float:
    """Return the mean silhouette of the rows (Rousseeuw, 1987). Higher is better.

    A row's silhouette says how much closer it is to its own cluster than to the next one; see
    `silhouette_samples`. Except under cosine, the time grows with the square of the number of
    rows, so set `sample_size` for a large X.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n, d)
        The rows, in any form that `kf.kmeans` holds in memory.
    labels : array-like of shape (n,)
        Each row's cluster, as numbers, text or categories. None may be missing.
    metric : {"euclidean", "cosine", "manhattan"} or Metric, default="euclidean"
        How the distance between two rows is measured.
    scale : "standard", array-like of shape (d,) or dict, optional
        What each column is divided by: its standard deviation, or given divisors, in order or by
        column name. By default, nothing is scaled.
    sample_weight : array-like of shape (n,), optional
        The weight of each row. A whole number acts as that many copies of the row.
    sample_size : int, optional
        If given, the score is estimated from about this many rows. Each cluster gives its share of
        them, but at least ten if it has so many, and counts in the mean with its full weight. By
        default, all rows are used.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        The source of randomness for the sample. By default, it is NumPy's global random state.
    n_threads : int, optional
        The number of threads. By default, there is one for each core that the process may use.

    Returns
    -------
    float
        The weighted mean of the rows' silhouettes, from -1 to 1.

    Raises
    ------
    ValueError
        If there are fewer than two clusters, or as many clusters as rows, if a label is missing,
        or if X holds NaN or infinity.
    TypeError
        If X is `kf.Chunks` or a Dask collection. Pass a sample of its rows instead.

    Warns
    -----
    KMeansWarning
        If a frame has an index or an identifier among its columns. That column is left out.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> round(kf.scores.silhouette([0, 2, 10, 12], [0, 0, 1, 1]), 3)
    0.798
    """
    size = None if sample_size is None else whole_number("sample_size", sample_size, 2)
    random = read_random_state(random_state)
    source, rows, groups = _read(X, labels, metric, scale, sample_weight, n_threads)
    if size is None or size >= rows.n:
        return float(np.average(silhouettes(source, rows, groups), weights=rows.weights))
    return sampled_silhouette(source, groups, shuffled_rows(rows.n, rows.weights, random), size)


def silhouette_samples(
    X: Data,
    labels: ArrayLike | Sequence[Hashable],
    *,
    metric: MetricName | Metric = "euclidean",
    scale: Scale = None,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> Floats:
    """Return the silhouette of each row (Rousseeuw, 1987).

    Let a be a row's mean distance to the rest of its cluster, and b its mean distance to the rows
    of the nearest other cluster. Its silhouette is (b - a) / max(a, b). A value near 0 means that
    the row lies between two clusters. Except under cosine, the time grows with the square of the
    number of rows.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n, d)
        The rows, in any form that `kf.kmeans` holds in memory.
    labels : array-like of shape (n,)
        Each row's cluster, as numbers, text or categories. None may be missing.
    metric : {"euclidean", "cosine", "manhattan"} or Metric, default="euclidean"
        How the distance between two rows is measured.
    scale : "standard", array-like of shape (d,) or dict, optional
        What each column is divided by: its standard deviation, or given divisors, in order or by
        column name. By default, nothing is scaled.
    sample_weight : array-like of shape (n,), optional
        The weight of each row. A whole number acts as that many copies of the row.
    n_threads : int, optional
        The number of threads. By default, there is one for each core that the process may use.

    Returns
    -------
    ndarray of shape (n,)
        Each row's silhouette, from -1 to 1. It is 0 for a row that is alone in its cluster.

    Raises
    ------
    ValueError
        If there are fewer than two clusters, or as many clusters as rows, if a label is missing,
        or if X holds NaN or infinity.
    TypeError
        If X is `kf.Chunks` or a Dask collection. Pass a sample of its rows instead.

    Warns
    -----
    KMeansWarning
        If a frame has an index or an identifier among its columns. That column is left out.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.scores.silhouette_samples([0, 2, 10, 12], [0, 0, 1, 1]).round(2)
    array([0.82, 0.78, 0.78, 0.82])
    """
    return silhouettes(*_read(X, labels, metric, scale, sample_weight, n_threads))


def calinski_harabasz(
    X: Data,
    labels: ArrayLike | Sequence[Hashable],
    *,
    scale: Scale = None,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Return the index of Calinski and Harabasz (1974). Higher is better.

    It is the variance between the clusters divided by the variance within them, in Euclidean
    distances.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n, d)
        The rows, in any form that `kf.kmeans` holds in memory.
    labels : array-like of shape (n,)
        Each row's cluster, as numbers, text or categories. None may be missing.
    scale : "standard", array-like of shape (d,) or dict, optional
        What each column is divided by: its standard deviation, or given divisors, in order or by
        column name. By default, nothing is scaled.
    sample_weight : array-like of shape (n,), optional
        The weight of each row. A whole number acts as that many copies of the row.
    n_threads : int, optional
        The number of threads. By default, there is one for each core that the process may use.

    Returns
    -------
    float
        The index, from 0 up. It is infinite if the clusters differ and every row lies on its
        cluster's mean, where scikit-learn returns 1.

    Raises
    ------
    ValueError
        If there are fewer than two clusters, or as many clusters as rows, if a label is missing,
        or if X holds NaN or infinity. It is also raised if the sums of squares overflow float64.
    TypeError
        If X is `kf.Chunks` or a Dask collection. Pass a sample of its rows instead.

    Warns
    -----
    KMeansWarning
        If a frame has an index or an identifier among its columns. That column is left out.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.scores.calinski_harabasz([0, 2, 10, 12], [0, 0, 1, 1])
    50.0
    """
    source, rows, groups = _read(X, labels, "euclidean", scale, sample_weight, n_threads)
    k, n = int(np.count_nonzero(groups.masses)), count_copies(source, rows.weights)
    metric = cast(MeanMetric, source.metric)
    means = metric.means(rows, groups)
    within = metric.measure(rows, means, groups.labels)[1]
    # The sum of squares between the clusters is the inertia of their means, as a single cluster.
    centers = DenseRows(means, groups.masses, rows.resources)
    single = Groups(np.zeros(groups.k, np.int32), 1)
    between = metric.measure(centers, metric.means(centers, single), single.labels)[1]
    if not (isfinite(between) and isfinite(within)):
        raise ValueError("the sums of squares overflow float64. Divide X by a large number")
    return variance_ratio(between, within, k, n)


def davies_bouldin(
    X: Data,
    labels: ArrayLike | Sequence[Hashable],
    *,
    scale: Scale = None,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Return the index of Davies and Bouldin (1979). Lower is better.

    A cluster's radius is its rows' mean Euclidean distance to their mean. The overlap of two
    clusters is the sum of their radii divided by the distance between their means. The index is
    the mean of each cluster's largest overlap with another.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n, d)
        The rows, in any form that `kf.kmeans` holds in memory.
    labels : array-like of shape (n,)
        Each row's cluster, as numbers, text or categories. None may be missing.
    scale : "standard", array-like of shape (d,) or dict, optional
        What each column is divided by: its standard deviation, or given divisors, in order or by
        column name. By default, nothing is scaled.
    sample_weight : array-like of shape (n,), optional
        The weight of each row. A whole number acts as that many copies of the row.
    n_threads : int, optional
        The number of threads. By default, there is one for each core that the process may use.

    Returns
    -------
    float
        The index, from 0 up.

    Raises
    ------
    ValueError
        If there are fewer than two clusters, or as many clusters as rows, if a label is missing,
        or if X holds NaN or infinity.
    TypeError
        If X is `kf.Chunks` or a Dask collection. Pass a sample of its rows instead.

    Warns
    -----
    KMeansWarning
        If a frame has an index or an identifier among its columns. That column is left out.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.scores.davies_bouldin([0, 2, 10, 12], [0, 0, 1, 1])
    0.2
    """
    source, rows, groups = _read(X, labels, "euclidean", scale, sample_weight, n_threads)
    means = cast(MeanMetric, source.metric).means(rows, groups)
    return mean_overlap(groups, source.metric.measure(rows, means, groups.labels)[0], means, source)


def _read(
    X: Any, labels: Any, metric: Any, scale: Any, weights: Any, n_threads: int | None
) -> tuple[Source, Rows, Groups]:
    """Check a score's arguments, and return the source, its rows, and their groups by label."""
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
