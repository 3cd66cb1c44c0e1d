"""The scores, against scikit-learn and against their own invariances."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics

import kmeans_fast as kf
from kmeans_fast import scores
from kmeans_fast._native import runner

SCORES = [scores.silhouette, scores.calinski_harabasz, scores.davies_bouldin]
every_score = pytest.mark.parametrize("score", SCORES)


def blobs(n=150, d=5, k=4):
    """On a grid of 1/64, so that the tests' offsets and types lose nothing."""
    random = np.random.default_rng(0)
    labels = random.permutation(n) % k
    return np.rint(64 * (random.normal(size=(n, d)) + 3 * labels[:, None] - 2)) / 64, labels


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize(("n", "d", "k"), [(3, 2, 2), (67, 3, 40), (1100, 3, 2), (70, 600, 5)])
def test_silhouettes_equal_scikit_learns(instruction_set, metric, n, d, k):
    X, labels = blobs(n, d, k)
    X[0] = 0  # A row of zeros has no direction.
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    assert_allclose(scores.silhouette_samples(X, labels, metric=metric), expected, atol=1e-10)
    assert scores.silhouette(X, labels, metric=metric) == pytest.approx(expected.mean())


@pytest.mark.parametrize(("n", "d", "k"), [(6, 1, 2), (300, 9, 3), (1200, 2, 1100)])
def test_center_scores_equal_scikit_learns(n, d, k):
    X, labels = blobs(n, d, k)
    assert scores.calinski_harabasz(X, labels) == pytest.approx(
        metrics.calinski_harabasz_score(X, labels)
    )
    assert scores.davies_bouldin(X, labels) == pytest.approx(
        metrics.davies_bouldin_score(X, labels)
    )


def test_a_users_metric():
    X, labels = blobs()
    metric = kf.Metric(lambda rows, centers: cdist(rows, centers, "chebyshev"))
    expected = metrics.silhouette_samples(X, labels, metric="chebyshev")
    assert_allclose(scores.silhouette_samples(X, labels, metric=metric), expected, atol=1e-12)


@pytest.mark.parametrize("k", [2, 70])
def test_the_same_bits_everywhere(instruction_set, n_threads, k):
    X, labels = np.random.default_rng(1).normal(size=(1100, 5)), np.arange(1100) % k
    found = scores.silhouette_samples(X, labels, n_threads=n_threads)
    runner.use_instruction_set(runner.instruction_sets()[0])
    assert_array_equal(found, scores.silhouette_samples(np.asfortranarray(X), labels, n_threads=1))


@every_score
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1.7e9,
        lambda X: (X + 1e5).astype(np.float32),
        lambda X: X * 1e148,
        lambda X: X * 1e-140,
        lambda X: (X * 64).astype(">i2"),
        lambda X: X.tolist(),
        pd.DataFrame,
        pl.DataFrame,
        sparse.csr_array,
        sparse.coo_matrix,
    ],
)
def test_offset_unit_and_form_do_not_matter(score, change):
    X, labels = blobs()
    assert score(change(X), labels) == pytest.approx(score(X, labels), rel=1e-6)


def test_clusters_far_from_each_other_keep_their_digits():
    X, labels = blobs()
    near, far = (X + offset * (labels[:, None] > 1) for offset in (1e3, 1e12))
    assert_allclose(scores.silhouette_samples(far, labels), scores.silhouette_samples(near, labels))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_where_a_cluster_has_no_mean_direction(form):
    X = np.array([[1.0, 0], [-1, 0], [0, 0], [0, 0], [1, 2], [1, 3]])
    labels = [0, 0, 1, 1, 2, 2]
    expected = metrics.silhouette_samples(X, labels, metric="cosine")
    assert_allclose(
        scores.silhouette_samples(form(X), labels, metric="cosine"), expected, atol=1e-12
    )


@every_score
def test_scale(score):
    X, labels = blobs()
    X = X * [1, 10, 100, 1000, 1e4]
    assert score(X, labels, scale="standard") == pytest.approx(score(X / X.std(axis=0), labels))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "score", [*SCORES, lambda *a, **k: scores.silhouette(*a, metric="cosine", **k)]
)
def test_whole_weights_are_copies_and_equal_fractions_are_none(score, form):
    X, labels = blobs(260)
    weights = np.random.default_rng(2).integers(0, 4, len(X)) * (labels != 1)
    copied = score(X.repeat(weights, axis=0), labels.repeat(weights))
    assert score(form(X), labels, sample_weight=weights) == pytest.approx(copied)
    assert score(form(X), labels, sample_weight=np.full(len(X), 1e-3)) == pytest.approx(
        score(X, labels)
    )


@pytest.mark.parametrize(
    "rename",
    [
        lambda labels: labels - 1,
        lambda labels: labels * 10**15,
        lambda labels: labels.astype(np.uint64) * 2,
        lambda labels: labels / 4,
        lambda labels: labels[:, None],
        lambda labels: labels.astype(str),
        lambda labels: [[1, "1", "b", 2.5][label] for label in labels],
        lambda labels: pd.Series(labels.astype(str), dtype="category"),
        lambda labels: pd.Series(labels, dtype="Int64"),
        lambda labels: pl.Series(labels.astype(str)),
        lambda labels: np.array(list(labels), object),
    ],
)
def test_labels_of_any_kind(rename):
    X, labels = blobs()
    assert_array_equal(
        scores.silhouette_samples(X, rename(labels)), scores.silhouette_samples(X, labels)
    )


def test_a_sample_keeps_small_clusters_without_overrating_them():
    X, labels = blobs(4000, 2, 2)
    # The small cluster is the nearest neighbor of every other row, and scores 1 itself.
    X[:3], labels[:3] = -0.5, 2
    exact = scores.silhouette(X, labels)
    sampled = [scores.silhouette(X, labels, sample_size=300, random_state=s) for s in range(10)]
    assert np.mean(sampled) == pytest.approx(exact, abs=0.02)
    assert len(set(sampled)) == 10
    assert sampled[0] == scores.silhouette(X, labels, sample_size=300, random_state=0)
    assert scores.silhouette(X, labels, sample_size=4000) == exact


def test_rows_that_coincide():
    labels = [0, 0, 1, 1]
    assert [score([1, 1, 5, 5], labels) for score in SCORES] == [1, np.inf, 0]
    assert [score([1, 1, 1, 1], labels) for score in SCORES] == [0, 0, 0]


@every_score
@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        ([1, 2, 3], [0, 1], "each of the 3 rows"),
        ([1, 2, 3], kf.kmeans([1, 2, 3], 2), r"\.labels"),
        ([1, 2, 3], [0, 0, 0], "has 1 for 3 rows"),
        ([1, 2, 3], [0, 1, 2], "has 3 for 3 rows"),
        ([1, 2, 3], [0, np.nan, 0], "missing values, the first in row 1"),
        ([1, 2, 3], ["a", "b", None], "missing values, the first in row 2"),
        ([1, 2, 3], pd.Series(["a", pd.NA, "b"], dtype="string"), "first in row 1"),
        ([1, 2, 3], np.ma.masked_equal([0, 1, 9], 9), "first in row 2"),
        ([1, np.nan, 3], [0, 0, 1], "NaN"),
        ([], [], "no rows"),
    ],
)
def test_bad_input(score, X, labels, message):
    with pytest.raises(ValueError, match=message):
        score(X, labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["one heavy row", "long tail", "heavy edge", "fractions"])
def test_a_sample_is_drawn_by_weight(kind, metric):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=3000)
    offsets = random.normal(size=(3000, 2))
    X = np.array([[3, 3], [7, 3], [3, 7]])[labels] + offsets
    weights = {
        "one heavy row": np.append(3000, np.ones(2999)),
        "long tail": random.lognormal(0, 3, 3000),
        "heavy edge": np.where(offsets[:, 0] > 2.3, 200, 1),
        "fractions": np.where(offsets[:, 0] > 2.3, 1e-3, 1e-5),
    }[kind]
    options = {"sample_weight": weights, "metric": metric}
    found = [
        scores.silhouette(X, labels, sample_size=800, random_state=seed, **options)
        for seed in range(5)
    ]
    assert_allclose(found, scores.silhouette(X, labels, **options), atol=0.04)


@every_score
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("copies", [1e9, 1e12])
def test_heavy_weights_on_huge_rows(score, form, copies):
    X, labels = blobs()
    weights = copies * (1 + np.arange(len(X)) % 3)
    found = score(form(X * 9e148), labels, sample_weight=weights)
    assert found == pytest.approx(score(X, labels, sample_weight=weights), rel=1e-12)


@pytest.mark.parametrize("unit", [1, 8e148])
@pytest.mark.parametrize("copies", [1e9, 1e12])
def test_a_heavy_weight_is_that_many_copies(unit, copies):
    X, labels, weights = unit * np.array([0, 2, 10, 12]), [0, 0, 1, 1], np.full(4, copies)
    found = [score(X, labels, sample_weight=weights) for score in SCORES]
    # Within its cluster, a row is 2 from the copies of the other row, and 0 from its own.
    own = 2 * copies / (2 * copies - 1)
    expected = [1 - (own / 11 + own / 9) / 2, 25 * (4 * copies - 2), 0.2]
    assert_allclose(found, expected, rtol=1e-14)
