"""scikit-learn's two functions."""

from __future__ import annotations

from typing import Any

from sklearn.utils import check_array

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Centers, Indices
from kmeans_fast._inputs.arrays import read_table
from kmeans_fast._inputs.frames import holds_vectors
from kmeans_fast._options import Options
from kmeans_fast._search.kmeans_plusplus import choose_seeds, usual_trials
from kmeans_fast._sources.fitting import check_for_fitting
from kmeans_fast.sklearn._base import (
    READING,
    check_enough_rows,
    read_random,
    refuse_masked,
    spread_weight,
)
from kmeans_fast.sklearn._kmeans import KMeans


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    return_n_iter: bool = False,
    **parameters: Any,
) -> tuple[Any, ...]:
    """Fit a `KMeans` with these parameters.

    Returns the centres, the labels, the inertia and, if asked for, the number of iterations.

    >>> k_means([[0], [1], [9]], 2, init=[[0], [9]])
    (array([[0.5],
           [9. ]]), array([0, 0, 1], dtype=int32), 0.5)
    """
    fitted = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    found = fitted.cluster_centers_, fitted.labels_, fitted.inertia_
    return (*found, fitted.n_iter_) if return_n_iter else found


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
) -> tuple[Centers, Indices]:
    """Greedy k-means++ seeds, and the rows that they are, from scikit-learn's random draws.

    Each seed is the best of `n_local_trials` draws; by default, 2 + log(n_clusters). Of
    dense rows, at most 32 are tried.
    `x_squared_norms` is not needed, and only its length is checked.

    >>> kmeans_plusplus([[0], [1], [9]], 2, random_state=0)[1]
    array([1, 2])
    """
    k = whole_number("n_clusters", n_clusters, 1)
    trials = usual_trials(k) if n_local_trials is None else n_local_trials
    whole_number("n_local_trials", trials, 1)
    X = read_table(X).data if holds_vectors(X) else refuse_masked(X)
    rows = read_table(check_array(X, input_name="X", **READING))
    check_enough_rows(rows, k)
    if x_squared_norms is not None and len(x_squared_norms) != rows.data.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length "
            f"of n_samples {rows.data.shape[0]}."
        )
    source = Options(sample_weight=spread_weight(sample_weight, rows), n_threads=n_threads).open(
        rows
    )
    check_for_fitting(source)
    assert source.whole is not None
    chosen = choose_seeds(
        source.whole, source.metric, k, trials, read_random(random_state), Clock()
    )
    return source.metric.centers_on(source.take(chosen)).copy(), chosen
