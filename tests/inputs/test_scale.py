"""The `scale` option."""

import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import kmeans_fast as kf

RANDOM = np.random.default_rng(0)
GROUP = np.arange(600) % 3
# The groups show only in the columns of small numbers.
FRAME = pd.DataFrame(
    {
        "income": RANDOM.normal(5e4, 1e4, 600),
        "share": GROUP * 0.3 + RANDOM.normal(0, 0.01, 600),
        "age": 30 + 10 * (GROUP == 1) + RANDOM.normal(0, 0.3, 600),
    }
)
X = FRAME.to_numpy()


def scale_of(rows, **options):
    return kf.kmeans(rows, 1, scale="standard", **options).model.scale


def test_standard_finds_groups_that_units_hide():
    def mixtures(**options):
        return len(set(zip(GROUP, kf.kmeans(X, 3, random_state=0, **options).labels, strict=True)))

    assert (mixtures(scale="standard"), mixtures()) == (3, 9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_is_dividing_first_with_centers_in_the_users_units(metric):
    scale = X.std(axis=0)
    fit = kf.kmeans(X, 5, metric=metric, scale="standard", init=X[:5])
    plain = kf.kmeans(X / scale, 5, metric=metric, init=X[:5] / scale)
    assert_array_equal(fit.labels, plain.labels)
    assert_array_equal(fit.predict(X), plain.labels)
    assert_allclose(fit.centers, plain.centers * scale)
    assert_allclose(fit.inertia, plain.inertia)
    assert_allclose(fit.model.transform(X), plain.model.transform(X / scale), atol=1e-12)
    assert_allclose(np.array(fit.history), np.array(plain.history), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "offset", "factor"),
    [("f8", 1.7e9, 1), ("f4", 1e5, 1), ("f8", 0, 1e-200), ("f8", 0, 1e140), ("i8", 2**52, 1)],
)
def test_deviation_is_right_at_any_offset_and_size(dtype, offset, factor):
    rows = (offset + factor * GROUP).astype(dtype)
    assert_allclose(scale_of(rows), [GROUP.std() * factor], rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_constant_column_is_left_as_it_is(dtype):
    parts = RANDOM.random((600, 7)).astype(dtype)
    total = (parts / parts.sum(axis=1, keepdims=True)).sum(axis=1)
    assert np.ptp(total) > 0
    rows = np.column_stack([GROUP, np.full(600, 0.1), np.zeros(600), total]).astype(dtype)
    assert_array_equal(scale_of(rows)[1:], 1)


def test_weights_count_as_copies_and_a_weightless_row_not_at_all():
    weights = RANDOM.integers(1, 4, 600)
    weighted = scale_of(np.vstack([np.full(3, 1e17), X]), sample_weight=[0, *weights])
    assert_allclose(weighted, X.repeat(weights, axis=0).std(axis=0))


def test_model_keeps_its_scale_for_next_month(tmp_path):
    fit = kf.kmeans(FRAME, 3, scale="standard", random_state=0)
    fit.model.save(tmp_path / "model.npz")
    later = FRAME.loc[GROUP != 1, ["age", "income", "share"]]  # with other deviations
    for model in kf.KMeansModel.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fit.model)):
        assert_array_equal(model.predict(later), fit.labels[GROUP != 1])
        assert_array_equal(kf.kmeans(later, 3, init=model).model.scale, fit.model.scale)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_divisors_are_matched_by_name(kind):
    fit = kf.kmeans(FRAME, 1, scale=kind({"age": 5, "income": 1e4, "share": 0.1}))
    assert fit.model.scale.tolist() == [1e4, 0.1, 5]


def test_divisors_are_copied():
    given = np.ones(3)
    model = kf.kmeans(X, 1, scale=given).model
    given[0] = 2
    assert model.scale[0] == 1


def test_rows_are_not_copied():
    rows = np.random.default_rng(0).random((20_000, 200), np.float32)
    tracemalloc.start()
    kf.kmeans(rows, 2, scale="standard", init=rows[:2], max_iter=1, max_memory=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        ("minmax", "must be one of 'standard'"),
        (True, "must be 'standard'"),
        ([1, 2], "each of 3 columns"),
        (2, "each of 3 columns"),
        ([1, 0, 1], "is 0.0 for column 'share'"),
        ([1, 1, np.nan], "is nan for column 'age'"),
        ({"age": 1, "income": 1}, "no divisor for the columns 'share'"),
    ],
)
def test_bad_scale_is_named(scale, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        kf.kmeans(FRAME, 3, scale=scale)


def test_missing_values_are_blamed_on_their_column_alone():
    with pytest.raises(ValueError, match=r"NaN .* row 7: 1 in column 'age'(?!,)"):
        scale_of(FRAME.assign(age=FRAME.age.where(FRAME.index != 7)))


PRICES = np.random.default_rng(2).uniform(1, 500, (2, 600)).round(2)


def totals(dtype, size=1):
    parts = np.random.default_rng(1).dirichlet(np.ones(9), 600).astype(dtype)
    return (parts * dtype(size)).sum(axis=1)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(
    "noise",
    [
        totals(np.float32, 1e8),
        totals(np.float32, -3e20),
        totals(np.float64, 1e20),
        totals(np.float32).astype(np.float64),
        totals(np.float32, 1e5).astype(np.float64),
        100 - totals(np.float32, 100),
        np.diff(1.7e9 + np.arange(601) * 0.1),
        np.diff(np.arange(601) * 0.1),
        (PRICES[0] + PRICES[1]) - PRICES[0] - PRICES[1],
        1 - totals(np.float32),
        1 - totals(np.float64),
    ],
)
def test_rounding_noise_decides_nothing_even_beside_a_weightless_row(noise, form):
    rows = np.column_stack([noise, GROUP.astype(noise.dtype)])
    assert np.ptp(noise) > 0
    for extra in np.empty((0, 2)), [[12345.678, 9]]:
        given = form(np.vstack([rows, extra], dtype=noise.dtype))
        weights = np.arange(given.shape[0]) < 600
        fit = kf.kmeans(given, 3, scale="standard", sample_weight=weights, random_state=0)
        assert len(set(zip(GROUP, fit.labels[:600], strict=True))) == 3
        assert fit.inertia < 1e-6


@pytest.mark.parametrize(
    "column",
    [
        *(1e7 + GROUP, 20240102.0 + 2 * GROUP, 20240104.0 + 4 * (GROUP % 2)),
        *(1.7e9 + 4 * GROUP, 1.7e9 + 512 * (GROUP % 2), 1.7e9 + GROUP / 1000),
        *(1e-9 * GROUP, 1e-14 * PRICES[0], GROUP / 4, GROUP / 2**15, 0.1 + 1e-9 * GROUP),
        (5e-7 + 1e-11 * GROUP).astype(np.float32).astype(np.float64),
    ],
)
def test_small_real_differences_are_not_taken_for_noise(column):
    assert_allclose(scale_of(column), [column.std()], rtol=1e-6)


def test_what_a_subtraction_left_is_found_in_streams_too():
    rows = np.column_stack([np.diff(start + np.arange(601) * 0.1) for start in (0, 1.7e9)])
    for given in rows, kf.Chunks(lambda: np.split(rows, 6)), da.from_array(rows, (100, 2)):
        assert scale_of(given).tolist() == [1, 1]
