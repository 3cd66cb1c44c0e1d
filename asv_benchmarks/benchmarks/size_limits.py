"""Ten iterations under size limits, and the exact solver for one column."""

import numpy as np

import kmeans_fast as kf


class SizeLimits:
    params = ([(20_000, 50, 10), (20_000, 2, 100), (300_000, 16, 100)], [0.0, 0.1])
    param_names = ("n, d, k", "slack")

    def setup(self, shape, slack):
        n, d, self.k = shape
        self.X = np.random.default_rng(0).normal(size=(n, d))
        even = n // self.k
        self.limits = {"size_min": int(even * (1 - slack)), "size_max": int(even * (1 + slack))}

    def time_iterations(self, shape, slack):
        kf.kmeans(self.X, self.k, init=self.X[: self.k], max_iter=10, stop=[], **self.limits)


class OneColumn:
    params = ([1000, 1_000_000], [5, 100])
    param_names = ("n", "k")

    def setup(self, n, k):
        self.values = np.random.default_rng(0).normal(size=n)

    def time_optimum(self, n, k):
        kf.kmeans(self.values, k)
