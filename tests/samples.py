"""Data and comparisons that several test files share."""

import numpy as np


def blobs(n, d, k, seed=0):
    """Rows of unit spread about centers at least 20 apart, and each row's blob.

    The first k rows are one from each blob, so they make a start that finds them all.
    """
    random = np.random.default_rng(seed)
    centers = 20 * random.normal(size=(k, d))
    centers[:, 0] = 30 * random.permutation(k)
    truth = np.arange(n) % k
    return centers[truth] + random.normal(size=(n, d)), truth


def noise(n, d, dtype=np.float64, seed=0):
    """Rows on which the iterations go on for long."""
    return np.random.default_rng(seed).normal(size=(n, d)).astype(dtype)


def same_partition(labels, others):
    pairs = np.unique(np.column_stack([labels, others]), axis=0)
    return len(pairs) == len(np.unique(labels)) == len(np.unique(others))


def closest(X, centers):
    """By brute force in float64."""
    differences = np.asarray(X, np.float64)[:, None] - np.asarray(centers, np.float64)
    return (differences**2).sum(axis=2).argmin(axis=1)


def bits(fit):
    """Everything that a fit has computed."""
    arrays = (fit.centers, fit.labels, fit.distances)
    return [array.tobytes() for array in arrays], fit.inertia, fit.history, fit.stop_reason
