"""The silhouette, and a sweep over k."""

import numpy as np

import kmeans_fast as kf


def blobs(n, d):
    random = np.random.default_rng(0)
    labels = random.integers(10, size=n)
    return random.uniform(-10, 10, (10, d))[labels] + random.normal(size=(n, d)), labels


class Silhouette:
    params = (("euclidean", "cosine", "manhattan"), (2, 20, 128))
    param_names = ("metric", "d")

    def setup(self, metric, d):
        self.X, self.labels = blobs(20_000, d)

    def time_exact(self, metric, d):
        kf.scores.silhouette(self.X, self.labels, metric=metric)


class ChooseK:
    params = (("elbow", "silhouette", "gap"), (2000, 200_000))
    param_names = ("index", "n")

    def setup(self, index, n):
        self.X = blobs(n, 20)[0]

    def time_sweep(self, index, n):
        kf.choose_k(self.X, range(2, 31), index, random_state=0)
