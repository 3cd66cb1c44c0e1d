"""Every public job on odd shapes and every form of input, as a ratio to its fastest peer or twin.

`python asv_benchmarks/benchmarks/sweep.py [words]` prints the same, worst first.
"""

import sys
from functools import cache, partial
from time import perf_counter, sleep

import numpy as np

import kmeans_fast as kf

ITERATIONS = 10
# name: (rows, columns, k)
SHAPES = {
    "tiny": (100, 5, 4),
    "small": (3_000, 12, 15),
    "one column": (500_000, 1, 20),
    "plane, many centres": (300_000, 2, 3_000),
    "k=2": (1_000_000, 10, 2),
    "k=3, a million rows": (1_000_000, 4, 3),
    "d=40": (150_000, 40, 400),
    "d=200": (60_000, 200, 40),
    "d=5000": (4_000, 5_000, 20),
    "k near n": (3_000, 16, 2_700),
}
KINDS = ("mostly duplicates", "uniform noise", "heavy tails", "one huge column", "far offsets")
FORMS = ("float16", "uint8", "int64", "Fortran", "strided", "pandas", "Polars", "weights", "chunks")
TWIN_SHAPES = {"narrow": (400_000, 6, 30), "middle": (120_000, 48, 60), "wide": (30_000, 300, 100)}


@cache
def blobs(n, d):
    """Overlapping groups of unequal size and spread, in a subspace."""
    random = np.random.default_rng(n + d)
    rank, groups = min(d, 24), random.choice(50, n, p=random.dirichlet(np.ones(50)))
    points = 3 * random.normal(size=(50, rank))[groups]
    points += random.normal(size=(n, rank)) * random.uniform(0.5, 3, (50, 1))[groups]
    points = points.astype(np.float32) @ random.normal(size=(rank, d)).astype(np.float32)
    return points + random.standard_normal((n, d), np.float32)


def of_kind(kind, n, d):
    random, X = np.random.default_rng(1), blobs(n, d)
    if kind == "mostly duplicates":
        return X[random.zipf(1.5, n) % n]
    if kind == "uniform noise":
        return random.random((n, d), np.float32)
    if kind == "heavy tails":
        return random.standard_t(1.5, (n, d)).astype(np.float32)
    if kind == "one huge column":
        return X * np.where(np.arange(d), 1, 1e4).astype(np.float32)
    return X + random.choice(np.float32([-1e5, 1e5]), (n, 1))


def seconds(call, budget=0.1):
    sleep(0.1)  # Another library's threads may still be spinning.
    times = []
    while sum(times) < budget or (len(times) < 2 and sum(times) < 1):
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return min(times)


def distinct_rows(X, k):
    sample = X[:: max(1, len(X) // (100 * k))]
    return np.random.default_rng(0).permutation(np.unique(sample, axis=0))[:k]


def our_lloyd(X, start, **options):
    return kf.kmeans(
        X, len(start), init=start, max_iter=ITERATIONS, stop=kf.stop.Unchanged(), **options
    )


def contestants(job, X, k):
    """Our call, and then the peers'."""
    import faiss
    from sklearn.cluster import KMeans

    start = distinct_rows(X, k)
    model, index = kf.KMeansModel(start), faiss.IndexFlatL2(X.shape[1])
    index.add(start)
    theirs = KMeans(k, init=start, max_iter=ITERATIONS, tol=0)
    if job == "lloyd":
        codebook = faiss.Kmeans(
            X.shape[1],
            k,
            niter=ITERATIONS,
            min_points_per_centroid=1,
            max_points_per_centroid=10**6,
        )

        def with_faiss():
            codebook.train(X, init_centroids=start)
            codebook.assign(X)

        return partial(our_lloyd, X, start), partial(theirs.fit, X), with_faiss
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


def lead(ours, *peers):
    return min(map(seconds, peers)) / seconds(ours)


def shape_lead(job, shape):
    n, d, k = SHAPES[shape]
    if job in ("defaults", "estimator"):  # The peer would take minutes.
        n = max(min(n, 30_000_000 // k), k)
    return lead(*contestants(job, blobs(n, d), k))


def kind_lead(job, kind, shape):
    n, d, k = TWIN_SHAPES[shape]
    return lead(*contestants(job, of_kind(kind, n, d), k))


def one_query_lead():
    import faiss

    centers = blobs(100_000, 64)
    index = faiss.IndexFlatL2(64)
    index.add(centers)
    query = centers[:1] + 1
    return lead(partial(kf.KMeansModel(centers).predict, query), partial(index.search, query, 1))


def in_form(form, X):
    """The same values, the type of their clean twin, and the options that they need."""
    if form in ("pandas", "Polars"):
        frame = __import__(form.lower()).DataFrame(
            {f"c{j}": X[:, j].copy() for j in range(X.shape[1])}
        )
        return frame, np.float32, {}
    if form == "weights":
        return X, np.float32, {"sample_weight": np.ones(len(X))}
    if form == "chunks":
        return kf.Chunks(lambda: iter(np.array_split(X, 4))), np.float32, {}
    if form in ("Fortran", "strided"):
        return np.asfortranarray(X) if form == "Fortran" else X.repeat(2, 1)[:, ::2], np.float32, {}
    return X.astype(form), np.float64 if form == "int64" else np.float32, {}


def form_cost(job, form, shape):
    n, d, k = TWIN_SHAPES[shape]
    X = np.rint(128 + 40 * blobs(n, d) / blobs(n, d).std()).clip(0, 255)
    start = distinct_rows(X, k)
    given, dtype, options = in_form(form, X)
    call = partial(our_lloyd, start=start) if job == "lloyd" else kf.KMeansModel(start).assign
    return seconds(partial(call, given, **options)) / seconds(partial(call, X.astype(dtype)))


JOBS = ("lloyd", "predict", "defaults", "estimator", "transform", "nearest")


class Shapes:
    params, param_names, unit, timeout = (JOBS, list(SHAPES)), ("job", "shape"), "times faster", 300

    def track_lead(self, job, shape):
        return shape_lead(job, shape)


class Kinds:
    params = (JOBS[:2], KINDS, list(TWIN_SHAPES))
    param_names, unit = ("job", "kind", "shape"), "times faster"

    def track_lead(self, job, kind, shape):
        return kind_lead(job, kind, shape)


class OneQuery:
    params, unit = (), "times faster"

    def track_lead(self):
        return one_query_lead()


class Forms:
    params = (("lloyd", "assign"), FORMS, list(TWIN_SHAPES))
    param_names, unit = ("job", "form", "shape"), "times the clean twin's time"

    def track_cost(self, job, form, shape):
        return form_cost(job, form, shape)


def main(words):
    from itertools import product

    for suite in (Shapes, Kinds, OneQuery, Forms):
        is_cost = suite is Forms
        measure = suite().track_cost if is_cost else suite().track_lead
        cases = {", ".join((suite.__name__, *case)): case for case in product(*suite.params)}
        ratios = {
            name: measure(*case) for name, case in cases.items() if all(w in name for w in words)
        }
        for name in sorted(ratios, key=ratios.get, reverse=is_cost):
            print(f"{ratios[name]:8.2f} {suite.unit}: {name}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
