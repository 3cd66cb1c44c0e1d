"""Drawing a large clustering."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import kmeans_fast as kf


class Scatter:
    params = [2, 20]  # noqa: RUF012
    param_names = ("columns",)

    def setup(self, d):
        self.X = np.random.default_rng(0).standard_normal((1_000_000, d), np.float32)
        self.fit = kf.kmeans(self.X, 10, init=self.X[:10], max_iter=2)

    def time_million_rows(self, d):
        canvas = FigureCanvasAgg(Figure())
        kf.plot.scatter(self.fit, self.X, ax=canvas.figure.add_subplot())
        canvas.draw()
