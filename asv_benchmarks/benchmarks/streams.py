"""Rows that come a block at a time, beside the full scan of one array."""

import dask.array as da
import numpy as np

import kmeans_fast as kf


class Streams:
    params = ["array", "chunks", "dask"]  # noqa: RUF012
    param_names = ("source",)

    def setup(self, source):
        rows = np.random.default_rng(0).standard_normal((1_000_000, 32), np.float32)
        self.start = rows[:100]
        self.X = {
            "array": rows,
            "chunks": kf.Chunks(lambda: np.split(rows, 10)),
            "dask": da.from_array(rows, (100_000, 32), name=False),
        }[source]

    def time_ten_iterations(self, source):
        kf.kmeans(self.X, 100, init=self.start, max_iter=10, max_memory=0)
