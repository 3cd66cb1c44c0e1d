"""Size limits, against SciPy's solution of the assignment problem."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import kmeans_fast as kf
from kmeans_fast._lloyd import min_cost_flow
from kmeans_fast._native import costs as native_costs
from kmeans_fast._native import machine, runner

SCIPY_NAMES = {"euclidean": "sqeuclidean", "cosine": "cosine", "manhattan": "cityblock"}


def least_cost(costs, least, most):
    """A column for each place in a cluster. Blank rows take those that may stay unfilled."""
    n, k = costs.shape
    least, most = np.broadcast_to(least, k), np.broadcast_to(most, k)
    needed = np.concatenate([np.arange(high) < low for low, high in zip(least, most, strict=True)])
    blanks = np.tile(np.where(needed, np.inf, 0), (len(needed) - n, 1))
    places = np.vstack([np.repeat(costs, most, axis=1), blanks])
    return places[linear_sum_assignment(places)].sum()


def assert_optimal(labels, costs, least, most):
    sizes = np.bincount(labels, minlength=costs.shape[1])
    assert (least <= sizes).all()
    assert (sizes <= most).all()
    found = costs[np.arange(len(labels)), labels].sum()
    assert found == pytest.approx(least_cost(costs, least, most), rel=1e-11, abs=0)


def draw_limits(random, n, k):
    sizes = random.multinomial(n, random.dirichlet(np.full(k, random.choice([0.3, 100]))))
    below, above = random.integers(0, random.choice([1, 3, 20], (2, 1)), (2, k))
    return (sizes - below).clip(0), sizes + above


@pytest.fixture(params=["direct", "shortcuts"])
def method(request, monkeypatch):
    """Small inputs also take the ways that are meant for large ones."""
    if request.param == "shortcuts":
        monkeypatch.setattr(native_costs, "MIN_FILTER_WORK", 0)
        monkeypatch.setattr(min_cost_flow, "MIN_SAMPLED", 2)


KINDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "ties": lambda random, shape: random.integers(0, 3, shape).astype(float),
    "duplicates": lambda random, shape: random.normal(size=shape)[random.integers(0, 3, shape[0])],
    "offset": lambda random, shape: 1.7e9 + random.normal(size=shape),
    "near ties": lambda random, shape: random.integers(0, 3, shape) + random.random(shape) * 1e-8,
    "far groups": lambda random, shape: (
        random.integers(0, 3, (shape[0], 1)) * 1e8 + random.random(shape)
    ),
}


def open_ended(most, n):
    return np.where(np.less(most, n), most, np.inf)


@pytest.mark.parametrize("kind", KINDS)
def test_an_assignment_is_optimal(kind, method):
    for seed in range(40):
        random = np.random.default_rng(seed)
        n, d = random.choice([4, 30, 150]), random.choice([1, 2, 3, 5, 20, 70])
        k = random.integers(2, min(n, 25) + 1)
        X = KINDS[kind](random, (n, d)) * 10.0 ** random.integers(-9, 10)
        weights = [np.ones(n), random.integers(0, 3, n), 10 ** random.uniform(-9, 9, n)][seed % 3]
        centers, (least, most) = X[random.integers(0, n, k)], draw_limits(random, n, k)
        found = kf.KMeansModel(centers).assign(
            X,
            sample_weight=weights if seed % 3 else None,
            size_min=least,
            size_max=open_ended(most, n),
        )
        costs = cdist(X, centers, "sqeuclidean") * weights[:, None]
        assert_optimal(found.labels, costs, least, most)


@pytest.mark.parametrize("metric", [*SCIPY_NAMES, "custom"])
def test_every_iteration_is_optimal_under_every_metric(metric, method):
    name = SCIPY_NAMES.get(metric, "chebyshev")
    metric = metric if metric in SCIPY_NAMES else kf.Metric(lambda X, C: cdist(X, C, name))
    for seed in range(4):
        random = np.random.default_rng(seed)
        X, weights = random.normal(size=(90, 3)), random.uniform(0.5, 2, 90)
        least, most = [(15, 15), (0, 16), (13, 90), draw_limits(random, 90, 6)][seed]
        steps = []
        fit = kf.kmeans(
            X, 6, metric=metric, init=X[:6], sample_weight=weights, size_min=least,
            size_max=open_ended(most, 90), max_iter=6, callback=steps.append,
        )  # fmt: skip
        for step in steps:
            costs = cdist(X, step.centers, name) * weights[:, None]
            assert step.inertia == pytest.approx(least_cost(costs, least, most), rel=1e-9)
        assert_optimal(fit.labels, costs, least, most)


def test_a_custom_metric_without_room_for_a_table(monkeypatch):
    monkeypatch.setattr(native_costs, "MAX_TABLE_SIZE", 0)
    X = np.random.default_rng(0).normal(size=(120, 3))
    found = kf.KMeansModel(X[:6], kf.Metric(cdist)).assign(X, size_max=20)
    assert_optimal(found.labels, cdist(X, X[:6]), 0, 20)


def test_a_far_center_does_not_blur_the_other_clusters(method):
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[0] = 1e12
    labels = kf.KMeansModel(X[:5]).assign(X, size_min=40).labels
    near = labels > 0
    assert_optimal(labels[near] - 1, cdist(X[near], X[1:5], "sqeuclidean"), 40, 40)


def test_metres_and_kilometres_give_one_partition():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    first, *others = (
        kf.kmeans(X * unit, 10, size_max=300, random_state=0).labels
        for unit in (1, 1e-3, 1e-9, 1e9)
    )
    assert (np.array(others) == first).all()


@pytest.mark.parametrize("metric", SCIPY_NAMES)
def test_one_result_on_every_machine(metric, fine_grain, monkeypatch):
    monkeypatch.setattr(native_costs, "MIN_FILTER_WORK", 0)
    X = np.random.default_rng(0).integers(1, 5, (4000, 5)).astype(np.float32)
    options = {"metric": metric, "init": X[:20], "size_max": 200, "max_iter": 4}
    expected = kf.kmeans(X, 20, n_threads=1, **options)
    try:
        for name in runner.instruction_sets():
            runner.use_instruction_set(name)
            fit = kf.kmeans(np.asfortranarray(X), 20, n_threads=3, **options)
            assert (fit.labels == expected.labels).all()
            assert fit.inertia == expected.inertia
    finally:
        machine.choose_instruction_set()


def test_limits_that_do_not_bind_change_nothing():
    X = np.random.default_rng(0).normal(size=(6000, 4))
    free, limited = (
        kf.kmeans(X, 8, init="k-means++", random_state=0, **limits)
        for limits in ({}, {"size_min": 1, "size_max": 3000})
    )
    assert (limited.labels == free.labels).all()
    assert (limited.centers == free.centers).all()
    assert limited.history == free.history


def test_predict_stays_the_closest_center():
    fit = kf.kmeans([0, 1, 2, 10], 2, init=[0, 10], size_max=2)
    assert fit.labels.tolist() == [0, 0, 1, 1]
    assert fit.predict([0, 1, 2, 10]).tolist() == [0, 0, 0, 1]


def test_weightless_rows_count_and_go_as_near_as_they_can():
    X, weights = [0, 10, 20, 19, 11, 1, 2], [1, 1, 1, 0, 0, 0, 0]
    found = kf.KMeansModel([0, 10, 20]).assign(X, sample_weight=weights, size_max=[2, 3, 3])
    assert found.labels.tolist() == [0, 1, 2, 2, 1, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_duplicates_come_to_rest(seed):
    random = np.random.default_rng(seed)
    X, weights = random.integers(0, 5, (600, 2)) / 10, random.integers(0, 3, 600)
    fit = kf.kmeans(X, 6, sample_weight=weights, size_max=100, init="random", random_state=seed)
    assert fit.stop_reason == "unchanged"
    assert (fit.sizes == 100).all()


def test_equal_rows_are_parted():
    fit = kf.kmeans(np.ones((5000, 2)), 10, size_min=500, random_state=0)
    assert (fit.sizes == 500).all()
    assert fit.inertia == 0


def test_an_empty_cluster_is_repaired():
    fit = kf.kmeans([0, 1, 2, 3, 4, 5], 3, init=[0, 5, 100], size_max=3)
    assert fit.sizes.all()


@pytest.mark.parametrize("limits", [{"size_max": [30, 0, 30]}, {"size_min": [20, 0, 20]}])
def test_limits_may_keep_a_cluster_empty(limits):
    X = np.random.default_rng(0).normal(size=(40, 2))
    fit = kf.kmeans(X, 3, init=X[:3], **limits)
    assert (fit.sizes[1], fit.stop_reason) == (0, "unchanged")


@pytest.mark.parametrize("size_max", [6, [0, 2, 2, 9, 9], [1, 1, 1, 1, 10]])
def test_too_few_distinct_rows(size_max):
    X, init = [1] * 10 + [7] * 2, [7, 7, 7, 1, 1]
    with pytest.warns(kf.KMeansWarning, match="only 2 distinct"):
        fit = kf.kmeans(X, 5, init=init, size_max=size_max)
    assert fit.inertia == 0
    assert (fit.sizes <= size_max).all()


def test_memory_does_not_grow_with_k():
    X = np.random.default_rng(0).random((100_000, 2))
    tracemalloc.start()
    try:
        sizes = kf.KMeansModel(X[:100]).assign(X, size_min=900, size_max=1100).sizes
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 900 <= sizes.min() <= sizes.max() <= 1100
    assert peak < 64 * len(X)


def test_limits_as_people_compute_them():
    model = kf.KMeansModel([0, 10])
    assert model.assign([0, 1, 2], size_max=np.ceil(3 / 2)).sizes.tolist() == [2, 1]
    assert model.assign([0, 1, 2], size_max=[1, np.inf]).sizes.tolist() == [1, 2]
    assert model.assign([0, 1, 2], size_max=(1, 10**30)).sizes.tolist() == [1, 2]
    assert model.assign([], size_max=1).sizes.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("limits", "error", "message"),
    [
        ({"size_min": 4}, ValueError, "needs 3 x 4 = 12 rows, but X has only 10"),
        ({"size_max": 3}, ValueError, "only 3 x 3 = 9 rows, but X has 10"),
        ({"size_max": [1, 2, 3]}, ValueError, r"1 \+ 2 \+ 3 = 6"),
        ({"size_min": [0, 5, 0], "size_max": 4}, ValueError, "5 for cluster 1.*size_max, 4"),
        ({"size_max": [5, 5]}, ValueError, "one for each of the 3 clusters"),
        ({"size_min": [1, -1, 1]}, ValueError, r"size_min\[1\] must be at least 0"),
        ({"size_max": 0.4}, TypeError, "size_max must be a whole number"),
        ({"size_max": np.nan}, TypeError, "size_max must be a whole number"),
        ({"size_max": "5"}, TypeError, "size_max must be a whole number"),
    ],
)
def test_bad_limits_are_explained(limits, error, message):
    with pytest.raises(error, match=message):
        kf.kmeans(np.arange(10), 3, **limits)


def test_what_limits_refuse():
    with pytest.raises(ValueError, match="does not work with sparse"):
        kf.kmeans(sparse.eye(4).tocsr(), 2, size_max=2)
    with pytest.raises(ValueError, match=r"does not work with kf\.Chunks"):
        kf.kmeans(kf.Chunks(lambda: iter([np.eye(4)])), 2, size_max=2)
    with pytest.raises(ValueError, match="up to 10000 clusters"):
        kf.kmeans(np.arange(20_002), 10_001, size_max=2)
    with pytest.raises(ValueError, match="NaN"):
        kf.KMeansModel([0, 1]).assign([0, 0, np.nan], size_max=2)


@pytest.mark.parametrize("size_max", [4, 500, [3, 500]])
def test_a_limit_that_was_meant_for_the_weights_is_refused(size_max):
    X, options = [0, 1, 2, 9], {"sample_weight": [300, 300, 300, 1], "size_max": size_max}
    with pytest.raises(ValueError, match="Sizes count rows"):
        kf.kmeans(X, 2, **options)
    with pytest.raises(ValueError, match="Sizes count rows"):
        kf.KMeansModel([0, 9]).assign(X, **options)
    options["size_max"] = [2, np.inf]
    assert kf.KMeansModel([0, 9]).assign(X, **options).sizes.tolist() == [2, 2]
