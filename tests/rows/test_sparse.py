"""Sparse rows give what the reference gives, and what the same rows give when dense."""

import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import reference
import reference_sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kmeans_fast as kf
from kmeans_fast._metrics import make_metric
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import Resources
from kmeans_fast._search.mini_batch import RunningMeans

METRICS = ["euclidean", "cosine"]
FIRST_FITS = {}  # by metric


def documents(n=240, d=150, seed=0, density=0.1):
    """Rows of a few topics, of which some are empty."""
    random = np.random.default_rng(seed)
    topics = random.random((6, d)) ** 3 * 4 * density
    rows = (random.random((n, d)) < topics[random.integers(6, size=n)]) * random.normal(
        2, 1, (n, d)
    )
    rows[5::37] = 0
    return rows


def as_sparse_rows(rows):
    return make_rows(sparse.csr_array(rows), None, Resources())


def learn(means, batch, metric, weights, decay):
    rows, metric = make_rows(batch, weights, Resources()), make_metric(metric)
    sums = metric.accumulate(rows, means.centers, metric.label(rows, means.centers))
    inertia = sums.inertia
    means.add(sums, decay)
    return inertia


def assert_same_fit(fit, expected):
    assert_array_equal(fit.labels, expected.labels)
    assert_allclose(fit.centers, expected.centers, rtol=1e-12, atol=1e-14)
    assert_allclose(fit.distances, expected.distances, rtol=1e-11, atol=1e-13)
    assert_allclose(
        [*map(tuple, fit.history)], [*map(tuple, expected.history)], rtol=1e-9, atol=1e-12
    )


@st.composite
def hard_rows(draw, most_rows=40):
    """Ties, repeats, any magnitude, and columns far larger than the rest."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d = draw(st.integers(1, most_rows)), draw(st.sampled_from([1, 3, 9, 64, 70]))
    values = random.integers(-2, 3, (n, d)) if draw(st.booleans()) else random.normal(size=(n, d))
    rows = values * (random.random((n, d)) < draw(st.sampled_from([0.05, 0.3, 1.0]))) * 1.0
    for column in range(min(d, draw(st.integers(0, 3)))):
        rows[:, column] += draw(st.sampled_from([300.0, 1.7e9, -3.3e14]))
    return rows * draw(st.sampled_from([1.0, 1.0, 1e-140, 1e130]))


@given(hard_rows(), st.data())
def test_every_step_is_the_reference(instruction_set, rows, data):
    k = data.draw(st.integers(1, min(5, len(np.unique(rows, axis=0)))))
    start, steps = rows[:k], []
    kf.kmeans(sparse.csr_array(rows), k, init=start, max_iter=3, callback=steps.append)
    cost = reference_sparse.squared_distance
    state = reference.assign(rows.tolist(), start.tolist(), cost=cost)
    assert steps[0].centers.tolist() == state.centers
    for step in steps[1:]:
        means = reference.update(rows.tolist(), state.labels, state.centers)
        expected = reference.assign(rows.tolist(), means, cost=cost).centers
        assert (abs(step.centers - expected) <= 2 * np.spacing(abs(rows).max(axis=0))).all()
        state = reference.assign(rows.tolist(), step.centers.tolist(), cost=cost)
        assert step.inertia == pytest.approx(state.inertia, rel=1e-6, abs=0)


@given(hard_rows(most_rows=6))
def test_distances_have_the_references_bits_and_are_right(instruction_set, rows):
    centers = np.vstack([rows[:2], rows.mean(axis=0), rows[0] * (1 + 1e-13)])
    costs = make_metric("euclidean").all_costs(as_sparse_rows(rows), centers)
    for (i, j), cost in np.ndenumerate(costs):
        row, center = rows[i].tolist(), centers[j].tolist()
        assert cost == reference_sparse.squared_distance(row, center)
        exact = sum((Fraction(x) - Fraction(c)) ** 2 for x, c in zip(row, center, strict=True))
        assert cost == pytest.approx(float(exact), rel=1e-12, abs=1e-320)


@given(hard_rows(), st.sampled_from([2, 9, 33, 70, 100, 170]), st.sampled_from(METRICS))
def test_the_filter_changes_no_label_and_no_capped_cost(instruction_set, rows, k, metric):
    random = np.random.default_rng(k)
    centers = rows[random.integers(len(rows), size=(2, k))].mean(axis=0)
    centers *= 1 + random.normal(size=centers.shape) * 10.0 ** random.integers(-17, 0, (k, 1))
    centers[~centers.any(axis=1), 0] = 1
    rows, metric = as_sparse_rows(rows), make_metric(metric)
    costs = metric.all_costs(rows, centers)
    assert_array_equal(metric.label(rows, centers), costs.argmin(axis=1))
    caps = np.nextafter(costs[:, 0], np.inf)
    assert_array_equal(metric.capped_costs(rows, centers, caps), np.minimum(costs.T, caps))


@pytest.mark.parametrize("factor", [1e-42, 1e-26, 1e-24, 1, 1e22, 1e26, 1e36])
@pytest.mark.parametrize(("dtype", "index"), [("f4", "i4"), ("f8", "i4"), ("f4", "i8")])
def test_the_filter_holds_at_the_edges_of_float32(instruction_set, dtype, index, factor):
    random = np.random.default_rng(0)
    rows = sparse.csr_array((documents() * factor).astype(dtype))
    rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
    centers = documents().reshape(5, 48, -1).mean(axis=1).repeat(4, axis=0) * factor
    centers *= 1 + random.normal(size=centers.shape) * 10.0 ** random.integers(-9, -2, (20, 1))
    model = kf.KMeansModel(centers)
    assert_array_equal(model.predict(rows), model.transform(rows).argmin(axis=1))


def test_the_filter_decides_nearly_every_row(instruction_set):
    rows = documents(2000)
    points = as_sparse_rows(rows).open(make_metric("euclidean").coordinates)
    labels = np.empty(2000, np.int32)
    assert points.label(rows.reshape(40, 50, -1).mean(axis=1), labels) < 100


def test_the_filter_allows_for_rounding_that_all_goes_one_way(instruction_set):
    # Center 0 rounds up in every column and center 1 down, though center 1 has the larger sum.
    centers = np.full((2, 101), 32767.0)
    centers[0, 1:], centers[1, 1:] = 10.51, np.tile([10.49, 10.49, 10.49, 11.49], 25)
    rows = sparse.csr_array(np.tile(np.append(0, np.full(100, 1e6)), (50, 1)))
    assert (kf.KMeansModel(centers).predict(rows) == 1).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("init", ["k-means++", "random", "uniform"])
@pytest.mark.parametrize("scale", [None, "standard"])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_agrees_with_dense_rows(metric, init, scale, weighted):
    rows = documents(density=0.25)
    weights = np.random.default_rng(1).integers(4, size=len(rows)) / 3 if weighted else None
    options = {"metric": metric, "init": init, "scale": scale, "sample_weight": weights}
    fit, expected = (
        kf.kmeans(X, 7, random_state=2, **options) for X in (sparse.csr_array(rows), rows)
    )
    assert_same_fit(fit, expected)


@pytest.mark.parametrize("metric", METRICS)
def test_one_seed_gives_the_same_bits(instruction_set, n_threads, metric):
    X = sparse.csr_array(documents(600, 700))
    weights = np.linspace(0, 2, 600)
    fit = kf.kmeans(X, 9, metric=metric, sample_weight=weights, random_state=0, n_threads=n_threads)
    first = FIRST_FITS.setdefault(metric, fit)
    assert fit.history == first.history
    assert_array_equal(fit.centers, first.centers)
    assert_array_equal(fit.distances, first.distances)
    assert_array_equal(fit.labels, fit.predict(X))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_model_method_takes_them(metric, dtype):
    rows = documents()
    X = sparse.csr_array(rows)
    model = kf.KMeansModel(rows[:5].astype(dtype), metric, scale=np.linspace(1, 3, 150))
    assert_array_equal(model.predict(X), model.predict(rows))
    assert_allclose(model.transform(X), model.transform(rows), atol=1e-12)
    assert_allclose(model.nearest_centers(X, 3)[1], model.nearest_centers(rows, 3)[1], atol=1e-12)
    assert model.assign(X).inertia == pytest.approx(model.assign(rows).inertia, rel=1e-13)
    assert_array_equal(model.quantize(X).toarray(), model.quantize(rows))
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [3, 8, 13])
def test_distances_to_many_centers_have_the_bits_of_those_to_one(metric, k):
    rows = documents()
    rows[:, 0] += 1e9  # The subtraction cancels, so some are summed directly.
    X, centers = sparse.csr_array(rows), rows[:k] + (rows[k : 2 * k] > 0) / 3
    assert X.nnz > 4 * X.shape[1]
    each = [kf.KMeansModel(center[None], metric).transform(X)[:, 0] for center in centers]
    assert_array_equal(kf.KMeansModel(centers, metric).transform(X).T, each)


def test_standard_scale_is_right_at_any_offset():
    rows = documents(d=5)
    rows[:, 0] += 1.7e9
    rows[:, 1], rows[:, 2] = 0.1, 0
    rows[:, 3] *= 1e-140
    scale = kf.kmeans(sparse.csr_array(rows), 2, scale="standard").model.scale
    assert_allclose(scale, [(rows[:, 0] - 1.7e9).std(), 1, 1, *rows[:, 3:].std(axis=0)], rtol=1e-12)


def test_a_huge_row_leaves_no_residue():
    rows = np.array([[0.1, 0], [0.3, 0], [1e17, 1e-3], [0, 7], [1.5e17, 0]])
    fit = kf.kmeans(sparse.csr_array(rows), 2, init=[[0, 0], [2.1e17, 0]])
    assert fit.centers[0].tolist() == reference.mean(rows[[0, 1, 3]].tolist(), [1, 1, 1])


def test_too_few_distinct_rows_have_no_inertia():
    X = sparse.csr_array(np.tile(documents(7)[3:6], (20, 1)))
    with pytest.warns(kf.KMeansWarning, match="only 3 distinct"):
        fit = kf.kmeans(X, 5, random_state=0)
    assert fit.inertia == 0
    assert set(fit.labels) == {0, 1, 2}


def test_a_matrix_that_stores_nothing():
    assert kf.kmeans(sparse.csr_array((4, 3)), 1).centers.tolist() == [[0, 0, 0]]
    with pytest.raises(ValueError, match="all zeros"):
        kf.kmeans(sparse.csr_array((4, 3)), 1, metric="cosine")


def test_under_cosine_rows_that_cancel_keep_their_center():
    X = sparse.csr_array([[1.0, 0], [-3, 0], [0, 0]])
    fit = kf.kmeans(X, 1, metric="cosine", init=[[0, 2]])
    assert fit.centers.tolist() == [[0, 1]]
    assert_allclose(fit.distances, 1)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kinds", ["sss", "sds", "dss"])
def test_a_stream_may_mix_sparse_and_dense_blocks(metric, kinds):
    rows = documents(density=0.25)
    parts = zip(kinds, np.split(rows, 3), strict=True)
    chunks = [sparse.csr_array(part) if kind == "s" else part for kind, part in parts]
    options = {"metric": metric, "init": rows[:5]}
    fit = kf.kmeans(kf.Chunks(lambda: chunks), 5, **options)
    assert_same_fit(fit, kf.kmeans(rows, 5, **options))


@pytest.mark.parametrize("metric", METRICS)
def test_running_means_decay_and_pickle_as_for_dense_rows(metric):
    rows = documents(density=0.25)
    ours, dense = RunningMeans(rows[:4].copy()), RunningMeans(rows[:4].copy())
    memories = [1, 0.5, np.array([0, 1, 0.3, 1e-200]), 0.9]
    for batch, memory in zip(np.split(rows, 4), memories, strict=True):
        weights = np.linspace(0, 2, len(batch))
        inertia = learn(ours, sparse.csr_array(batch), metric, weights, memory)
        assert inertia == pytest.approx(learn(dense, batch, metric, weights, memory))
        ours = pickle.loads(pickle.dumps(ours))
        assert_allclose(ours.centers, dense.centers, rtol=1e-12)
        for name in ("weights", "costs", "max_row_cost"):
            assert_allclose(getattr(ours.sums, name), getattr(dense.sums, name))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "model"])
def test_wide_rows_take_three_copies_of_the_centers(metric, init):
    n, d, k = 500, 1 << 16, 64
    X = sparse.random_array((n, d), density=20 / d, format="csr", dtype=np.float32, rng=0)
    init = kf.KMeansModel(X[:k], metric) if init == "model" else init
    tracemalloc.start()
    try:
        fit = kf.kmeans(X, k, metric=metric, init=init, max_iter=2, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= 3 * fit.centers.nbytes + 64 * n


def test_the_search_leaves_no_center_stuck_on_one_document():
    X = sparse.csr_array(documents(1500, 3000, density=0.02) != 0, dtype=float)
    fit, plain = (kf.kmeans(X, 24, init=init, random_state=0) for init in ("auto", "k-means++"))
    assert np.median(fit.sizes) > 20 > np.median(plain.sizes)
    assert fit.inertia < plain.inertia
