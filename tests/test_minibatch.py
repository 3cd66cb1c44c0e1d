"""`MiniBatchKMeans` on streams. What it shares with `KMeans` is in test_sklearn.py."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kmeans_fast as kf


def sorted_blobs(k, size, seed=0, d=2):
    """On a shuffled grid, 20 spreads apart."""
    random = np.random.default_rng(seed)
    places = random.permutation(k)
    centers = np.zeros((k, d))
    centers[:, :2] = 20 * np.column_stack([1 + places % 5, 1 + places // 5])
    return centers.repeat(size, axis=0) + random.normal(size=(k * size, d)), centers


def feed(model, X, size):
    for first in range(0, X.shape[0], size):
        model.partial_fit(X[first : first + size])
    return model


def assert_finds(model, centers):
    assert sorted(model.predict(centers)) == list(range(len(centers)))
    assert model.transform(centers).min(axis=1).max() < 2


@pytest.mark.parametrize(
    ("k", "size", "batch"),
    [(2, 300, 1), (6, 100, 1), (10, 200, 7), (25, 400, 100), (25, 100, 330), (20, 100, 1500)],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_sorted_stream_finds_every_cluster(k, size, batch, seed):
    X, centers = sorted_blobs(k, size, seed)
    assert_finds(feed(kf.MiniBatchKMeans(k, random_state=seed), X, batch), centers)


@pytest.mark.parametrize("batch", [1, 3, 50])
def test_a_shuffled_stream_finds_every_cluster(batch):
    X, centers = sorted_blobs(10, 60)
    X = np.random.default_rng(0).permutation(X)
    assert_finds(feed(kf.MiniBatchKMeans(10, random_state=0), X, batch), centers)


def test_a_sorted_stream_of_sparse_rows_or_of_directions():
    X, centers = sorted_blobs(8, 100, d=5)
    assert_finds(feed(kf.MiniBatchKMeans(8, random_state=0), sparse.csr_array(X), 30), centers)
    X = 30 * np.eye(6).repeat(100, axis=0) + np.random.default_rng(0).normal(size=(600, 6))
    model = feed(kf.MiniBatchKMeans(6, metric="cosine", random_state=0), X, 30)
    assert sorted(model.predict(np.eye(6))) == list(range(6))


@pytest.mark.parametrize("init", ["k-means++", "random", "uniform", "auto"])
def test_a_first_batch_may_have_fewer_rows_than_clusters(init):
    X = sorted_blobs(5, 1)[0]
    model = kf.MiniBatchKMeans(5, init=init, random_state=0).partial_fit(X[:2])
    assert model.cluster_centers_.shape == (5, 2)
    assert model.inertia_ == pytest.approx(0)
    assert_allclose(model.partial_fit(X[2:]).transform(X).min(axis=1), 0, atol=1e-12)


def test_it_resumes_exactly_after_pickling_and_does_not_grow():
    X = sorted_blobs(8, 200)[0].astype(np.float32)
    whole = feed(kf.MiniBatchKMeans(8, random_state=0), X, 50)
    resumed, sizes = kf.MiniBatchKMeans(8, random_state=0), []
    for batch in np.split(X, 32):
        sizes.append(len(saved := pickle.dumps(resumed.partial_fit(batch))))
        resumed = pickle.loads(saved)
    assert_array_equal(resumed.cluster_centers_, whole.cluster_centers_)
    assert resumed.inertia_ == whole.inertia_
    assert max(sizes) < 1.05 * sizes[0]


def test_labels_are_those_of_the_batch_as_it_was_passed():
    X = sorted_blobs(4, 30)[0]
    buffer, weights = X.copy(), np.full(len(X), 2.0)
    model = kf.MiniBatchKMeans(4, random_state=0).partial_fit(buffer, sample_weight=weights)
    buffer[:], weights[:] = 0, 0
    assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(-2 * model.score(X))
    assert not hasattr(kf.MiniBatchKMeans(4, compute_labels=False).partial_fit(X), "labels_")


def test_a_bad_or_weightless_batch_leaves_no_trace():
    X = sorted_blobs(3, 50)[0]
    model, clean = (kf.MiniBatchKMeans(3, random_state=0).partial_fit(X) for _ in range(2))
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.vstack([X, [np.nan, 0]]))
    model.partial_fit(X + 1000, sample_weight=0)
    assert_array_equal(model.partial_fit(X).cluster_centers_, clean.partial_fit(X).cluster_centers_)


def test_it_carries_on_from_edited_centers_and_across_kinds_of_batch():
    X, centers = sorted_blobs(3, 50)
    model = kf.MiniBatchKMeans(3, init=centers).partial_fit(X)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    for batch in X, sparse.csr_array(X), X.astype(np.float32), X.round().astype(int):
        assert_allclose(model.partial_fit(batch).cluster_centers_, centers[::-1], atol=0.5)


def test_whole_weights_act_as_repeated_rows():
    X, centers = sorted_blobs(3, 20)
    counts = np.arange(len(X)) % 4
    weighted, repeated = (kf.MiniBatchKMeans(3, init=centers) for _ in range(2))
    for shift in range(3):
        weighted.partial_fit(X + shift / 2, sample_weight=counts)
        repeated.partial_fit(X.repeat(counts, axis=0) + shift / 2)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


def test_a_ratio_of_zero_moves_no_centre_to_a_new_cluster():
    X, centers = sorted_blobs(3, 50)
    start = np.vstack([centers[0], [-500, 0], [-600, 0]])
    model = feed(kf.MiniBatchKMeans(3, init=start, reassignment_ratio=0), X, 25)
    assert_array_equal(model.cluster_centers_[1:], start[1:])


def test_the_ratio_may_be_changed_between_batches():
    X, centers = sorted_blobs(3, 50)
    model = kf.MiniBatchKMeans(3, reassignment_ratio=0, random_state=0).partial_fit(X[:25])
    assert_finds(feed(model.set_params(reassignment_ratio=0.01), X[25:], 25), centers)


def test_threads_do_not_change_the_result(fine_grain):
    X = np.random.default_rng(0).normal(size=(3000, 5))
    one, three = (kf.MiniBatchKMeans(20, random_state=0, n_threads=n, max_iter=2) for n in (1, 3))
    assert_array_equal(one.fit(X).cluster_centers_, three.fit(X).cluster_centers_)


@pytest.mark.parametrize(("distance", "moves"), [(3, True), (300, False)])
def test_a_starved_centre_moves_unless_it_is_well_apart(distance, moves):
    X = np.random.default_rng(0).uniform(-1, 1, size=(6000, 2))
    X[0] = outlier = [distance, 0]
    model = feed(kf.MiniBatchKMeans(2, init=[[0, 0], outlier], random_state=0), X, 200)
    assert (np.abs(model.cluster_centers_).max() < 1) == moves
