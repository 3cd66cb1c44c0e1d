"""Seeded synthetic inputs, and the workloads that several suites share."""

from functools import partial

import numpy as np

import kmeans_fast as kf

ITERATIONS = 10
PIECE = 4096  # rows made at a time, so that making them does not set the peak of memory


def noise(n, d, dtype=np.float32):
    """No clusters, so bounds prune little."""
    return np.random.default_rng(0).standard_normal((n, d), dtype)


def blobs(n, d, dtype=np.float32, groups=50):
    """Round groups of unlike sizes, about as far apart in any number of columns."""
    random = np.random.default_rng(1)
    means = random.normal(scale=max(1, 16 / d**0.5), size=(groups, d)).astype(dtype)
    shares = random.dirichlet(np.full(groups, 2))
    X = noise(n, d, dtype)
    for piece in np.array_split(X, 1 + n // PIECE):
        piece += means[random.choice(groups, len(piece), p=shares)]
    return X


def documents(n, d, length=60, topics=50):
    """Sparse rows, whose words follow Zipf's law."""
    from scipy.sparse import csr_array

    random = np.random.default_rng(0)
    words = (d ** random.random((n, length))).astype(np.int32)
    words[:, ::3] += random.integers(topics, size=(n, 1), dtype=np.int32) * 101
    rows = np.arange(n, dtype=np.int32).repeat(length)
    return csr_array((np.full(words.size, 0.1, np.float32), (rows, words.ravel() % d)), (n, d))


# How to make X, and k.
WORKLOADS = {
    "small": (partial(blobs, 1000, 4, np.float64), 8),
    "narrow": (partial(blobs, 1_000_000, 3), 64),
    "float64": (partial(blobs, 500_000, 20, np.float64), 10),
    "noise": (partial(noise, 200_000, 16), 256),
    "wide": (partial(blobs, 50_000, 384), 256),
}


def workload(name):
    make, k = WORKLOADS[name]
    return make(), k


def iterate(X, start, **options):
    """A fixed number of Lloyd iterations from these centers, unless they settle sooner."""
    return kf.kmeans(
        X, len(start), init=start, max_iter=ITERATIONS, stop=kf.stop.Unchanged(), **options
    )


def seed(X, k, **options):
    """k-means++, and one labelling."""
    return kf.kmeans(X, k, init="k-means++", max_iter=0, random_state=0, **options)


def in_units(unit):
    """Marks what a `track_` benchmark counts."""

    def mark(method):
        method.unit = unit
        return method

    return mark
