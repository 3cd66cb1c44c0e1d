"""The same jobs in scikit-learn and faiss. Each fit ends with a label for every row."""

import numpy as np

import kmeans_fast as kf

from .data import ITERATIONS, WORKLOADS, in_units, iterate, workload


class Ours:
    def lloyd(self, X, start):
        return iterate(X, start).centers

    def default(self, X, k):
        return kf.kmeans(X, k, random_state=0).centers

    def predictor(self, centers):
        return kf.KMeansModel(centers).predict


class ScikitLearn:
    def __init__(self):
        from sklearn.cluster import KMeans

        self.KMeans = KMeans

    def lloyd(self, X, start):
        model = self.KMeans(len(start), init=start, max_iter=ITERATIONS, tol=0)
        return model.fit(X).cluster_centers_

    def default(self, X, k):
        return self.KMeans(k, random_state=0).fit(X).cluster_centers_

    def predictor(self, centers):
        return self.KMeans(len(centers), init=centers, max_iter=1).fit(centers).predict


class Faiss:
    """If its OpenBLAS does not know your processor, set OPENBLAS_CORETYPE, as to SkylakeX."""

    def __init__(self):
        import faiss

        self.faiss = faiss

    def train(self, X, k, start=None, **options):
        model = self.faiss.Kmeans(X.shape[1], k, min_points_per_centroid=1, **options)
        model.train(X, init_centroids=start)
        model.assign(X)
        return model.centroids

    def lloyd(self, X, start):
        return self.train(X, len(start), start, niter=ITERATIONS, max_points_per_centroid=len(X))

    def default(self, X, k):
        return self.train(X, k)

    def predictor(self, centers):
        index = self.faiss.IndexFlatL2(centers.shape[1])
        index.add(centers)
        return lambda X: index.search(X, 1)


LIBRARIES = {"kmeans-fast": Ours, "scikit-learn": ScikitLearn, "faiss": Faiss}


class Peers:
    params = (tuple(WORKLOADS), tuple(LIBRARIES))
    param_names = ("workload", "library")

    def setup(self, name, library):
        X, self.k = workload(name)
        self.X = X.astype(np.float32) if library == "faiss" else X  # It has no other type.
        self.library = LIBRARIES[library]()
        self.predict = self.library.predictor(self.X[: self.k])

    def time_lloyd(self, name, library):
        self.library.lloyd(self.X, self.X[: self.k])

    def time_predict(self, name, library):
        self.predict(self.X)

    def time_default(self, name, library):
        self.library.default(self.X, self.k)

    @in_units("inertia")
    def track_default_inertia(self, name, library):
        return kf.KMeansModel(self.library.default(self.X, self.k)).assign(self.X).inertia
