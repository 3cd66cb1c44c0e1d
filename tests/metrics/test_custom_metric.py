"""kf.Metric: what the user's functions are given, and what they may give back."""

import numpy as np
import pytest
import reference
import reference_metrics
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import kmeans_fast as kf

X = np.random.default_rng(0).normal(size=(200, 3))


def chebyshev(rows, centers):
    return abs(rows[:, None] - centers).max(axis=2)


def median(rows, weights):
    return np.median(rows, axis=0)


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.integers(1, 6))
def test_every_step_is_the_references(seed, d, k):
    random = np.random.default_rng(seed)
    rows, weights = random.normal(size=(30, d)), random.integers(1, 4, 30).tolist()
    start = random.normal(size=(k, d))
    fit = kf.kmeans(rows, k, metric=kf.Metric(chebyshev), init=start, sample_weight=weights)
    states = reference.lloyd(
        rows.tolist(), start.tolist(), weights, 40, reference_metrics.chebyshev
    )
    states = reference_metrics.until_cycle(states)
    assert [step.inertia for step in fit.history] == pytest.approx([s.inertia for s in states])


def test_a_cycle_ends_the_run_at_its_best_state():
    def push(rows, weights):
        """Each cluster pushes its center so that the middle row changes sides."""
        return rows.mean(axis=0) + (-4 if rows[0, 0] == 0 else 3) * (len(rows) == 2)

    metric = kf.Metric(chebyshev, push)
    fit = kf.kmeans([0, 5, 10], 2, metric=metric, init=[-15, 29])
    assert fit.stop_reason == "cycle"
    assert [step.inertia for step in fit.history] == [54, 6.5, 5.5, 6.5]
    assert (fit.inertia, fit.centers.tolist()) == (5.5, [[0], [10.5]])
    assert fit.labels.tolist() == [0, 0, 1]


def test_functions_and_names_match_the_built_in_metric():
    built_in = kf.kmeans(X, 6, metric="manhattan", init=X[:6])
    for distances in ("manhattan", lambda rows, centers: cdist(rows, centers, "cityblock")):
        fit = kf.kmeans(X, 6, metric=kf.Metric(distances, median), init=X[:6])
        assert np.array_equal(fit.centers, built_in.centers)
        assert fit.inertia == pytest.approx(built_in.inertia)


def test_named_cosine_takes_zero_rows_and_a_mean_of_zero():
    rows = np.array([[1, 0], [-1, 0], [0, 0]] * 2000)
    fit = kf.kmeans(rows, 2, metric=kf.Metric("cosine"), init="random", random_state=0)
    assert (sorted(fit.centers.tolist()), fit.inertia) == ([[-1, 0], [1, 0]], 2000)
    assert kf.kmeans(rows, 1, metric=kf.Metric("cosine"), init=[[0, 1]]).inertia == 6000


def test_each_pass_sees_each_row_once_a_block_at_a_time():
    rows, calls = np.random.default_rng(0).integers(99, size=(20_000, 2), dtype="u1"), []

    def distances(rows, centers):
        calls.append(len(rows))
        assert rows.dtype == centers.dtype == np.float64
        return cdist(rows, centers)

    kf.kmeans(rows, 40, metric=kf.Metric(distances), init=rows[:40], max_iter=2)
    assert sum(calls) == 3 * len(rows)
    assert max(calls) < len(rows)


def test_functions_get_scaled_copies_of_rows_that_have_weight():
    rows, weights, seen = np.array([[10.0, 1], [30, 3], [99, 9]]), np.array([1.0, 3, 0]), []

    def distances(rows, centers):
        found = cdist(rows, centers)
        rows[:], centers[:] = -1, -1
        return found

    def center(rows, weights):
        seen.append((rows.tolist(), weights.tolist()))
        found = np.average(rows, axis=0, weights=weights)
        rows[:], weights[:] = -1, -1
        return found

    metric = kf.Metric(distances, center)
    fit = kf.kmeans(rows, 1, metric=metric, scale=[10, 1], sample_weight=weights, init=rows[:1])
    assert seen == [([[1, 1], [3, 3]], [1, 3])]
    assert fit.centers.tolist() == [[25, 2.5]]
    assert (rows.min(), weights.min()) == (1, 0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda found: found.T, r"shape \(2, 200\).*here \(200, 2\)"),
        (lambda found: found[:, 0], r"shape \(200,\)"),
        (lambda found: found * np.nan, "NaN for the row"),
        (lambda found: found - 1, "a negative value"),
        (lambda found: found + np.inf, "inf for the row"),
        (lambda found: found * 1j, "complex"),
        (lambda found: None, "None"),
    ],
)
def test_bad_distances_name_the_function(spoil, message):
    def my_distances(rows, centers):
        return spoil(cdist(rows, centers))

    with pytest.raises((ValueError, TypeError), match=f"my_distances.*{message}"):
        kf.kmeans(X, 2, metric=kf.Metric(my_distances), init=X[:2])


@pytest.mark.parametrize(
    ("answer", "message"),
    [(1.0, r"shape \(\)"), ([0, np.nan, 0], "NaN"), ([1e60] * 3, "too large"), (None, "None")],
)
def test_a_bad_center_names_the_function(answer, message):
    def my_center(rows, weights):
        return answer

    with pytest.raises((ValueError, TypeError), match=f"my_center.*{message}"):
        kf.kmeans(X.astype("f4"), 2, metric=kf.Metric("euclidean", my_center), init=X[:2])


@pytest.mark.parametrize("arguments", [(3,), ("no such metric",), (chebyshev, "median")])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises((ValueError, TypeError), match="must be"):
        kf.Metric(*arguments)


@pytest.mark.parametrize("metric", [kf.Metric(chebyshev), kf.Metric("manhattan", median)], ids=str)
def test_a_function_cannot_be_saved(metric, tmp_path):
    with pytest.raises(ValueError, match="hold no code"):
        kf.KMeansModel(X[:2], metric).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
