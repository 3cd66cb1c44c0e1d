"""Sparse rows: documents whose words follow Zipf's law."""

import numpy as np
from scipy.sparse import csr_array

import kmeans_fast as kf


def documents(n, d, length=60, topics=50):
    random = np.random.default_rng(0)
    words = (d ** random.random((n, length))).astype(np.int32)
    words[:, ::3] += random.integers(topics, size=(n, 1), dtype=np.int32) * 101
    rows = np.arange(n, dtype=np.int32).repeat(length)
    return csr_array((np.full(words.size, 0.1, np.float32), (rows, words.ravel() % d)), (n, d))


class Sparse:
    params = ([20, 200], ["euclidean", "cosine"])
    param_names = ("k", "metric")

    def setup(self, k, metric):
        self.X = documents(20_000, 30_000)
        self.model = kf.kmeans(
            self.X, k, metric=metric, init="random", max_iter=2, random_state=0
        ).model

    def time_iterations(self, k, metric):
        kf.kmeans(self.X, k, init=self.model, max_iter=10, stop=kf.stop.Unchanged())

    def time_seeding(self, k, metric):
        kf.kmeans(self.X, k, metric=metric, init="k-means++", max_iter=0, random_state=0)

    def time_predict(self, k, metric):
        self.model.predict(self.X)


class HashedColumns:
    def setup(self):
        self.X = documents(50_000, 1 << 20)

    def peakmem_fit(self):
        kf.kmeans(self.X, 100, init="random", max_iter=3, random_state=0)
