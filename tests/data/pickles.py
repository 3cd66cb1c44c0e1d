"""Small objects whose pickles are stored in the suite, and what each must give once it is opened.

`python tests/data/pickles.py FOLDER` stores them with the kmeans_fast that Python finds. Run it
once for each new version of the pickles, and never for an old one. The folder `pickles-0` was
written by the first release, commit 8b48db0.
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np

import kmeans_fast as kf

X = 9 * np.eye(3, 4)[np.arange(60) % 3] + np.arange(240).reshape(60, 4) ** 2 % 17 / 16
WEIGHTS = 1 + np.arange(60) % 4
SCALE = [1, 2, 1, 4]


def sparse_rows():
    from scipy.sparse import csr_matrix

    # The columns are spread out, so that a cluster's set of them takes more than one word.
    return csr_matrix(np.kron(np.where(X > 0.6, X, 0), np.eye(1, 20)))


def stream(X, weights=None, **options):
    estimator = kf.MiniBatchKMeans(random_state=np.random.default_rng(0), **options)
    for part in slice(0, 21), slice(21, 42):
        estimator.partial_fit(X[part], sample_weight=None if weights is None else weights[part])
    return estimator


def build():
    from scipy.spatial.distance import cdist

    model = kf.KMeansModel(X[:3].astype("f4"), "cosine", scale=SCALE, columns=list("abcé"))
    chebyshev = kf.Metric(partial(cdist, metric="chebyshev"))
    fit = kf.kmeans(X, 3, sample_weight=WEIGHTS, init=X[:3])
    repeated = kf.kmeans(X, 5, init="random", n_init=7, random_state=0)
    repeated.members(0), repeated.sizes  # These fill its caches.
    far = np.vstack([X[:3], X[:1] + 99])  # No row ever reaches the last of these centers.
    return {
        "model": model,
        "model-function": kf.KMeansModel(X[:3], chebyshev),
        "clustering": model.assign(X),
        "fit": fit,
        "fit-repeated": repeated,
        "table": fit.summary(),
        "choice": kf.choose_k(X, range(2, 5), random_state=0),
        "chunks": kf.Chunks(partial(iter, [X[:9], X[9:20]])),
        "estimator": kf.KMeans(3, init=model, stop=kf.stop.Shift(1e-6)).fit(X),
        "estimator-unfitted": kf.KMeans(3, init=X[:3], metric=kf.Metric("manhattan")),
        "stream-fitted": kf.MiniBatchKMeans(3, random_state=np.random.default_rng(0)).fit(X),
        "stream-dense": stream(X.astype("f4"), n_clusters=4, init=far, reassignment_ratio=0),
        "stream-weighted": stream(X, WEIGHTS * 1e100, n_clusters=3, scale=SCALE),
        "stream-sparse": stream(sparse_rows(), n_clusters=3, metric="cosine"),
    }


def observe(name, thing):
    """Return plain values that show the whole object. A stream also takes one more step."""
    if name.startswith("model"):
        return [thing.centers, thing.scale, repr(thing), thing.transform(X[:4])]
    if name == "clustering":
        return [thing.labels, thing.distances, thing.inertia, thing.sizes, thing.members(1)]
    if name.startswith("fit"):
        run = [thing.history, thing.stop_reason, thing.agreement, thing._n_distinct]
        parts = observe("clustering", thing), observe("table", thing.summary())
        return [*run, *parts, observe("model", thing.model)]
    if name == "table":
        return [list(thing), list(thing.values()), thing.caption, list(thing.formats.items())]
    if name == "choice":
        parts = observe("table", thing.table), observe("model", thing.models[4])
        return [thing.index, thing.at_edge, observe("fit", thing.fit), *parts]
    if name == "chunks":
        return list(thing.open())
    if name == "estimator-unfitted":
        return observe("estimator", thing.fit(X))
    seen = [thing.cluster_centers_, thing.labels_, thing.inertia_, repr(thing.model_)]
    if name.startswith("stream"):
        rows = sparse_rows() if name == "stream-sparse" else X.astype(thing.cluster_centers_.dtype)
        weights = WEIGHTS[42:] * 1e100 if name == "stream-weighted" else None
        seen += [thing.partial_fit(rows[42:], sample_weight=weights).cluster_centers_]
    return seen


def flattened(value):
    """Return the numbers and strings in nested lists, tuples and arrays."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flattened(item)]
    return [value]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    lines = []
    for name, thing in build().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing, 4))
        lines.append(f'"{name}": {json.dumps(flattened(observe(name, thing)))}')
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
