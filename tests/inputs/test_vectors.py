"""A column of vectors stands for its d columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import kmeans_fast as kf
from kmeans_fast._inputs.arrays import read_table

X = np.random.default_rng(0).standard_normal((60, 4), np.float32)
AGE = np.arange(60, dtype=np.float32) % 7
NAMES = ("v[0]", "v[1]", "v[2]", "v[3]")
FIXED = pa.FixedSizeListArray.from_arrays(X.ravel(), 4)
LISTS = FIXED.cast(pa.list_(pa.float32()))
ARROW = {
    "fixed": FIXED,
    "list": LISTS,
    "large": FIXED.cast(pa.large_list(pa.float32())),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(-1, 2, 2)),
    "sliced fixed": pa.concat_arrays([FIXED[:3], FIXED, FIXED])[3:63],
    "sliced list": pa.concat_arrays([LISTS[:3], LISTS, LISTS])[3:63],
    "chunked": pa.chunked_array([LISTS[:7], LISTS[:0], LISTS[7:]]),
}
LIBRARIES = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
each_library = pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)


def fit_to(X):
    return kf.kmeans(X, 3, init="k-means++", random_state=0)


RIGHT = fit_to(X)


@each_library
@pytest.mark.parametrize("kind", ARROW)
def test_every_kind_gives_the_fit_of_the_array(library, kind):
    frame = library(pa.table({"v": ARROW[kind]}))
    fit = fit_to(frame)
    assert (fit.model.columns, fit.centers.dtype) == (NAMES, np.float32)
    assert np.array_equal(fit.centers, RIGHT.centers)
    for given in frame, frame["v"], ARROW[kind], X:
        assert np.array_equal(fit_to(given).labels, RIGHT.labels)
        assert np.array_equal(fit.predict(given), RIGHT.labels)
        assert np.array_equal(RIGHT.predict(given), RIGHT.labels)
        assert fit.predict(given[:0]).shape == (0,)


@each_library
def test_vectors_beside_other_columns(library, tmp_path):
    with pytest.warns(kf.KMeansWarning, match="identifiers in 'id'"):
        fit = fit_to(library(pa.table({"id": np.arange(60), "v": LISTS, "age": AGE})))
    assert np.array_equal(fit.centers, fit_to(np.c_[X, AGE]).centers)
    fit.model.save(tmp_path / "model.npz")
    model = kf.KMeansModel.load(tmp_path / "model.npz")
    assert model.columns == (*NAMES, "age")
    other = library(pa.table({"age": AGE, "unused": [None, [1]] * 30, "v": FIXED}))
    assert np.array_equal(model.predict(other), fit.labels)
    assert np.array_equal(model.quantize(other), np.roll(fit.centers[fit.labels], 1, axis=1))
    if isinstance(other, pd.DataFrame):
        assert model.predict(other.iloc[6]) == fit.labels[6]


@pytest.mark.parametrize("frame", [pa.table({"v": FIXED}), pl.from_arrow(pa.table({"v": LISTS}))])
def test_vectors_are_not_copied(frame):
    assert np.shares_memory(read_table(frame).data, read_table(frame).data)


@pytest.mark.parametrize(
    "read",
    [
        lambda path: kf.Chunks(lambda: pq.ParquetFile(path).iter_batches(25)),
        lambda path: kf.Chunks(lambda: (b["v"] for b in pq.ParquetFile(path).iter_batches(25))),
        lambda path: dd.read_parquet(path, split_row_groups=True),
        lambda path: dd.read_parquet(path, split_row_groups=True)["v"],
        lambda path: dd.read_parquet(path, dtype_backend="pyarrow"),
        lambda path: dd.concat(
            [dd.read_parquet(path).head(0, compute=False), dd.read_parquet(path)]
        ),
    ],
)
def test_streams(read, tmp_path):
    pq.write_table(pa.table({"v": LISTS}), tmp_path / "rows.parquet", row_group_size=25)
    rows = read(tmp_path / "rows.parquet")
    fit = kf.kmeans(rows, 3, init=RIGHT.centers)
    assert fit.centers.dtype == np.float32
    assert np.array_equal(np.asarray(fit.labels), RIGHT.labels)
    assert np.array_equal(np.asarray(fit.predict(rows)), RIGHT.labels)


@each_library
@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([[1, 2], [3, 4], [5]], "column 'v' of X .* row 0 has 2 values, and row 2 has 1"),
        ([[1, 2], None], "column 'v' of X has no vector in row 1"),
        ([None, [1, 2]], "column 'v' of X has no vector in row 0"),
        (pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), "'v' of X has no vector in row 1"),
        ([[1, 2], [3, None]], r"NaN.*row 1: 1 in column 'v\[1\]'"),
        ([["a"], ["b"]], "'v'"),
        ([[[1]], [[2]]], "'v'"),
    ],
)
def test_bad_vectors_are_named(library, cells, words):
    with pytest.raises((ValueError, TypeError), match=words):
        kf.kmeans(library(pa.table({"v": cells})), 1)


@pytest.mark.parametrize("width", [3, 5])
def test_vectors_of_another_length_are_refused(width):
    with pytest.raises(ValueError, match=f"'v' of X .* has {width} values in a row, not 4"):
        fit_to(pa.table({"v": FIXED})).predict(pa.table({"v": [[0] * width]}))


@each_library
@pytest.mark.parametrize("estimator", [kf.KMeans, kf.MiniBatchKMeans])
def test_estimators(library, estimator):
    frame = library(pa.table({"v": FIXED}))
    right, fitted = estimator(3, random_state=0).fit(X), estimator(3, random_state=0).fit(frame)
    assert tuple(fitted.feature_names_in_) == NAMES
    for labels in fitted.labels_, fitted.predict(frame), right.predict(frame["v"]):
        assert np.array_equal(labels, right.labels_)


def test_one_divisor_may_serve_a_whole_vector():
    fit = kf.kmeans(pa.table({"v": FIXED, "age": AGE}), 2, scale={"v": 2, "v[1]": 5, "age": 3})
    assert fit.model.scale.tolist() == [2, 5, 2, 2, 3]


def test_a_series_of_divisors_may_name_a_column_of_vectors():
    frame = pd.DataFrame({"v": list(X), "age": AGE})
    fit = kf.kmeans(frame, 2, scale=pd.Series({"age": 3, "v": 2}))
    assert fit.model.scale.tolist() == [2, 2, 2, 2, 3]


def test_vectors_that_dask_turned_into_text():
    frame = dd.from_pandas(pd.DataFrame({"v": list(X), "age": AGE}), 2)
    for given in frame, frame["v"]:
        for fit in kf.KMeans(2).fit, lambda X: kf.kmeans(X, 2):
            with pytest.raises(TypeError, match=r"dataframe\.convert-string"):
                fit(given)
