"""A quick check of an installed copy, with NumPy alone.

Arguments name libraries to load and run, in that order: kmeans_fast, sklearn, faiss. Each brings
its own OpenMP, and they must get on.
"""

import sys

import numpy as np

sys.path.append("")  # An installed copy comes first, and else the one built in this folder.
ROWS = np.random.default_rng(0).normal(size=(20_000, 128)).astype(np.float32)


def kmeans_fast():
    import kmeans_fast as kf

    for X in ROWS[:, :3], ROWS:
        one, two = (kf.kmeans(X, 40, random_state=0, max_iter=3, n_threads=n) for n in (1, 2))
        assert np.array_equal(one.centers, two.centers)
        distances = np.linalg.norm(X[:500, None] - one.centers.astype(float), axis=2)
        assert np.array_equal(one.labels[:500], distances.argmin(axis=1))


def sklearn():
    from sklearn.cluster import KMeans

    assert len(set(KMeans(10, max_iter=2).fit_predict(ROWS))) == 10


def faiss():
    from faiss import Kmeans

    assert Kmeans(128, 10, niter=2).train(ROWS) > 0


if __name__ == "__main__":
    names = sys.argv[1:] or ["kmeans_fast"]
    for name in names * 2:
        globals()[name]()
    print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}: ran {', '.join(names)}")
