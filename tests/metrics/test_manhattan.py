"""k-medians, held to the reference, to SciPy's distances and to NumPy's median."""

import numpy as np
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from reference_metrics import manhattan, median
from scipy.spatial.distance import cdist

import kmeans_fast as kf
from kmeans_fast._native import runner

seeds = st.integers(0, 2**32 - 1)


def kmedians(X, k, **options):
    return kf.kmeans(X, k, metric="manhattan", **options)


def median_of(X, weights=None, **options):
    return kmedians(X, 1, sample_weight=weights, init=X[:1], max_iter=1, **options).centers[0]


@given(seeds, st.integers(1, 19), st.integers(1, 6), st.sampled_from(["none", "whole", "any"]))
def test_every_step_is_the_references(seed, d, k, weighting):
    random = np.random.default_rng(seed)
    X = random.normal(size=(40, d)).round(random.choice([0, 9]))  # Whole numbers bring ties.
    weights = {"none": np.ones(40), "whole": random.integers(4, size=40), "any": random.random(40)}
    start, steps = random.normal(size=(k, d)).round() * 2, []
    assume(len(np.unique(X[weights[weighting] > 0], axis=0)) >= k)
    given_weights = None if weighting == "none" else weights[weighting]
    fit = kmedians(X, k, init=start, sample_weight=given_weights, callback=steps.append)
    states = reference.lloyd(
        X.tolist(), start.tolist(), weights[weighting].tolist(), cost=manhattan, center_of=median
    )
    assert [step.centers.tolist() for step in steps] == [state.centers for state in states]
    assert [step.inertia for step in steps] == pytest.approx([state.inertia for state in states])
    assert fit.labels.tolist() == states[-1].labels


def test_distances_are_canonical(instruction_set):
    X = np.random.default_rng(0).normal(size=(9, 21))
    distances = kf.KMeansModel(X[:4], "manhattan").transform(X)
    assert distances.tolist() == [[manhattan(row, center) for center in X[:4]] for row in X]


HARD_ROWS = {
    "plain": lambda X, random: X,
    "whole numbers": lambda X, random: (X * 2).round(),
    "offset": lambda X, random: X + 1.7e9,
    "far groups": lambda X, random: (X + random.choice([-1e5, 1e5], (len(X), 1))).astype("f4"),
    "tiny": lambda X, random: X * 1e-140,
    "huge": lambda X, random: X * 1e140,
    "float32, large": lambda X, random: (X * 1e30).astype("f4"),
    "one huge row": lambda X, random: np.vstack([X[:-1], X[-1:] * 1e100]),
}


@pytest.mark.parametrize("kind", HARD_ROWS)
@pytest.mark.parametrize(("d", "k"), [(2, 90), (17, 21), (130, 7)])
def test_filter_and_bounds_give_exact_labels(kind, d, k, instruction_set):
    random = np.random.default_rng(d)
    X = HARD_ROWS[kind](random.normal(size=(1200, d)) * (4 if d == 2 else 1), random)
    fit = kmedians(X, k, init=X[:k], max_iter=6)
    distances = fit.model.transform(X)
    assert np.array_equal(fit.labels, distances.argmin(axis=1))
    assert np.array_equal(fit.distances, distances.min(axis=1))


@pytest.mark.parametrize("d", [3, 40, 3000])
def test_near_ties_go_to_the_canonical_distance(d, instruction_set):
    random = np.random.default_rng(0)
    # Every center is the same terms away from a row, summed in another order.
    centers = random.permuted(np.tile(random.normal(size=d), (12, 1)), axis=1)
    X = random.normal(size=(300, 1)) + random.random((300, d)) * 1e-8
    model = kf.KMeansModel(centers, "manhattan")
    assert np.array_equal(model.assign(X).labels, model.transform(X).argmin(axis=1))


@pytest.mark.parametrize("weighted", [False, True])
def test_one_seed_gives_one_result(weighted, instruction_set, n_threads):
    random = np.random.default_rng(0)
    X = random.laplace(size=(1500, 19))
    options = {"sample_weight": random.random(1500) if weighted else None, "max_iter": 5}
    fit = kmedians(X, 9, init="k-means++", random_state=0, n_threads=n_threads, **options)
    runner.use_instruction_set("baseline")
    plain = kmedians(
        np.asfortranarray(X), 9, init="k-means++", random_state=0, max_memory=0, **options
    )
    assert np.array_equal(fit.centers, plain.centers)
    assert (fit.inertia, fit.history) == (plain.inertia, plain.history)


@given(seeds, st.integers(1, 300), st.sampled_from(["f8", "f4", ">f4", "f2", "u1", "i8", "?"]))
def test_the_center_is_numpys_median(instruction_set, seed, n, dtype):
    random = np.random.default_rng(seed)
    X = (random.random((n, 35)) * random.choice([2, 200])).astype(dtype)
    X[:, 0].sort()
    found = median_of(X)
    assert np.array_equal(found, np.median(X.astype(found.dtype), axis=0))


@given(seeds, st.integers(1, 60))
def test_whole_weights_repeat_rows(instruction_set, seed, n):
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(n, 5)).round(1), random.integers(1, 4, n)
    assert np.array_equal(median_of(X, weights), np.median(X.repeat(weights, axis=0), axis=0))


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 1e-100, 1e100])
def test_equal_weights_change_nothing(weight):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    assert np.array_equal(median_of(X, np.full(1000, weight)), np.median(X, axis=0))


def test_a_huge_cluster_is_copied_in_narrow_panels():
    X = np.random.default_rng(0).random((500_000, 9), np.float32)
    assert np.array_equal(median_of(X, n_threads=1), np.median(X, axis=0))


def test_a_row_without_weight_is_not_a_middle_value():
    assert median_of(np.array([[0.0], [1], [10]]), [1, 0, 1]) == [5]


def test_outliers_do_not_move_the_centers():
    fit = kmedians([1, 2, 3, 101, 102, 103, 104, 1e9], 2, init=[0, 100])
    assert fit.centers.ravel().tolist() == [2, 103]


def test_a_scale_weighs_columns_and_leaves_the_medians_exact():
    X, scale = np.random.default_rng(0).normal(size=(600, 3)), np.array([0.1, 3, 7])
    fit = kmedians(X, 5, scale=scale, random_state=0)
    assert np.array_equal(fit.labels, cdist(X / scale, fit.centers / scale, "cityblock").argmin(1))
    assert np.array_equal(fit.centers, [np.median(X[fit.members(j)], axis=0) for j in range(5)])


@pytest.mark.parametrize("weighted", [False, True])
def test_seeding_draws_as_the_plain_algorithm_does(weighted):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 24)) + random.integers(5, size=(2000, 1)) * 4
    options = {"init": "k-means++", "max_iter": 0, "random_state": 1}
    options["sample_weight"] = random.random(2000) if weighted else None
    plain = kf.Metric(lambda rows, centers: cdist(rows, centers, "cityblock"))
    assert np.array_equal(
        kmedians(X, 20, **options).centers, kf.kmeans(X, 20, metric=plain, **options).centers
    )
