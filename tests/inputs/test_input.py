"""The forms that rows come in, and the errors for those that cannot be used."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import bits, blobs, noise
from scipy.sparse import csr_array

import kmeans_fast as kf

WHOLE = np.random.default_rng(0).integers(100, size=(900, 3))
CLEAN = WHOLE.astype(np.float64)
NAMES = ("a", "b", "c")
COLUMNS = dict(zip(NAMES, WHOLE.T, strict=True))
FRAME = pd.DataFrame(COLUMNS)
LIBRARIES = pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
)


def fit_to(X, **options):
    return kf.kmeans(X, 5, init="k-means++", random_state=0, **options)


@pytest.mark.parametrize("code", "?bBhHiIqQefdg")
def test_every_type_and_layout_gives_the_fit_of_a_clean_copy(code):
    values = (WHOLE % 2 if code == "?" else WHOLE).astype(code)
    right = fit_to(values.astype(np.float32 if code in "ef" else np.float64))
    unaligned = np.frombuffer(b"." + values.tobytes(), code, offset=1).reshape(values.shape)
    backwards = np.repeat(values[::-1, ::-1], 2, axis=0)[::-2, ::-1]
    swapped = values.astype(values.dtype.newbyteorder())
    for X in (values, values.copy("F"), unaligned, backwards, swapped):
        before = X.copy()
        assert bits(fit_to(X)) == bits(right)
        assert np.array_equal(right.predict(X), right.labels)
        assert right.predict(X[5]) == right.labels[5]
        assert np.array_equal(X, before)
    assert values.flags.writeable


FORMS = {
    "lists": WHOLE.tolist(),
    "tuples": tuple(map(tuple, CLEAN)),
    "list of arrays": list(CLEAN),
    "objects": WHOLE.astype(object),
    "decimals": [[Decimal(x) for x in row] for row in WHOLE.tolist()],
    "nothing masked": np.ma.array(CLEAN, mask=False),
    "memoryview": memoryview(CLEAN),
    "pandas": FRAME,
    "pandas nullable": FRAME.astype({"a": "Int64", "b": "Float64", "c": "UInt8"}),
    "pandas arrow": FRAME.astype({"a": "int64[pyarrow]", "b": "double[pyarrow]"}),
    "pandas sparse": FRAME.astype("Sparse[float]"),
    "pandas objects": FRAME.astype(object).assign(a=[Decimal(int(x)) for x in WHOLE[:, 0]]),
    "pandas vectors": pd.Series(list(CLEAN)),
    "polars": pl.DataFrame(COLUMNS),
    "polars mixed": pl.DataFrame(COLUMNS).cast({"a": pl.Decimal(5, 1), "b": pl.Float32}),
    "polars wide integers": pl.DataFrame(COLUMNS).cast(pl.Int128),
    "polars lists": pl.Series(WHOLE.tolist()),
    "polars arrays": pl.Series(CLEAN),
    "arrow": pa.table(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_give_the_fit_of_the_array(form):
    right = fit_to(CLEAN)
    assert bits(fit_to(FORMS[form])) == bits(right)
    assert np.array_equal(right.predict(FORMS[form]), right.labels)


@pytest.mark.parametrize("flat", [list, np.array, pd.Series, pl.Series])
def test_a_flat_sequence_is_one_column_or_the_weights(flat):
    column = WHOLE[:, 0].tolist()
    assert bits(fit_to(flat(column))) == bits(fit_to(CLEAN[:, :1]))
    weighted = fit_to(CLEAN, sample_weight=CLEAN[:, 0])
    assert bits(fit_to(CLEAN, sample_weight=flat(column))) == bits(weighted)


@pytest.mark.parametrize("layout", ["uint8", "fortran", "memmap"])
def test_an_array_is_read_in_place(layout, tmp_path):
    X = np.random.default_rng(0).integers(256, size=(20_000, 400), dtype=np.uint8)
    if layout == "memmap":
        np.save(tmp_path / "rows.npy", X)
        X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    X = X.astype(np.float16, order="F") if layout == "fortran" else X
    tracemalloc.start()
    try:
        kf.kmeans(X, 3, init=X[:3], max_iter=2, max_memory=0).predict(X)
        assert tracemalloc.get_traced_memory()[1] < X.size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("d", "k"), [(2, 300), (16, 30), (128, 10), (128, 1000)])
def test_memory_grows_by_no_more_than_the_default_budget(d, k):
    def peak(n):
        X = noise(n, d, np.float32)
        tracemalloc.start()
        try:
            kf.kmeans(X, k, init=X[:k], max_iter=2)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    n = 2_000_000 // (d + 16)
    assert peak(2 * n) - peak(n) <= 1.02 * n * (8 + max(16 + 1.5 * d, 4 * d))


@LIBRARIES
def test_columns_are_matched_by_name(frame):
    fit = fit_to(frame(COLUMNS))
    assert fit.model.columns == NAMES
    shuffled = {"note": ["text"] * 900, **dict(reversed(COLUMNS.items()))}
    assert np.array_equal(fit.predict(frame(shuffled)), fit.labels)
    assert np.array_equal(fit.predict(CLEAN), fit.labels)
    with pytest.raises(ValueError, match="lacks the model's columns 'b', 'c'"):
        fit.predict(frame({"a": [1], "x": [2], "y": [3]}))


def test_names_order_a_single_row_a_start_and_a_scale():
    fit, backwards = fit_to(FRAME), FRAME[["c", "b", "a"]]
    assert [fit.predict(backwards.iloc[i]) for i in range(9)] == fit.labels[:9].tolist()
    assert np.array_equal(kf.kmeans(FRAME, 5, init=backwards[:5], max_iter=0).centers, CLEAN[:5])
    assert fit_to(FRAME, scale=pd.Series({"c": 3, "b": 2, "a": 1})).model.scale.tolist() == [
        1,
        2,
        3,
    ]


def test_numbered_columns_go_by_position_and_repeated_names_are_refused():
    fit = fit_to(FRAME)
    assert np.array_equal(fit.predict(pd.DataFrame(CLEAN)), fit.labels)
    with pytest.raises(ValueError, match="'a' repeat"):
        fit.predict(FRAME[["a", "b", "c", "a"]])


@LIBRARIES
def test_a_frame_keeps_its_type(frame):
    model = kf.KMeansModel([0.4, 3.3])
    assert model.quantize(frame({"a": np.int16([1, 3])})).dtype == np.int16
    assert kf.kmeans(frame({"a": np.float32([1, 3])}), 1).centers.dtype == np.float32


@LIBRARIES
def test_text_and_gaps_in_a_frame_are_named(frame):
    dates = np.array(["2020-01-01"] * 2, "datetime64[ms]")
    with pytest.raises(TypeError, match="X has columns that are not numbers: 'city', 'when'"):
        kf.kmeans(frame({"a": [1, 2], "city": ["1", "2"], "when": dates}), 1)
    gaps = frame({"a": [1, 2, None], "b": [1, 2, 3], "c": [True, None, None]})
    with pytest.raises(ValueError, match=r"NaN.*row 1: 1 in column 'a', 2 in column 'c'"):
        kf.kmeans(gaps, 1)


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "int64[pyarrow]", "boolean", object])
def test_a_nullable_column_with_a_gap(dtype):
    with pytest.raises(ValueError, match=r"NaN.*row 2: 1 in column 'a'"):
        kf.kmeans(pd.DataFrame({"a": pd.array([1, 0, pd.NA], dtype)}), 1)


@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, "NaN"), (-np.inf, "infinity"), (2e150, r"beyond 1e\+150")]
)
@pytest.mark.parametrize(("n", "d", "k"), [(20, 2, 2), (80_000, 2, 300), (1500, 120, 9)])
def test_every_call_finds_values_out_of_range(value, words, n, d, k):
    X, _ = blobs(n, d, k)
    model = kf.KMeansModel(X[:k])
    X[[n - 7, n - 2], 1] = X[n - 2, 0] = value
    calls = [
        *(model.predict, model.assign, model.transform, model.quantize),
        lambda X: model.nearest_centers(X, 1),
        lambda X: model.nearest_centers(X, min(k, 65)),
        lambda X: model.transform(csr_array(X)),
        lambda X: model.nearest_centers(csr_array(X), 2),
        lambda X: kf.kmeans(X, k),
        lambda X: kf.kmeans(X, k, init=model),
        lambda X: kf.kmeans(X, k, init=model, sample_weight=np.arange(n) < k),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"{words}.*row {n - 7}: 1 in column 0, 2 in column 1"):
            call(X)


@pytest.mark.parametrize("n_rows", [1, 4])
def test_a_few_queries_among_many_centers_are_checked_and_exact(n_rows):
    centers, _ = blobs(20_000, 12, 5)
    model, X = kf.KMeansModel(centers), centers[7 : 7 + n_rows] + 1e-9
    assert model.predict(X).tolist() == list(range(7, 7 + n_rows))
    assert np.array_equal(model.transform(X), model.transform(centers[7:27] + 1e-9)[:n_rows])
    X[-1, 3] = np.nan
    for call in (model.predict, model.transform, lambda X: model.nearest_centers(X, 2)):
        with pytest.raises(ValueError, match=f"NaN.*row {n_rows - 1}"):
            call(X)


BAD_ROWS = {
    "X has no rows": np.empty((0, 2)),
    "no columns": [[], []],
    "not a single number": 5,
    r"X\.reshape\(-1, 3\)": np.zeros((4, 4, 3), np.uint8),
    "row 0 has 2 values, and row 2 has 1": [[1, 2], [3, 4], [5]],
    "row 0 has 1 values, and row 1 has 2": pd.Series([[1], [2, 3]]),
    r"text \('n/a'\) in row 1": [[1, 2], [3, "n/a"]],
    "not text": np.array(["1", "2"]),
    "not complex numbers": np.ones(3, complex),
    "not complex64 in row 1": np.array([1, np.complex64(1j)], object),
    "not datetime64": np.arange(3).astype("datetime64[s]"),
    "not dict": {"a": [1, 2]},
    "not generator": (row for row in CLEAN),
    "not NoneType": None,
    "NaN.*first in row 1": [[1, 2], [3, None]],
    "2 masked values, the first in row 1": np.ma.masked_greater([[1, 2], [3, 4]], 2),
    "1 masked values, the first in row 1": list(np.ma.masked_greater([[1, 2], [3, 4]], 3)),
    "1 masked values, the first in row 2": [[1, 2], [3, 4], np.ma.masked_equal([5, 6], 6)],
    "beyond 1e": [1, 10**400],
    "too large for a float": pd.DataFrame({"a": pd.Series([1, 10**400], dtype=object)}),
    "not numbers: 'kind'": pd.DataFrame({"kind": pd.Categorical([1, 2])}),
    "spread must be 0 or at least 1e-150": [0, 1e-160],
}


@pytest.mark.parametrize("words", BAD_ROWS)
def test_bad_rows(words):
    with pytest.raises((ValueError, TypeError), match=words):
        kf.kmeans(BAD_ROWS[words], 1)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([1, -1, 1], "-1.0 in row 1"),
        ([1, 1, np.nan], "nan in row 2"),
        ([np.inf, 1, 1], "inf in row 0"),
        ([0, 0, 0], "every sample_weight is zero"),
        ([1, 1], r"each of the 3 rows, but has shape \(2,\)"),
        ([[1], [1], [1]], r"shape \(3, 1\)"),
        (2, "one number for each"),
        (pd.Series(["a", "b", "c"]), "sample_weight .* not numbers"),
        ([1e150] * 3, "inertia overflows"),
    ],
)
@pytest.mark.parametrize("init", ["k-means++", [0]])
def test_bad_weights(weights, words, init):
    with pytest.raises((ValueError, TypeError), match=words):
        kf.kmeans([1, 2, 1e100], 1, init=init, sample_weight=weights)
