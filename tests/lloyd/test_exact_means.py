"""Each column of a center is its rows' mean, whatever passed through the cluster."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array

import kmeans_fast as kf
from kmeans_fast._sources.assignment import Assignment

FILL = 9.96921e36  # NetCDF marks gaps with this.


def exact_mean(column, weights):
    total = sum(Fraction(w) * Fraction(x) for w, x in zip(weights, column, strict=True))
    return float(total / sum(map(Fraction, weights)))


def in_chunks(rows):
    return kf.Chunks(lambda: iter(np.array_split(rows, 3)))


@pytest.mark.parametrize("form", [np.asarray, csr_array, in_chunks])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("remainder", [3, 1e-30, 0])
def test_a_huge_column_hides_no_residue_in_another(instruction_set, form, weighted, remainder):
    """All rows but the first leave cluster 0, and take that column's huge values with them."""
    random = np.random.default_rng(0)
    leavers = np.append(FILL * random.uniform(0.5, 0.54, 30), 0.6 * FILL)
    X = np.zeros((32, 11))
    X[0, 0], X[0, 9], X[1:, 9] = 30 * FILL, remainder, leavers
    weights = random.uniform(0.1, 1, 32) if weighted else np.ones(32)
    start = np.zeros((2, 11))
    start[:, 9] = 0.45 * FILL, 0.65 * FILL
    fit = kf.kmeans(form(X), 2, init=start, sample_weight=weights if weighted else None)
    assert fit.labels.tolist() == [0] + [1] * 31
    assert fit.centers[0].tolist() == X[0].tolist()
    assert fit.centers[1, 9] == pytest.approx(exact_mean(leavers, weights[1:]), rel=4e-16)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("seed", range(12))
def test_values_of_any_size_and_sign(form, seed):
    random = np.random.default_rng(seed)
    X = 10.0 ** random.choice([-20, 0, 20, 37], (60, 4), p=[0.3, 0.5, 0.1, 0.1])
    X *= random.normal(size=X.shape) * (random.random(X.shape) < 0.7)
    weights = random.uniform(0.1, 1, 60)
    fit = kf.kmeans(form(X), 9, init="uniform", sample_weight=weights, random_state=seed)
    assert fit.stop_reason == "unchanged"
    for cluster, center in enumerate(fit.centers):
        rows = fit.members(cluster)
        means = [exact_mean(column, weights[rows]) for column in X[rows].T]
        assert center.tolist() == pytest.approx(means, rel=1e-15, abs=0)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_columns_of_zeros_do_not_make_ordinary_rows_be_summed_again(monkeypatch, form, metric):
    random = np.random.default_rng(0)
    X = random.random((2000, 30)) * (random.random((2000, 30)) < np.linspace(0, 1, 30) ** 4)
    passes, accumulate = [], Assignment.accumulate

    def counted(assignment, afresh):
        passes.append(afresh)
        return accumulate(assignment, afresh)

    monkeypatch.setattr(Assignment, "accumulate", counted)
    assert kf.kmeans(form(X), 20, init=X[:20], metric=metric).n_iter > 5
    assert sum(passes) == 1
