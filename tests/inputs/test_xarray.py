"""An xarray DataArray works as the NumPy or Dask array inside it does."""

import numpy as np
import pytest
import xarray

import kmeans_fast as kf

X = np.random.default_rng(0).normal(size=(90, 3))
WEIGHTS = np.arange(90) % 3 * 1e20


@pytest.mark.parametrize("wrap", [xarray.DataArray, lambda a: xarray.DataArray(a).chunk(40)])
def test_rows_and_weights(wrap):
    right = kf.kmeans(X, 3, init=X[:3], sample_weight=WEIGHTS)
    for rows in X, wrap(X):
        fit = kf.kmeans(rows, 3, init=wrap(X[:3]), sample_weight=wrap(WEIGHTS))
        assert fit.inertia == pytest.approx(right.inertia)
    for method in right.predict, right.model.transform, right.model.quantize:
        assert np.array_equal(np.asarray(method(wrap(X))), method(X))
    estimator = kf.KMeans(3, init=X[:3], tol=0).fit(wrap(X), sample_weight=wrap(WEIGHTS))
    assert np.array_equal(np.asarray(estimator.predict(wrap(X))), right.labels)
    assert estimator.transform(wrap(X)).shape == (90, 3)
    assert kf.choose_k(wrap(X[:, 0] + np.arange(90) % 3 * 50), range(1, 7)).best_k in (2, 3)


def test_what_needs_rows_in_memory():
    rows, fit = xarray.DataArray(X), kf.kmeans(X, 3, random_state=0)
    assert fit.predict(rows[4]) == fit.labels[4]
    labels = xarray.DataArray(fit.labels)
    assert kf.scores.silhouette(rows, labels) == kf.scores.silhouette(X, fit.labels)
    assert kf.MiniBatchKMeans(3).partial_fit(rows).n_features_in_ == 3
    assert np.array_equal(fit.predict(kf.Chunks(lambda: [rows[:9], rows[9:]])), fit.labels)
