"""The main job on dense rows: its time, its memory, its inertia and the work that it does."""

import numpy as np

import kmeans_fast as kf
from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._rows.assigners import Bounded, choose_assigner

from .data import WORKLOADS, in_units, iterate, seed, workload


class Lloyd:
    params = (tuple(WORKLOADS),)
    param_names = ("workload",)

    def setup(self, name):
        self.X, self.k = workload(name)

    def time_seeding(self, name):
        seed(self.X, self.k)

    def time_fit(self, name):
        iterate(self.X, self.X[: self.k])

    def peakmem_fit(self, name):
        iterate(self.X, self.X[: self.k])

    @in_units("inertia")
    def track_inertia(self, name):
        return iterate(self.X, self.X[: self.k]).inertia


class Efforts:
    params = (("small", "narrow", "wide"), ("fast", "normal", "best"))
    param_names = ("workload", "effort")

    def setup(self, name, effort):
        self.X, self.k = workload(name)

    def fit(self, effort):
        return kf.kmeans(self.X, self.k, effort=effort, random_state=0)

    def time_fit(self, name, effort):
        self.fit(effort)

    def peakmem_fit(self, name, effort):
        self.fit(effort)

    @in_units("inertia")
    def track_inertia(self, name, effort):
        return self.fit(effort).inertia


class Predict:
    params = (tuple(WORKLOADS),)
    param_names = ("workload",)

    def setup(self, name):
        self.X, k = workload(name)
        self.model, self.query = kf.KMeansModel(self.X[:k]), self.X[-1]

    def time_one_query(self, name):
        self.model.predict(self.query)

    def time_all_rows(self, name):
        self.model.predict(self.X)

    def peakmem_all_rows(self, name):
        self.model.predict(self.X)


class Queries:
    """The nearest of many wide centers, for a batch of queries."""

    params = ((4096, 65_536), (1, 8, 512), (1, 100))
    param_names = ("centers", "queries", "neighbors")

    def setup(self, k, n_queries, count):
        rows = np.random.default_rng(0).standard_normal((k + n_queries, 384), np.float32)
        self.model, self.queries = kf.KMeansModel(rows[:k]), rows[k:]
        self.model.predict(rows[:64])  # This makes the model prepare its centers.

    def time_nearest_centers(self, k, n_queries, count):
        self.model.nearest_centers(self.queries, count)


class Distances:
    """The work of labelling over a run. Unlike times, these counts have no noise."""

    params = (tuple(WORKLOADS),)
    param_names = ("workload",)

    def setup(self, name):
        X, k = workload(name)
        steps = []
        iterate(X, X[:k], callback=steps.append)
        # A fit drops its assigner, so a new one is led through the same centers.
        assigner = choose_assigner(DensePoints(X, Coordinates(None, False), 1), k, None)
        assert isinstance(assigner, Bounded)
        labels, counts = np.empty(len(X), np.int32), np.zeros(3)
        for step in steps:
            assigner.assign(step.centers, labels if step.iteration else None, labels)
            filter = assigner.filter
            counts += filter.examined, filter.filtered, filter.rechecked
        self.examined, self.filtered, self.rechecked = counts / (len(X) * len(steps))

    @in_units("share of the rows")
    def track_unsettled_by_bounds(self, name):
        return self.examined

    @in_units("distances a row")
    def track_filtered(self, name):
        """A full scan has k."""
        return self.filtered

    @in_units("distances a row")
    def track_canonical(self, name):
        return self.rechecked
