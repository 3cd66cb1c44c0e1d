"""Inputs on which k-means libraries are known to go wrong."""

from math import fsum

import numpy as np
import pytest
from samples import blobs, closest, noise, same_partition

import kmeans_fast as kf

WORKED = [3, 8, 1, 3, 7, 5, 2, 3, 8, 9, 10, 14, 9, 20, 24, 23]
INITS = ["auto", "k-means++", "random", "uniform"]
any_seed = pytest.mark.parametrize("seed", range(3))
any_width = pytest.mark.parametrize("d", [2, 120])


def flat(fit):
    return fit.centers.ravel().tolist()


def test_the_worked_example():
    assert flat(kf.kmeans(WORKED, 3, init=[6, 12, 18], max_iter=1)) == [58 / 11, 12, 67 / 3]
    assert flat(kf.kmeans(WORKED, 3, init=[6, 12, 18])) == [17 / 6, 65 / 7, 67 / 3]


def test_the_worked_example_as_it_is_taught():
    assert flat(kf.kmeans(WORKED, 3, init=[18, 12, 6], max_iter=1)) == [67 / 3, 21 / 2, 40 / 9]
    assert flat(kf.kmeans(WORKED, 3, init=[18, 12, 6])) == [67 / 3, 65 / 7, 17 / 6]


@any_seed
def test_float32_positions_in_one_city(seed):
    X = (noise(2000, 2, seed=seed) * 0.02 + [40.75, -73.98]).astype(np.float32)
    fit = kf.kmeans(X, 10, random_state=seed)
    assert np.array_equal(fit.labels, closest(X, fit.centers))
    assert np.array_equal(fit.labels, fit.predict(X))


@any_seed
@any_width
@pytest.mark.parametrize(
    ("dtype", "offset", "factor"),
    [
        ("f4", 1e5, 1),
        ("f8", 1.7e9, 1),
        ("f4", 0, 1e19),
        ("f4", 0, 1e-25),
        ("f8", 0, 1e147),
        ("f8", 0, 1e-149),
    ],
)
def test_blobs_that_are_moved_or_scaled(seed, d, dtype, offset, factor):
    X, truth = blobs(1200, d, 6, seed)
    X = (X * factor + offset).astype(dtype)
    fit = kf.kmeans(X, 6, random_state=seed)
    assert same_partition(fit.labels, truth)
    assert np.array_equal(fit.labels, fit.predict(X))


@any_seed
@pytest.mark.parametrize("d", [1, 2])
def test_groups_that_subtracting_the_mean_does_not_save(seed, d):
    truth = np.arange(2000) % 4
    X = np.array([-1e5, -1e5 + 5, 1e5, 1e5 + 5])[truth, None] + 0.1 * noise(2000, d, seed=seed)
    assert same_partition(kf.kmeans(X.astype(np.float32), 4, random_state=seed).labels, truth)


@any_seed
@any_width
def test_one_huge_row_stands_alone(seed, d):
    X, truth = blobs(3000, d, 5, seed)
    X[1234], truth[1234] = 1e8, 5
    assert same_partition(kf.kmeans(X.astype(np.float32), 6, random_state=seed).labels, truth)


def test_a_million_float32_rows_lose_no_digit():
    values = np.float32([0.1, 200.3])
    X = np.repeat(values, 500_000)
    for fit in (kf.kmeans(X, 2, random_state=0), kf.kmeans(X, 2, init=[1, 2])):
        assert (sorted(flat(fit)), fit.inertia) == (values.tolist(), 0)


@pytest.mark.parametrize("far", [1e17, 1e40, 1e149])
def test_a_far_row_leaves_no_residue(far):
    """It starts among the ordinary rows; then the next cluster comes near enough to take it."""
    ordinary = noise(1000, 1).ravel()
    steps = []
    fit = kf.kmeans([*ordinary, far, 1.6 * far], 2, init=[0, 3 * far], callback=steps.append)
    assert steps[1].centers[0, 0] > far / 2000
    assert fit.centers[0, 0] == pytest.approx(fsum(ordinary) / 1000, rel=1e-15, abs=0)


@pytest.mark.parametrize("init", INITS)
def test_one_odd_row_among_zeros(init):
    fit = kf.kmeans([[0, 0]] * 248 + [[1, 1]], 2, init=init, random_state=0)
    assert (sorted(fit.centers.tolist()), fit.inertia) == ([[0, 0], [1, 1]], 0)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize(("d", "copies"), [(1, 50), (2, 50), (2, 7000), (120, 200)])
def test_fewer_distinct_rows_than_clusters(init, d, copies):
    distinct = noise(3, d)
    X = np.tile(distinct, (copies, 1))
    with pytest.warns(kf.KMeansWarning, match="only 3 distinct rows") as caught:
        fit = kf.kmeans(X, 5, init=init, n_init=2, random_state=0)
    assert [warning.filename for warning in caught] == [__file__]
    assert (fit.inertia, set(fit.labels)) == (0, {0, 1, 2})
    assert fit.n_iter <= 1
    assert np.array_equal(np.unique(fit.centers, axis=0), np.unique(distinct, axis=0))
    assert np.array_equal(fit.labels, fit.predict(X))


@pytest.mark.parametrize(
    ("rows", "init", "max_iter"), [([0, 0, 4, 1, 4], [4, 9, 4], 300), ([3, 4, 8, 9], [1, 6, 11], 1)]
)
def test_clusters_that_fall_empty(rows, init, max_iter):
    fit = kf.kmeans(rows, 3, init=init, max_iter=max_iter)
    assert set(fit.labels) == {0, 1, 2}
    assert np.array_equal(fit.labels, closest(np.c_[rows], fit.centers))
    assert fit.inertia == ((rows - fit.centers[fit.labels, 0]) ** 2).sum()


@pytest.mark.parametrize("init", INITS)
def test_one_cluster_as_many_as_rows_and_a_constant_column(init):
    X = np.c_[noise(40, 2), np.full(40, 0.1)]
    mean = [fsum(column) / 40 for column in X.T]
    assert flat(kf.kmeans(X, 1, init=init)) == pytest.approx(mean, rel=1e-15, abs=0)
    assert kf.kmeans(X, 40, init=init).inertia == 0
    for scale in (None, "standard"):
        assert (kf.kmeans(X, 4, init=init, scale=scale).centers[:, 2] == 0.1).all()


def test_a_weightless_row_moves_no_center():
    X = noise(500, 2)
    fit = kf.kmeans([*X, [1e9, 1e9]], 4, init=X[:4], sample_weight=[1] * 500 + [0])
    without = kf.kmeans(X, 4, init=X[:4])
    assert np.array_equal(fit.centers, without.centers)
    assert fit.inertia == pytest.approx(without.inertia, rel=1e-14)


@pytest.mark.parametrize("init", [*INITS, np.zeros((4, 2))])
def test_a_weightless_row_is_never_a_seed(init):
    X, weights = [[1e9, 1e9], *noise(6, 2)], [0] + [1] * 6
    for seed in range(20):
        fit = kf.kmeans(X, 4, init=init, sample_weight=weights, max_iter=0, random_state=seed)
        assert np.abs(fit.centers).max() < 10


@any_seed
def test_whole_weights_repeat_the_rows(seed):
    X, weights = noise(600, 3, seed=seed), np.arange(600) % 4
    weighted = kf.kmeans(X, 7, init=X[:7], sample_weight=weights)
    repeated = kf.kmeans(np.repeat(X, weights, axis=0), 7, init=X[:7])
    assert np.array_equal(weighted.centers, repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia, rel=1e-14)


def test_a_query_is_not_rounded_to_the_models_type():
    single, double = kf.KMeansModel(np.float32([0, 1])), kf.KMeansModel([0, 1 - 1e-12])
    for count in (1, 50_000):
        assert single.predict(np.full((count, 1), 0.5 + 1e-12)).all()
        assert double.predict(np.full((count, 1), 0.5, np.float32)).all()
        integers = np.full((count, 1), 2**24 + 3)
        assert not kf.KMeansModel(np.float32([2**24 + 2, 2**24 + 4])).predict(integers).any()


def test_more_than_two_billion_elements(tmp_path):
    n, d = 2**15 + 8, 2**16
    X = np.memmap(tmp_path / "holes", np.uint8, "w+", shape=(n, d))
    X[-2:] = 200
    fit = kf.kmeans(X, 2, init=[np.zeros(d), np.full(d, 150)], max_iter=1)
    assert (fit.sizes.tolist(), fit.inertia) == ([n - 2, 2], 0)
    assert (fit.centers == [[0], [200]]).all()
