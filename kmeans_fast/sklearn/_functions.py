"""The functions `k_means` and `kmeans_plusplus`, with scikit-learn's signatures."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Centers, Data, Indices, Labels, Seed
from kmeans_fast._inputs.arrays import read_table
from kmeans_fast._inputs.frames import holds_vectors
from kmeans_fast._options import Options
from kmeans_fast._search.kmeans_plusplus import choose_seeds, usual_trials
from kmeans_fast._sources.fitting import check_for_fitting
from kmeans_fast.sklearn._base import READING, read_random, refuse_masked, spread_weight
from kmeans_fast.sklearn._init import check_enough_rows
from kmeans_fast.sklearn._kmeans import KMeans


def k_means(
    X: Data,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    return_n_iter: bool = False,
    **parameters: Any,
) -> tuple[Centers, Labels, float, *tuple[int, ...]]:
    """Cluster the rows of X with `KMeans`, and return the results as a tuple.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        The rows to cluster. They may also be a `Chunks`, or a Dask array or frame.
    n_clusters : int
        The number of clusters.
    sample_weight : array-like of shape (n_samples,) or float, optional
        A weight of 0 or more for each row, or one for all rows. By default, each is 1.
    return_n_iter : bool, default=False
        Whether to return the number of iterations too.
    **parameters
        Any other parameters of `KMeans`, such as `init`, `n_init`, `tol` and `random_state`.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
        The centers of the clusters.
    labels : ndarray of shape (n_samples,)
        The number of each row's cluster.
    inertia : float
        The weighted sum of the rows' costs. A Euclidean cost is the squared distance to the center.
    n_iter : int
        The number of iterations. It is returned only with `return_n_iter`.

    Raises
    ------
    ValueError
        If a parameter or a weight is not valid, if X has fewer rows than `n_clusters`, or if
        it has a value that is NaN, infinite or over 1e150.

    Warns
    -----
    ConvergenceWarning
        If X has fewer distinct rows than `n_clusters`. It is also a `KMeansWarning`.
    RuntimeWarning
        If `n_init` is over 1 but `init` gives the centers.
    KMeansWarning
        If a column of a frame looks like an identifier. The column is still used.

    Examples
    --------
    >>> from kmeans_fast.sklearn import k_means
    >>> centers, labels, inertia = k_means([[0], [1], [9]], 2, init=[[0], [9]])
    >>> centers.tolist(), labels.tolist(), inertia
    ([[0.5], [9.0]], [0, 0, 1], 0.5)
    """
    fitted = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    found = fitted.cluster_centers_, fitted.labels_, fitted.inertia_
    return (*found, fitted.n_iter_) if return_n_iter else found


def kmeans_plusplus(
    X: Data,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    x_squared_norms: ArrayLike | None = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
) -> tuple[Centers, Indices]:
    """Choose starting centers by greedy k-means++, with scikit-learn's random draws.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        The rows to choose from.
    n_clusters : int
        The number of centers.
    sample_weight : array-like of shape (n_samples,) or float, optional
        A weight of 0 or more for each row, or one for all rows. By default, each is 1.
    x_squared_norms : array-like of shape (n_samples,), optional
        It is not needed, and only its length is checked.
    random_state : int, RandomState, Generator or None, default=None
        The source of the random draws. None means NumPy's global state.
    n_local_trials : int or None, default=None
        Each center is the best of this many drawn rows. The default is 2 + log(n_clusters), rounded
        down. Of dense rows, at most 32 are tried.
    n_threads : int or None, default=None
        By default, all cores that the process may use. The number never changes the result.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
        The chosen rows, as a dense array of floats.
    indices : ndarray of shape (n_clusters,)
        The number of each chosen row in X.

    Raises
    ------
    ValueError
        If a parameter or a weight is not valid, if X has fewer rows than `n_clusters`, or if
        it has a value that is NaN, infinite or over 1e150.

    Examples
    --------
    >>> from kmeans_fast.sklearn import kmeans_plusplus
    >>> centers, indices = kmeans_plusplus([[0], [1], [9]], 2, random_state=0)
    >>> centers.tolist(), indices.tolist()
    ([[1.0], [9.0]], [1, 2])
    """
    k = whole_number("n_clusters", n_clusters, 1)
    trials = usual_trials(k) if n_local_trials is None else n_local_trials
    whole_number("n_local_trials", trials, 1)
    X = read_table(X).data if holds_vectors(X) else refuse_masked(X)
    rows = read_table(check_array(X, input_name="X", **READING))
    check_enough_rows(rows, k)
    n = rows.data.shape[0]
    if x_squared_norms is not None and (length := len(np.asarray(x_squared_norms))) != n:
        raise ValueError(
            f"The length of x_squared_norms {length} should be equal to the length "
            f"of n_samples {n}."
        )
    weights, random = spread_weight(sample_weight, rows), read_random(random_state)
    source = Options(sample_weight=weights, n_threads=n_threads).open(rows)
    check_for_fitting(source)
    assert source.whole is not None
    chosen = choose_seeds(source.whole, source.metric, k, trials, random, Clock())
    return source.metric.centers_on(source.take(chosen)).copy(), chosen
