"""The scikit-learn estimators."""

import numpy as np

import kmeans_fast as kf


class Estimators:
    params = ((16, 256),)
    param_names = ("d",)

    def setup(self, d):
        self.X = np.random.default_rng(0).standard_normal((32_768, d), np.float32)
        self.fitted = kf.KMeans(64, max_iter=2, random_state=0).fit(self.X)

    def time_fit(self, d):
        kf.KMeans(64, max_iter=20, random_state=0).fit(self.X)

    def time_transform(self, d):
        self.fitted.transform(self.X)

    def time_partial_fit(self, d):
        model = kf.MiniBatchKMeans(64, random_state=0)
        for batch in np.split(self.X, 32):
            model.partial_fit(batch)
