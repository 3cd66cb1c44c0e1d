"""The estimators on `kf.Chunks` and on Dask."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from streams import make_rows

import kmeans_fast as kf

X = make_rows(600, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))
WEIGHTS = np.linspace(0.1, 3, len(X))


def chunks(rows):
    return kf.Chunks(lambda: iter([rows[:100], rows[100:]]))


def dask_array(rows):
    return da.from_array(rows, (250, -1))


def unknown_length(rows):
    return (lazy := dask_array(rows))[lazy[:, 0] < np.inf]


def dask_frame(rows):
    return dd.from_pandas(pd.DataFrame(rows), 2)


every_form = pytest.mark.parametrize("form", [chunks, dask_array, unknown_length, dask_frame])


@every_form
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.filterwarnings("error")
def test_a_fit_is_that_of_the_array(form, weights):
    estimator = kf.KMeans(5, init=X[:5], tol=0.01)
    expected = sklearn.clone(estimator).fit(X, sample_weight=weights)
    fitted = pickle.loads(pickle.dumps(estimator.fit(form(X), sample_weight=weights)))
    assert (fitted.n_iter_, fitted.n_features_in_) == (expected.n_iter_, 4)
    assert not hasattr(fitted, "feature_names_in_")
    assert_allclose(fitted.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(np.asarray(fitted.labels_), expected.labels_)
    assert_array_equal(np.asarray(fitted.predict(form(X))), fitted.predict(X))
    assert fitted.score(form(X), sample_weight=weights) == pytest.approx(-expected.inertia_)


@every_form
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transform_keeps_the_type(form, dtype):
    fitted = kf.MiniBatchKMeans(5, random_state=0).fit(rows := X.astype(dtype))
    assert_array_equal(
        np.asarray(fitted.transform(form(rows))), fitted.transform(rows), strict=True
    )


@every_form
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_gives_a_frame_in_memory(form, library):
    fitted = kf.KMeans(2, random_state=0).fit(X)
    expected = fitted.transform(X)
    frame = fitted.set_output(transform=library).transform(form(X))
    assert type(frame).__module__.startswith(library)
    assert list(frame.columns) == ["kmeans0", "kmeans1"]
    assert_array_equal(frame.to_numpy(), expected)


@pytest.mark.parametrize("form", [chunks, dask_frame])
def test_a_starting_model_picks_its_columns_for_the_tolerance_too(form):
    model = kf.kmeans(FRAME[["d", "a"]], 5, scale="standard", random_state=0).model
    fitted = kf.KMeans(5, init=model).fit(form(FRAME), sample_weight=WEIGHTS)
    expected = kf.KMeans(5, init=model).fit(FRAME[["d", "a"]], sample_weight=WEIGHTS)
    assert list(fitted.feature_names_in_) == ["d", "a"]
    assert_allclose(fitted.cluster_centers_, expected.cluster_centers_)


def test_one_weight_for_all_rows_needs_their_number():
    fitted = kf.KMeans(2, random_state=0).fit(X)
    assert fitted.score(dask_array(X), sample_weight=2) == pytest.approx(-2 * fitted.inertia_)
    for form in chunks, unknown_length, dask_frame:
        with pytest.raises(TypeError, match="one number for each row"):
            fitted.fit(form(X), sample_weight=2)


@every_form
def test_what_needs_rows_in_memory_says_so(form):
    with pytest.raises(ValueError, match="only where X is in memory"):
        kf.KMeans(2, init=lambda X, k, random_state: X[:k]).fit(form(X))
    with pytest.raises(TypeError, match="needs rows in memory"):
        kf.MiniBatchKMeans(2).fit(form(X))
