"""Spherical k-means."""

import tracemalloc

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference_metrics import cosine, direction

import kmeans_fast as kf

STARTS = ["auto", "k-means++", "random", "uniform"]
X = np.random.default_rng(0).normal(size=(300, 6))


def spherical(X, k, **options):
    return kf.kmeans(X, k, metric="cosine", **options)


@given(st.integers(0, 2**32 - 1), st.integers(2, 19), st.integers(1, 5), st.booleans())
def test_every_step_is_the_references(seed, d, k, weighted):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(30, d)) * 10 ** random.uniform(-9, 9, (30, 1))
    weights = random.integers(1, 4, 30).tolist() if weighted else None
    start, steps = random.normal(size=(k, d)), []
    fit = spherical(rows, k, init=start, sample_weight=weights, callback=steps.append)
    states = reference.lloyd(rows.tolist(), start.tolist(), weights, 300, cosine, direction)
    assert [step.inertia for step in steps] == pytest.approx([state.inertia for state in states])
    assert fit.centers == pytest.approx(np.array(states[-1].centers), abs=1e-14)
    assert fit.labels.tolist() == states[-1].labels


def test_distances_are_canonical(instruction_set):
    distances = kf.KMeansModel(X[:4], "cosine").transform(X[:20])
    assert distances.tolist() == [[cosine(row, center) for center in X[:4]] for row in X[:20]]


def test_a_small_angle_keeps_its_digits():
    assert kf.KMeansModel([[1, 0]], "cosine").transform([1, 2**-40]) == [2**-81]


@pytest.mark.parametrize("init", STARTS)
def test_length_never_matters(init):
    lengths = 2.0 ** np.random.default_rng(1).integers(-900, 480, (len(X), 1))
    fit, stretched = (spherical(rows, 5, init=init, random_state=0) for rows in (X, X * lengths))
    assert np.array_equal(fit.centers, stretched.centers)
    assert np.array_equal(fit.distances, stretched.distances)
    assert np.linalg.norm(fit.centers, axis=1) == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(("d", "k"), [(2, 60), (20, 20), (150, 40)])
@pytest.mark.parametrize("offset", [0, 1e4])  # which crowds the rows into one narrow cone
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_filters_and_bounds_give_exact_labels(d, k, offset, dtype, instruction_set):
    random = np.random.default_rng(d)
    rows = (random.normal(size=(800, d)) + offset) * 10 ** random.uniform(-30, 30, (800, 1))
    rows[k::17] = 0
    fit = spherical(rows.astype(dtype), k, init=rows[:k], max_iter=5)
    distances = fit.model.transform(rows.astype(dtype))
    assert np.array_equal(fit.labels, distances.argmin(axis=1))
    assert np.array_equal(fit.distances, distances.min(axis=1))
    assert fit.history[-1].inertia == pytest.approx(fit.inertia, rel=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_zero_rows_cost_one_and_move_nothing(weighted):
    rows = np.vstack([np.zeros((10, 6)), X])
    weights = np.full(310, 2.0) if weighted else None
    fit, without = (
        spherical(rows, 4, init=X[:4], sample_weight=weights),
        spherical(X, 4, init=X[:4]),
    )
    assert fit.centers == pytest.approx(without.centers, abs=1e-14)
    assert fit.inertia == pytest.approx((without.inertia + 10) * (1 + weighted))
    assert fit.history[-1].inertia == pytest.approx(fit.inertia)
    assert fit.model.transform(np.zeros(6)).tolist() == [1, 1, 1, 1]
    assert fit.predict(np.zeros(6)) == 0
    assert not fit.labels[:10].any()


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("n", [50, 20_000])
def test_a_zero_row_is_never_a_seed(init, n):
    rows = np.zeros((n, 24))
    rows[[7, 20, 33], :3] = 5 * np.eye(3)
    fit = spherical(rows, 3, init=init, random_state=0)
    assert sorted(fit.centers[:, :3].tolist()) == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert fit.inertia == n - 3


def test_rows_that_cancel_leave_their_center():
    fit = spherical([[3, 4], [-6, -8]], 1, init=[[0, 2]])
    assert (fit.centers.tolist(), fit.inertia) == ([[0, 1]], pytest.approx(2))


@pytest.mark.filterwarnings("ignore::kmeans_fast.KMeansWarning")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_directions_that_differ_only_by_rounding_end_the_run(dtype):
    for seed in range(60):
        rows = (np.random.default_rng(seed).random((40, 1)) * [3, -5, 7]).astype(dtype)
        fit = spherical(rows, 3, init="random", random_state=seed)
        assert fit.n_iter < 40
        assert fit.inertia < 1e-12
        assert np.array_equal(fit.labels, fit.predict(rows))


def test_what_has_no_direction_is_refused():
    with pytest.raises(ValueError, match="all zeros"):
        spherical(np.zeros((5, 2)), 2)
    with pytest.raises(ValueError, match="row 1 of init is all zeros"):
        spherical(X[:, :2], 2, init=[[1, 0], [0, 0]])
    with pytest.raises(ValueError, match="row 0 of centers is all zeros"):
        kf.KMeansModel([[0, 0]], "cosine")


def test_the_input_is_not_copied():
    rows = np.random.default_rng(0).random((20_000, 128), np.float32)
    tracemalloc.start()
    spherical(rows, 8, init=rows[:8], max_iter=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
