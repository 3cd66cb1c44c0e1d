"""Every public feature beside its fastest peer, on a tiny and a large input of each float type.

A job takes X and a start, and returns our call and then the peers'. faiss has only float32, so it
is timed with its conversion.
"""

import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

import kmeans_fast as kf

from .data import documents
from .sweep import ITERATIONS, LEAD, blobs, distinct_rows, lead, our_lloyd
from .sweep_shapes import faiss_lloyd, flat_index

# name: (rows, columns, k)
DENSE_SIZES = {"tiny": (100, 5, 4), "large": (60_000, 32, 50)}
SPARSE_SIZES = {"tiny": (100, 300, 4), "large": (15_000, 20_000, 20)}
TYPES = ("float32", "float64")
# The rows given to jobs at which the peer takes quadratic time, or is slow for each row.
PAIRED_ROWS, MATCHED_ROWS, SLOW_ROWS = 5000, 1000, 20_000
BATCH = 1024


def sklearn(part="cluster"):
    return import_module(f"sklearn.{part}")


def their_estimators(k, **parameters):
    """scikit-learn's KMeans, and Intel's if that is installed."""
    libraries = filter(find_spec, ("sklearn", "sklearnex"))
    return [import_module(f"{name}.cluster").KMeans(k, **parameters) for name in libraries]


def fitted_to(start, KMeans):
    return KMeans(len(start), init=start, max_iter=1).fit(start)


def their_lloyd(X, start, weights=None):
    estimators = their_estimators(len(start), init=start, max_iter=ITERATIONS, tol=0)
    return [partial(estimator.fit, X, sample_weight=weights) for estimator in estimators]


def lloyd(X, start):
    faiss = [partial(faiss_lloyd, X, start)] if isinstance(X, np.ndarray) else []
    return partial(our_lloyd, X, start), *their_lloyd(X, start), *faiss


def weighted(X, start):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X)).astype(X.dtype)
    ours = partial(our_lloyd, X, start, sample_weight=weights)
    return ours, *their_lloyd(X, start, weights), partial(faiss_lloyd, X, start, weights)


def defaults(X, start):
    ours = partial(kf.kmeans, X, len(start), random_state=0)
    return ours, partial(sklearn().KMeans(len(start), random_state=0).fit, X)


def standard_scale(X, start):
    scaler = sklearn("preprocessing").StandardScaler(with_mean=False)
    theirs = sklearn().KMeans(len(start), init=start / X.std(axis=0), max_iter=ITERATIONS, tol=0)
    ours = partial(our_lloyd, X, start, scale="standard")
    return ours, lambda: theirs.fit(scaler.fit_transform(X))


def cosine_lloyd(X, start):
    unit = sklearn("preprocessing").normalize
    theirs = partial(faiss_lloyd, unit(X), unit(start), spherical=True)
    return partial(our_lloyd, X, start, metric="cosine"), theirs


def cosine_predict(X, start):
    index = flat_index(sklearn("preprocessing").normalize(start), "IndexFlatIP")
    return partial(kf.KMeansModel(start, "cosine").predict, X), partial(index.search, X, 1)


def manhattan_predict(X, start):
    closest = partial(sklearn("metrics").pairwise_distances_argmin, metric="manhattan")
    return partial(kf.KMeansModel(start, "manhattan").predict, X), partial(closest, X, start)


def size_limits(X, start):
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    size = min(len(X), MATCHED_ROWS) // len(start)
    X = X[: size * len(start)]
    ours = partial(kf.KMeansModel(start).assign, X, size_min=size, size_max=size)
    return ours, lambda: linear_sum_assignment(cdist(X, start, "sqeuclidean").repeat(size, 1))


def one_column(X, start):
    """Both find the optimum."""
    import faiss

    column = X[:SLOW_ROWS, :1].copy()
    exact = faiss.Clustering1D(len(start))
    exact.min_points_per_centroid, exact.max_points_per_centroid = 1, len(column)
    return partial(kf.kmeans, column, len(start)), partial(exact.train_exact, column)


def seeding(X, start):
    functions = kf.sklearn.kmeans_plusplus, sklearn().kmeans_plusplus
    return [partial(function, X, len(start), random_state=0) for function in functions]


def predict(X, start):
    theirs = [e.fit(X) for e in their_estimators(len(start), init=start, max_iter=1)]
    faiss = [partial(flat_index(start).search, X, 1)] if isinstance(X, np.ndarray) else []
    return *(partial(model.predict, X) for model in (kf.KMeansModel(start), *theirs)), *faiss


def transform(X, start):
    models = kf.KMeansModel(start), fitted_to(start, sklearn().KMeans)
    return [partial(model.transform, X) for model in models]


def nearest(X, start):
    ours = partial(kf.KMeansModel(start).nearest_centers, X, 3)
    return ours, partial(flat_index(start).search, X, 3)


def assign(X, start):
    from scipy.cluster.vq import vq

    ours = partial(kf.KMeansModel(start).assign, X)
    return ours, partial(vq, X, start), partial(flat_index(start).search, X, 1)


def quantize(X, start):
    def through(label):
        return lambda: start.take(label(), axis=0)

    _, by_vq, by_faiss = assign(X, start)
    ours = partial(kf.KMeansModel(start).quantize, X)
    return ours, through(lambda: by_vq()[0]), through(lambda: by_faiss()[1][:, 0])


def estimator_fit(name, X, start):
    libraries = kf, sklearn()
    return [partial(getattr(lib, name)(len(start), random_state=0).fit, X) for lib in libraries]


def estimator_method(name, X, start):
    return [partial(getattr(fitted_to(start, lib.KMeans), name), X) for lib in (kf, sklearn())]


def partial_fit(X, start):
    batches = [X[first : first + BATCH] for first in range(0, X.shape[0], BATCH)]

    def stream(library):
        model = library.MiniBatchKMeans(len(start), random_state=0)
        for batch in batches:
            model.partial_fit(batch)

    return partial(stream, kf), partial(stream, sklearn())


def score(ours, theirs, X, start, most_rows=None, **options):
    X = X[:most_rows]
    functions = getattr(kf.scores, ours), getattr(sklearn("metrics"), theirs)
    labels = kf.KMeansModel(start).predict(X)
    return [partial(function, X, labels, **options) for function in functions]


def choose_k(X, start):
    X, ks, options = X[:SLOW_ROWS], range(2, 11), {"sample_size": 2000, "random_state": 0}

    def loop():
        for k in ks:
            labels = sklearn().KMeans(k, random_state=0).fit(X).labels_
            sklearn("metrics").silhouette_score(X, labels, **options)

    def ours():  # The best k may lie at the edge of the range.
        with warnings.catch_warnings(action="ignore", category=kf.KMeansWarning):
            kf.choose_k(X, ks, "silhouette", **options)

    return ours, loop


silhouette = partial(score, "silhouette", "silhouette_score")
SPARSE_JOBS = {
    "lloyd": lloyd,
    "defaults": defaults,
    "predict": predict,
    "transform": transform,
    "k-means++": seeding,
    "partial_fit": partial_fit,
}
DENSE_JOBS = {
    **SPARSE_JOBS,
    "weights": weighted,
    "standard scale": standard_scale,
    "cosine lloyd": cosine_lloyd,
    "cosine predict": cosine_predict,
    "manhattan predict": manhattan_predict,
    "size limits": size_limits,
    "one column": one_column,
    "nearest": nearest,
    "assign": assign,
    "quantize": quantize,
    "KMeans.fit": partial(estimator_fit, "KMeans"),
    "KMeans.predict": partial(estimator_method, "predict"),
    "KMeans.transform": partial(estimator_method, "transform"),
    "KMeans.score": partial(estimator_method, "score"),
    "MiniBatchKMeans.fit": partial(estimator_fit, "MiniBatchKMeans"),
    "silhouette": partial(silhouette, most_rows=PAIRED_ROWS),
    "sampled silhouette": partial(silhouette, sample_size=2000, random_state=0),
    "silhouette_samples": partial(
        score, "silhouette_samples", "silhouette_samples", most_rows=PAIRED_ROWS
    ),
    "calinski_harabasz": partial(score, "calinski_harabasz", "calinski_harabasz_score"),
    "davies_bouldin": partial(score, "davies_bouldin", "davies_bouldin_score"),
    "choose_k": choose_k,
}


class Features:
    params = (list(DENSE_SIZES), TYPES, list(DENSE_JOBS))
    param_names, unit = ("size", "type", "job"), LEAD

    def track_lead(self, size, dtype, job):
        n, d, k = DENSE_SIZES[size]
        X = blobs(n, d).astype(dtype)
        return lead(*DENSE_JOBS[job](X, distinct_rows(X, k)))


class Sparse:
    params = (list(SPARSE_SIZES), TYPES, list(SPARSE_JOBS))
    param_names, unit = ("size", "type", "job"), LEAD

    def track_lead(self, size, dtype, job):
        n, d, k = SPARSE_SIZES[size]
        X = documents(n, d).astype(dtype)
        return lead(*SPARSE_JOBS[job](X, X[:k].toarray()))


SUITES = (Features, Sparse)
