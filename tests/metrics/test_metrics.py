"""What every metric must do: each start, weights, stop rules and model method."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import kmeans_fast as kf


def chebyshev(rows, centers):
    return cdist(rows, centers, "chebyshev")


def midrange(rows, weights):
    return (rows.min(axis=0) + rows.max(axis=0)) / 2


# Each with SciPy's name for its distance.
METRICS = [
    ("cosine", "cosine"),
    ("manhattan", "cityblock"),
    (kf.Metric(chebyshev), "chebyshev"),
    (kf.Metric(chebyshev, midrange), "chebyshev"),
    (kf.Metric("manhattan"), "cityblock"),
    (kf.Metric("cosine"), "cosine"),
    (kf.Metric("euclidean", midrange), "euclidean"),
]
NAMES = [metric for metric, _ in METRICS if isinstance(metric, str)]
every_metric = pytest.mark.parametrize("metric", [metric for metric, _ in METRICS], ids=str)
with_scipy = pytest.mark.parametrize(("metric", "name"), METRICS, ids=str)

GROUPS = np.arange(240) % 4
X = np.eye(4, 5)[GROUPS] * 30 + np.random.default_rng(0).normal(size=(240, 5))
X.setflags(write=False)
CLOUD = np.random.default_rng(1).normal(size=(400, 3))


def finds_the_groups(labels):
    return len(set(zip(labels, GROUPS, strict=True))) == len(set(labels)) == 4


@with_scipy
@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "uniform", "given"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_start(metric, name, init, dtype):
    rows, weights = X.astype(dtype), np.arange(240) % 3
    start = rows[:4] if init == "given" else init
    fit = kf.kmeans(rows, 4, metric=metric, init=start, sample_weight=weights, random_state=0)
    distances = cdist(rows, fit.centers, name)
    assert fit.centers.dtype == dtype
    assert np.array_equal(fit.labels, distances.argmin(axis=1))
    assert np.array_equal(fit.labels, fit.predict(rows))
    assert fit.inertia == pytest.approx(distances.min(axis=1) @ weights)
    assert fit.sizes.all()
    assert finds_the_groups(fit.labels) or init in ("random", "uniform")


@with_scipy
@pytest.mark.parametrize("scale", [None, np.array([1, 2, 0.5, 3, 1])])
def test_model_methods(metric, name, scale):
    model = kf.kmeans(X, 4, metric=metric, scale=scale, random_state=0).model
    divisors = 1 if scale is None else scale
    distances = cdist(X / divisors, model.centers / divisors, name)
    labels = distances.argmin(axis=1)
    assert model.metric == metric
    assert model.transform(X) == pytest.approx(distances)
    assert model.predict(X[7]) == model.predict(X[7].tolist()) == labels[7]
    assert model.predict(X[:0]).shape == (0,)
    assert model.assign(X).distances == pytest.approx(distances.min(axis=1))
    assert np.array_equal(model.quantize(X), model.centers[labels])
    closest, how_far = model.nearest_centers(X, 2)
    assert np.array_equal(closest, distances.argsort(axis=1)[:, :2])
    assert how_far == pytest.approx(np.sort(distances, axis=1)[:, :2])
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))
    assert kf.kmeans(X, 4, init=model).model.metric == metric


@pytest.mark.parametrize("metric", [*NAMES, kf.Metric("manhattan")], ids=str)
def test_save_and_load(metric, tmp_path):
    model = kf.kmeans(X, 4, metric=metric, scale="standard", random_state=0).model
    model.save(tmp_path / "model")
    loaded = kf.KMeansModel.load(tmp_path / "model")
    assert loaded.metric == metric
    assert np.array_equal(loaded.centers, model.centers)
    assert np.array_equal(loaded.transform(X), model.transform(X))


@every_metric
@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (kf.stop.Shift(100), "shift"),
        (kf.stop.InertiaChange(1), "inertia_change"),
        (lambda step: True, "function"),
    ],
)
def test_stop_rules(metric, stop, reason):
    fit = kf.kmeans(CLOUD, 8, metric=metric, init=CLOUD[:8], stop=stop)
    assert (fit.stop_reason, fit.n_iter) == (reason, 1)
    assert fit.history[-1].inertia == pytest.approx(fit.inertia)
    assert np.array_equal(fit.labels, fit.predict(CLOUD))


@every_metric
def test_whole_weights_repeat_rows(metric):
    weights = np.arange(400) % 3
    weighted = kf.kmeans(CLOUD, 5, metric=metric, init=CLOUD[:5], sample_weight=weights)
    repeated = kf.kmeans(CLOUD.repeat(weights, axis=0), 5, metric=metric, init=CLOUD[:5])
    assert weighted.centers == pytest.approx(repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia)


@every_metric
def test_restarts_agree_on_clear_groups(metric):
    fit = kf.kmeans(X, 4, metric=metric, init="k-means++", n_init=3, random_state=0)
    assert fit.agreement == 1


@every_metric
def test_empty_clusters_are_filled(metric):
    assert finds_the_groups(kf.kmeans(X, 4, metric=metric, init=X[[0, 0, 0, 0]]).labels)


@every_metric
@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "uniform"])
def test_too_few_distinct_rows(metric, init):
    with pytest.warns(kf.KMeansWarning, match="only 3 distinct"):
        fit = kf.kmeans(X[:3].repeat(9, axis=0), 5, metric=metric, init=init, random_state=0)
    assert fit.inertia == pytest.approx(0, abs=1e-25)
    assert set(fit.labels) == {0, 1, 2}


@every_metric
@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_values_are_blamed_on_the_input(metric, value, named):
    rows = np.tile(X, (200, 1))
    rows[777, 2] = value
    for call in (
        lambda: kf.kmeans(rows, 4, metric=metric, init=X[:4]),
        lambda: kf.KMeansModel(X[:4], metric).predict(rows),
        lambda: kf.KMeansModel(X[:4], metric).predict(rows[777]),
    ):
        with pytest.raises(ValueError, match=f"X has {named}"):
            call()


@pytest.mark.parametrize("metric", [*NAMES[1:], kf.Metric(chebyshev)], ids=str)
def test_what_needs_dense_rows_says_so(metric):
    with pytest.raises(ValueError, match="does not work with sparse input"):
        kf.kmeans(scipy.sparse.csr_array(X), 4, metric=metric)
    with pytest.raises(ValueError, match=r"does not work with kf\.Chunks"):
        kf.kmeans(kf.Chunks(lambda: iter([X, X])), 4, metric=metric)


def test_an_unknown_metric_is_refused():
    with pytest.raises(ValueError, match="'euclidean', 'cosine', 'manhattan'"):
        kf.kmeans(X, 4, metric="cityblock")
    with pytest.raises(TypeError, match=r"pass kf\.Metric\(function\)"):
        kf.kmeans(X, 4, metric=chebyshev)


@every_metric
def test_centers_that_overflow_once_scaled_are_refused(metric):
    with pytest.raises(ValueError, match=r"column 1 of centers.*divided by the scale"):
        kf.KMeansModel([[0, -1e100], [1, 1]], metric, scale=[1, 1e-300])
