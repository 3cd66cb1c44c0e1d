"""The estimators' pickles hold plain state, and keep whatever was set on the estimator."""

import copy
import pickle
import pickletools

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse

import kmeans_fast as kf

X = np.random.default_rng(0).normal(size=(300, 3)) + np.arange(300)[:, None] // 100 * 20


class Subclass(kf.MiniBatchKMeans):
    pass


def reloaded(estimator):
    return pickle.loads(pickle.dumps(estimator))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_pickle_names_no_private_module(store):
    stream = kf.MiniBatchKMeans(3, scale="standard").partial_fit(store(X[:5]))
    for estimator in stream, kf.KMeans(3).fit(store(X)), kf.MiniBatchKMeans(3).fit(store(X)):
        words = {str(word) for _, word, _ in pickletools.genops(pickle.dumps(estimator))}
        assert {word for word in words if "kmeans_fast" in word} == {"kmeans_fast"}


@pytest.mark.parametrize("duplicate", [reloaded, copy.deepcopy])
@pytest.mark.parametrize("kind", [kf.KMeans, kf.MiniBatchKMeans, Subclass])
def test_a_duplicate_keeps_what_was_set(kind, duplicate):
    assert duplicate(kind(3)).get_params() == kind(3).get_params()
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = kind(3).set_output(transform="pandas").set_fit_request(sample_weight=True)
        estimator.fit(X).note = "mine"
        copied = duplicate(estimator)
        assert copied.get_metadata_routing().fit.requests == {"sample_weight": True}
    assert type(copied) is kind
    assert vars(copied).keys() == vars(estimator).keys()
    assert copied.transform(X).equals(estimator.transform(X))


def test_a_deep_copy_goes_on_by_itself():
    stream = Subclass(3, random_state=0).partial_fit(X[:150])
    copied = copy.deepcopy(stream).partial_fit(X[150:])
    assert_array_equal(stream.partial_fit(X[150:]).cluster_centers_, copied.cluster_centers_)
