"""Ten iterations from one start, and k-means++, under each metric."""

import numpy as np

import kmeans_fast as kf


class Metrics:
    params = (("cosine", "manhattan"), (16, 128))
    param_names = ("metric", "d")

    def setup(self, metric, d):
        random = np.random.default_rng(0)
        groups = random.normal(size=(30, d))[random.integers(30, size=50_000)]
        self.X = (groups + random.laplace(size=groups.shape)).astype(np.float32)

    def time_iterations(self, metric, d):
        kf.kmeans(self.X, 64, metric=metric, init=self.X[:64], max_iter=10, stop=[])

    def time_seeding(self, metric, d):
        kf.kmeans(self.X, 64, metric=metric, init="k-means++", max_iter=0, random_state=0)
