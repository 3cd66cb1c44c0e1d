"""Rows that are not one dense array."""

import numpy as np

import kmeans_fast as kf

from .data import documents, iterate, noise, seed


class Sparse:
    params = ((20, 200), ("euclidean", "cosine"))
    param_names = ("k", "metric")

    def setup(self, k, metric):
        self.X = documents(20_000, 30_000)
        fit = kf.kmeans(self.X, k, metric=metric, init="random", max_iter=2, random_state=0)
        self.model = fit.model

    def time_seeding(self, k, metric):
        seed(self.X, k, metric=metric)

    def time_fit(self, k, metric):
        iterate(self.X, self.model.centers, metric=metric)

    def time_predict(self, k, metric):
        self.model.predict(self.X)


class HashedColumns:
    def setup(self):
        self.X = documents(50_000, 1 << 20)

    def peakmem_fit(self):
        kf.kmeans(self.X, 100, init="random", max_iter=3, random_state=0)


class Streams:
    """Rows that come a block at a time, beside the full scan of one array."""

    params = (("array", "chunks", "dask"),)
    param_names = ("source",)

    def setup(self, source):
        import dask.array as da

        rows = noise(1_000_000, 32)
        self.start = rows[:100]
        self.X = {
            "array": rows,
            "chunks": kf.Chunks(lambda: np.split(rows, 10)),
            "dask": da.from_array(rows, (100_000, 32), name=False),
        }[source]

    def time_fit(self, source):
        iterate(self.X, self.start, max_memory=0)
