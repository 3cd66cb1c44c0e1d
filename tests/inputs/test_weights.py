"""The weights' common scale changes the inertia, and nothing else."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, noise
from scipy.sparse import csr_array

import kmeans_fast as kf

X = noise(400, 3)
WEIGHTS = np.random.default_rng(0).random(400) * (np.arange(400) % 9 > 0)
any_factor = pytest.mark.parametrize("factor", [2.0**-900, 2.0**-497, 2.0**-40, 2.0**490])


@any_factor
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (X, {"n_init": 3}),
        (X, {"metric": "cosine"}),
        (X, {"metric": "manhattan"}),
        (X, {"size_max": 60, "scale": "standard"}),
        (X[:, 0], {}),
        (csr_array(X), {}),
        (kf.Chunks(lambda: iter([X[:150], X[150:]])), {"init": "k-means++"}),
        (X * 1e-120, {"n_init": 3}),
        (X * 1e-120, {"init": "random", "stop": kf.stop.InertiaChange(1e-3)}),
    ],
)
def test_a_fit(factor, rows, options):
    steps = []
    usual = kf.kmeans(rows, 8, sample_weight=WEIGHTS, random_state=0, **options)
    fit = kf.kmeans(
        rows, 8, sample_weight=WEIGHTS * factor, random_state=0, callback=steps.append, **options
    )
    assert_array_equal(fit.centers, usual.centers)
    assert (fit.inertia, fit.stop_reason) == (usual.inertia * factor, usual.stop_reason)
    assert [s.inertia for s in fit.history] == [s.inertia * factor for s in usual.history]
    assert fit.history[-1].inertia in [step.inertia for step in steps]
    assert_array_equal(fit.summary()["weight"], np.multiply(usual.summary()["weight"], factor))


def test_costs_that_would_overflow_only_on_the_way():
    rows, truth = blobs(300, 2, 4)
    rows[0] = 1e120
    fit = kf.kmeans(rows, 5, sample_weight=np.full(300, 1e140), random_state=0)
    assert sorted(fit.sizes) == sorted([1, *np.bincount(truth[1:])])


@any_factor
def test_weights_in_dask(factor):
    da = pytest.importorskip("dask.array")
    rows, weights = da.from_array(X, (200, 3)), np.where(np.arange(400) < 100, 0, WEIGHTS)
    usual, fit = (
        kf.kmeans(rows, 4, init=X[:4], max_iter=1, sample_weight=da.from_array(weights * f, 100))
        for f in (1, factor)
    )
    assert_array_equal(fit.centers, usual.centers)
    assert fit.inertia == usual.inertia * factor


@pytest.mark.parametrize("index", ["elbow", "silhouette", "calinski_harabasz"])
def test_the_choice_of_k(index):
    rows, factor = blobs(400, 2, 4)[0] * 1e-60, 2.0**-700
    usual, choice = (
        kf.choose_k(rows, range(2, 7), index, sample_weight=WEIGHTS * f, random_state=0)
        for f in (1, factor)
    )
    assert choice.best_k == usual.best_k == 4
    assert choice.table[index] == pytest.approx(usual.table[index])
    assert_array_equal(choice.table["inertia"], usual.table["inertia"] * factor)
    assert choice.fit.inertia == usual.fit.inertia * factor


def test_a_bad_weight_is_named_as_it_was_given():
    with pytest.raises(ValueError, match="is -1e-200 in row 1"):
        kf.kmeans([0, 1, 2], 2, sample_weight=[1e-200, -1e-200, 1e-200])


LABELS = np.arange(400) % 3


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**-497, 2.0**-40])
@pytest.mark.parametrize("rows", [X, X * 1e-120, csr_array(X)])
@pytest.mark.parametrize("name", kf.scores.__all__)
def test_scores_of_fractions(factor, rows, name):
    score = getattr(kf.scores, name)
    usual = score(rows, LABELS, sample_weight=WEIGHTS)
    assert_array_equal(score(rows, LABELS, sample_weight=WEIGHTS * factor), usual)


@pytest.mark.parametrize("name", kf.scores.__all__)
def test_scores_of_many_copies_of_huge_rows(name):
    score, weights = getattr(kf.scores, name), WEIGHTS * 2.0**490
    usual = score(X, LABELS, sample_weight=weights)
    assert_allclose(score(X * 2.0**490, LABELS, sample_weight=weights), usual, rtol=1e-9)


def test_squares_that_would_overflow_do_not_change_a_score():
    weights = np.append(1, [1e100] * 399)
    score = kf.scores.calinski_harabasz(X * 1e140, LABELS, sample_weight=weights)
    assert score == pytest.approx(kf.scores.calinski_harabasz(X, LABELS, sample_weight=weights))


def streamed(rows, weights, **options):
    """In sorted batches, so that centers must be moved."""
    model = pytest.importorskip("kmeans_fast.sklearn").MiniBatchKMeans(8, random_state=0, **options)
    for batch in np.array_split(X[:, 0].argsort(), 10):
        model = pickle.loads(
            pickle.dumps(model.partial_fit(rows[batch], sample_weight=weights[batch]))
        )
    return model


@any_factor
@pytest.mark.parametrize(
    ("rows", "options"),
    [(X, {}), (X, {"metric": "cosine"}), (X, {"scale": "standard"}), (csr_array(X), {})],
)
def test_a_stream(factor, rows, options):
    usual, model = (streamed(rows, WEIGHTS * f, **options) for f in (1, factor))
    assert_array_equal(model.cluster_centers_, usual.cluster_centers_)
    assert model.inertia_ == pytest.approx(usual.inertia_ * factor, rel=1e-12, abs=0)


@any_factor
@pytest.mark.parametrize("compute_labels", [True, False])
def test_a_mini_batch_fit_and_its_next_step(factor, compute_labels):
    estimator = pytest.importorskip("kmeans_fast.sklearn").MiniBatchKMeans
    usual, model = (
        estimator(8, random_state=0, compute_labels=compute_labels).fit(X, None, WEIGHTS * f)
        for f in (1, factor)
    )
    assert model.inertia_ == usual.inertia_ * factor
    usual.partial_fit(X[:99] + 1, sample_weight=WEIGHTS[:99])
    model.partial_fit(X[:99] + 1, sample_weight=WEIGHTS[:99] * factor)
    assert_array_equal(model.cluster_centers_, usual.cluster_centers_)


@pytest.mark.parametrize(("light", "heavy"), [(1e-320, 1e150), (1e-200, None), (None, 1e140)])
def test_a_stream_whose_weights_leap(light, heavy):
    model = pytest.importorskip("kmeans_fast.sklearn").MiniBatchKMeans(1)
    for row, weight in (1.0, light), (2.0, heavy), (9.0, light), (9.0, 0), (2.0, heavy):
        model.partial_fit([[row]], sample_weight=weight)
    assert_allclose(model.cluster_centers_, [[2]])


@any_factor
def test_seeds(factor):
    seeds = pytest.importorskip("kmeans_fast.sklearn").kmeans_plusplus
    usual, found = (seeds(X, 8, sample_weight=WEIGHTS * f, random_state=0) for f in (1, factor))
    assert_array_equal(found[1], usual[1])


@pytest.mark.parametrize("form", [np.asarray, csr_array, lambda X: kf.Chunks(lambda: [X])])
@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_huge_rows_with_some_heavy_weights(form, init):
    """A poor clustering of these would overflow, but the right one does not."""
    random = np.random.default_rng(0)
    groups, weights = random.integers(3, size=300), random.choice([1, 1e9], 300)
    rows = np.array([[-0.9, 0.9], [0.9, 0.9], [0, -0.9]])[groups] + random.normal(0, 1e-6, (300, 2))
    options = {"init": init, "n_init": 4, "sample_weight": weights, "random_state": 0}
    fit, plain = kf.kmeans(form(rows * 2.0**498), 3, **options), kf.kmeans(form(rows), 3, **options)
    assert fit.labels.tolist() == plain.labels.tolist()
    assert fit.inertia == pytest.approx(plain.inertia * 2.0**996)
    with pytest.raises(ValueError, match="inertia overflows"):
        kf.KMeansModel([[0, 0]]).assign(form(rows * 2.0**498), sample_weight=weights)
