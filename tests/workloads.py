"""Small calls that between them reach every kernel. Each returns a number to compare."""

from functools import partial

import numpy as np
from samples import noise
from scipy.sparse import csr_array

import kmeans_fast as kf

NARROW, WIDE = noise(400, 3), noise(300, 260, np.float32)
SPARSE = csr_array(WIDE * (WIDE > 1.5))
MODEL = kf.KMeansModel(noise(300, 3, seed=1))


def fit(X, k=8, **options):
    options = {"init": "k-means++", "max_iter": 3, "random_state": 0, **options}
    return kf.kmeans(X, k, **options).inertia


def score(n_clusters):
    return kf.scores.silhouette(NARROW, np.arange(len(NARROW)) % n_clusters)


WORKLOADS = {
    "narrow": partial(fit, NARROW, 20),
    "wide": partial(fit, WIDE, 40),
    "search": partial(fit, NARROW, init="auto"),
    "one column": partial(fit, NARROW[:, 0], init="auto"),
    "cosine": partial(fit, WIDE, metric="cosine", scale="standard"),
    "manhattan": partial(fit, NARROW, metric="manhattan", sample_weight=NARROW[:, 0] ** 2),
    "limits": partial(fit, NARROW, size_max=50),
    "own metric": partial(fit, NARROW, metric=kf.Metric("manhattan"), size_max=50),
    "sparse": partial(fit, SPARSE, 20),
    "sparse cosine": partial(fit, SPARSE, metric="cosine", init="auto"),
    "chunks": partial(fit, kf.Chunks(lambda: iter([NARROW[:200], NARROW[200:]]))),
    "sparse chunks": partial(fit, kf.Chunks(lambda: iter([SPARSE[:150], SPARSE[150:]]))),
    "silhouette": partial(score, 3),
    "nearest": lambda: MODEL.nearest_centers(NARROW, 2)[1].sum(),
    "many centers": lambda: MODEL.predict(np.tile(NARROW, (50, 1))).sum(),
}
