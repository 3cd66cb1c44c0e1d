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


def test_one_lazy_row_is_one_query():
    model, row = kf.KMeansModel(X[:3]), xarray.DataArray(X).chunk(40)[2]
    for query in row, row.data:
        assert type(model.predict(query)) is int
        assert model.predict(query) == 2
        assert np.array_equal(model.quantize(query), X[2])


def test_a_dataset_is_told_how_to_convert():
    dataset = xarray.Dataset({"a": ("i", X[:, 0]), "b": ("i", X[:, 1])})
    for call in kf.KMeans(2).fit, kf.KMeansModel(X[:2, :2]).predict, lambda X: kf.kmeans(X, 2):
        for given in dataset, dataset.chunk(40):
            with pytest.raises(TypeError, match="to_dataarray"):
                call(given)
    assert kf.kmeans(dataset.to_dataarray().transpose(..., "variable"), 2).model.d == 2
