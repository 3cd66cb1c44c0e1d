"""The main jobs on odd shapes and odd kinds of data, against scikit-learn and faiss."""

from functools import partial

import kmeans_fast as kf

from .sweep import COMMON_SHAPES, ITERATIONS, LEAD, blobs, distinct_rows, lead, of_kind, our_lloyd

JOBS = ("lloyd", "predict", "defaults", "estimator", "transform", "nearest")
# name: (rows, columns, k)
SHAPES = {
    "tiny": (100, 5, 4),
    "small": (3_000, 12, 15),
    "one column": (500_000, 1, 20),
    "plane, many centers": (300_000, 2, 3_000),
    "k=2": (1_000_000, 10, 2),
    "k=3, a million rows": (1_000_000, 4, 3),
    "d=40": (150_000, 40, 400),
    "d=200": (60_000, 200, 40),
    "d=5000": (4_000, 5_000, 20),
    "k near n": (3_000, 16, 2_700),
}
KINDS = ("mostly duplicates", "uniform noise", "heavy tails", "one huge column", "far offsets")


def flat_index(centers, kind="IndexFlatL2"):
    import faiss

    index = getattr(faiss, kind)(centers.shape[1])
    index.add(centers)
    return index


def faiss_lloyd(X, start, weights=None, spherical=False):
    """On every row, and ending with their labels, as ours does."""
    import faiss

    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": 10**6}
    codebook = faiss.Kmeans(
        X.shape[1], len(start), niter=ITERATIONS, spherical=spherical, **every_row
    )
    codebook.train(X, weights, start.astype("float32"))
    codebook.assign(X)


def timed_calls(job, X, k):
    """Our call, and then the peers'."""
    from sklearn.cluster import KMeans

    start = distinct_rows(X, k)
    model, index = kf.KMeansModel(start), flat_index(start)
    theirs = KMeans(k, init=start, max_iter=ITERATIONS, tol=0)
    if job == "lloyd":
        return partial(our_lloyd, X, start), partial(theirs.fit, X), partial(faiss_lloyd, X, start)
    if job in ("defaults", "estimator"):
        ours = (
            kf.KMeans(k, random_state=0).fit
            if job == "estimator"
            else partial(kf.kmeans, k=k, random_state=0)
        )
        return partial(ours, X), partial(KMeans(k, random_state=0).fit, X)
    theirs.set_params(max_iter=1).fit(start)
    if job == "transform":
        X = X[: 20_000_000 // k]
        return partial(model.transform, X), partial(theirs.transform, X)
    if job == "nearest":
        count = min(k, 5)
        return partial(model.nearest_centers, X, count), partial(index.search, X, count)
    return partial(model.predict, X), partial(theirs.predict, X), partial(index.search, X, 1)


class Shapes:
    params, param_names, unit, timeout = (JOBS, list(SHAPES)), ("job", "shape"), LEAD, 300

    def track_lead(self, job, shape):
        n, d, k = SHAPES[shape]
        if job in ("defaults", "estimator"):  # The peer would take minutes.
            n = max(min(n, 30_000_000 // k), k)
        return lead(*timed_calls(job, blobs(n, d), k))


class Kinds:
    params = (JOBS[:2], KINDS, list(COMMON_SHAPES))
    param_names, unit = ("job", "kind", "shape"), LEAD

    def track_lead(self, job, kind, shape):
        n, d, k = COMMON_SHAPES[shape]
        return lead(*timed_calls(job, of_kind(kind, n, d), k))


class OneQuery:
    params, unit = (), LEAD

    def track_lead(self):
        centers = blobs(100_000, 64)
        query, model = centers[:1] + 1, kf.KMeansModel(centers)
        model.predict(query)  # It lays the centers out, as adding them to an index does.
        return lead(partial(model.predict, query), partial(flat_index(centers).search, query, 1))


SUITES = (Shapes, Kinds, OneQuery)
