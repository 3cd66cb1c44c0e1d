"""The other metrics and solvers, the estimators, choosing k, and drawing."""

import numpy as np

import kmeans_fast as kf

from .data import ITERATIONS, blobs, iterate, noise, seed


class Metrics:
    params = (("cosine", "manhattan"), (16, 128))
    param_names = ("metric", "d")

    def setup(self, metric, d):
        self.X = blobs(50_000, d)

    def time_seeding(self, metric, d):
        seed(self.X, 64, metric=metric)

    def time_fit(self, metric, d):
        iterate(self.X, self.X[:64], metric=metric)


class SizeLimits:
    params = (((20_000, 50, 10), (20_000, 2, 100), (300_000, 16, 100)), (0.0, 0.1))
    param_names = ("n, d, k", "slack")

    def setup(self, shape, slack):
        n, d, self.k = shape
        self.X, even = noise(n, d, np.float64), n // self.k
        self.limits = {"size_min": int(even * (1 - slack)), "size_max": int(even * (1 + slack))}

    def time_fit(self, shape, slack):
        iterate(self.X, self.X[: self.k], **self.limits)


class OneColumn:
    params = ((1000, 1_000_000), (5, 100))
    param_names = ("n", "k")

    def setup(self, n, k):
        self.X = noise(n, 1, np.float64)

    def time_optimum(self, n, k):
        kf.kmeans(self.X, k)


class Estimators:
    params = ((16, 256),)
    param_names = ("d",)

    def setup(self, d):
        self.X = noise(32_768, d)
        self.fitted = kf.KMeans(64, max_iter=2, random_state=0).fit(self.X)

    def time_fit(self, d):
        kf.KMeans(64, max_iter=ITERATIONS, random_state=0).fit(self.X)

    def time_transform(self, d):
        self.fitted.transform(self.X)

    def time_partial_fit(self, d):
        model = kf.MiniBatchKMeans(64, random_state=0)
        for batch in np.split(self.X, 32):
            model.partial_fit(batch)


class Silhouette:
    params = (("euclidean", "cosine", "manhattan"), (2, 20, 128))
    param_names = ("metric", "d")

    def setup(self, metric, d):
        self.X = blobs(20_000, d, np.float64, groups=10)
        self.labels = seed(self.X, 10).labels

    def time_exact(self, metric, d):
        kf.scores.silhouette(self.X, self.labels, metric=metric)


class ChooseK:
    params = (("elbow", "silhouette", "gap"), (2000, 200_000))
    param_names = ("index", "n")

    def setup(self, index, n):
        self.X = blobs(n, 20, np.float64, groups=10)

    def time_sweep(self, index, n):
        kf.choose_k(self.X, range(2, 31), index, random_state=0)


class Scatter:
    params = ((2, 20),)
    param_names = ("d",)

    def setup(self, d):
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        self.X = noise(1_000_000, d)
        self.fit = iterate(self.X, self.X[:10])
        self.scatter, self.canvas = kf.plot.scatter, FigureCanvasAgg(Figure())

    def time_million_rows(self, d):
        self.canvas.figure.clear()
        self.scatter(self.fit, self.X, ax=self.canvas.figure.add_subplot())
        self.canvas.draw()
