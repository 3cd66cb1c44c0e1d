"""The methods of a model and of a clustering."""

import copy
import ctypes
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from samples import bits, closest, noise

import kmeans_fast as kf
from kmeans_fast._native import runner

MODEL = kf.KMeansModel([[0, 0], [3, 4], [6, 8]])
ROWS = [[6, 8], [0, 1], [0, 0], [6, 9], [0, 0]]


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_one_query_gives_an_int_and_a_collection_an_array(form):
    assert repr(MODEL.predict(form([3, 3]))) == "1"
    for rows, labels in ((ROWS, [2, 0, 0, 2, 0]), (ROWS[:1], [2]), ([], [])):
        found = MODEL.predict(form(rows))
        assert (found.dtype, found.tolist()) == (np.int32, labels)


def test_a_model_of_one_dimension_takes_a_scalar_as_one_query():
    model = kf.KMeansModel([0, 10])
    assert [repr(model.predict(x)) for x in (7, np.float32(7), np.array(7), 5)] == list("1110")
    assert model.predict([7]).tolist() == model.predict(np.array([7])).tolist() == [1]
    assert model.predict(np.array([7, 1])).tolist() == [1, 0]
    assert (model.quantize(7), model.quantize([7, 1]).tolist()) == (10, [10, 0])


@pytest.mark.parametrize(("n", "d", "k"), [(3, 2, 4), (3000, 5, 400), (500, 130, 70)])
def test_every_method_agrees_with_numpy(n, d, k, n_threads):
    X, centers = noise(n, d, np.float32), noise(k, d, seed=1)
    model, labels = kf.KMeansModel(centers), closest(X, centers)
    distances = model.transform(X, n_threads=n_threads)
    assert np.allclose(distances, np.linalg.norm(X[:, None] - centers, axis=2), 1e-14, 0)
    assert np.array_equal(model.predict(X, n_threads=n_threads), labels)
    assert np.array_equal(model.quantize(X, n_threads=n_threads), centers[labels].astype("f4"))
    clustering = model.assign(X, sample_weight=np.arange(n), n_threads=n_threads)
    assert np.array_equal(clustering.distances, distances.min(axis=1))
    assert clustering.inertia == pytest.approx(np.arange(n) @ clustering.distances**2, rel=1e-13)
    for count in (1, 3, k):
        indices, nearest = model.nearest_centers(X, count, n_threads=n_threads)
        assert np.array_equal(indices, distances.argsort()[:, :count])
        assert np.array_equal(nearest, np.sort(distances)[:, :count])


def test_one_query_gives_flat_results_with_ties_in_order():
    assert MODEL.transform([3, 4]).tolist() == [5, 0, 5]
    assert [part.tolist() for part in MODEL.nearest_centers([3, 4], 3)] == [[1, 0, 2], [0, 5, 5]]
    assert MODEL.quantize([3, 3]).tolist() == [3, 4]


def test_no_rows_give_empty_results():
    none = np.empty((0, 2))
    assert (MODEL.predict(none).shape, MODEL.transform(none).shape) == ((0,), (0, 3))
    assert MODEL.quantize(none).shape == MODEL.nearest_centers(none, 2)[0].shape == (0, 2)
    assert (MODEL.assign(none).sizes.tolist(), MODEL.assign(none).inertia) == ([0, 0, 0], 0)


def test_no_rows_against_very_many_centers():
    model, none = kf.KMeansModel(noise(9000, 8)), np.empty((0, 8))
    assert model.transform(none).shape == (0, 9000)
    assert model.nearest_centers(none, 2)[0].shape == (0, 2)


def test_a_query_holds_its_centers_while_another_thread_displaces_them():
    """Threads that all make a model's first query do so. These centers are so many that freeing
    their layout unmaps it."""
    model = kf.KMeansModel(np.arange(600_000))
    usual = runner.set_grain(1e12)  # Any rows are then few.
    try:
        with ThreadPoolExecutor(1) as pool:
            labels = pool.submit(model.predict, np.arange(20))
            while not labels.done():
                model._metric.coordinates.largest_move(np.zeros((1, 1)), np.ones((1, 1)))
    finally:
        runner.set_grain(usual)
    assert labels.result().tolist() == list(range(20))


@pytest.mark.parametrize(
    ("dtype", "center", "rounded"),
    [
        *(("u1", 7.6, 8), ("u1", 300, 255), ("u1", -3, 0), ("?", 0.6, True), ("?", 0.4, False)),
        *(("f2", 1e9, 65504), ("f4", 0.1, np.float32(0.1)), ("i8", 1e30, 2**63 - 1024)),
    ],
)
def test_quantize_gives_the_closest_value_of_the_rows_type(dtype, center, rounded):
    result = kf.KMeansModel([center]).quantize(np.zeros((1, 1), dtype))
    assert (result.dtype, result.item()) == (dtype, rounded)


def test_a_clustering():
    clustering = MODEL.assign(ROWS, sample_weight=[1, 2, 0, 5, 1])
    assert clustering.distances.tolist() == [0, 1, 0, 1, 0]
    assert (clustering.sizes.tolist(), clustering.inertia) == ([3, 0, 2], 7)
    assert [clustering.members(j).tolist() for j in range(3)] == [[1, 2, 4], [], [0, 3]]
    assert clustering.representatives.tolist() == [2, -1, 0]
    assert not np.shares_memory(clustering.members(0), clustering.members(0))
    for j in (-1, 3):
        with pytest.raises(ValueError, match=str(j)):
            clustering.members(j)


@pytest.mark.parametrize("k", [256, 257, 65537])
def test_members_of_the_last_of_many_clusters(k):
    clustering = kf.KMeansModel(np.arange(k)).assign([k, 0, k - 1, 1])
    assert clustering.members(k - 1).tolist() == [0, 2]


def test_a_model_cannot_be_changed():
    given = np.eye(2)
    model = kf.KMeansModel(given, scale=given.sum(axis=0))
    given[:] = 7
    assert model.centers.tolist() == [[1, 0], [0, 1]]
    for array in (model.centers, model.scale):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5
    for name in ("centers", "metric", "other"):
        with pytest.raises(AttributeError):
            setattr(model, name, given)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_pickling(clone):
    X = noise(100, 2, np.float32)
    fit = kf.kmeans(X, 3, init=kf.KMeansModel(X[:3], "cosine", scale=[1, 3], columns=["a", "b"]))
    members, copied = fit.members(1), clone(fit)
    assert (bits(copied), repr(copied), repr(copied.model)) == (
        bits(fit),
        repr(fit),
        repr(fit.model),
    )
    assert np.array_equal(copied.predict(X), fit.labels)
    assert np.array_equal(copied.members(1), members)
    assert not copied.centers.flags.writeable
    assert repr(clone(MODEL.assign(ROWS))) == repr(MODEL.assign(ROWS))
    assert clone(kf.stop.Shift(0.5)) == kf.stop.Shift(0.5)


def test_reprs_tell_the_sizes_the_inertia_and_why_it_stopped():
    assert repr(kf.kmeans([1, 2, 3, 9], 2, init=[0, 9])) == (
        "<Fit: 4 rows in 2 clusters, sizes [3, 1], inertia 2, stopped after 1 iteration: unchanged>"
    )
    assert repr(kf.KMeansModel(np.arange(500)).assign([1, 1.5])) == (
        "<HardClustering: 2 rows in 500 clusters, sizes 0 to 2, inertia 0.25>"
    )
    assert repr(MODEL) == "<KMeansModel: 3 float64 centres in 2 dimensions, euclidean>"


BAD_CALLS = {
    "the query has 3 values, but the model's centres have 2": lambda: MODEL.predict(np.ones(3)),
    "X has 1 columns, but the model's centres have 2": lambda: MODEL.predict(np.ones((2, 1))),
    "NaN.*1 in column 1": lambda: MODEL.predict(np.array([1, np.nan])),
    "n is 4, but the model has only 3 centres": lambda: MODEL.nearest_centers(ROWS, 4),
    "n must be at least 1": lambda: MODEL.nearest_centers(ROWS, 0),
    "one row for each centre": lambda: kf.KMeansModel([]),
    "centers has NaN, infinity .* in row 1": lambda: kf.KMeansModel([0, np.inf]),
    "1 names for 2 columns": lambda: kf.KMeansModel(ROWS, columns=["a"]),
    "scale": lambda: kf.KMeansModel([[1e100, 0], [0, 1]], scale=[1e-300, 1]),
}


@pytest.mark.parametrize("words", BAD_CALLS)
def test_bad_calls(words):
    with pytest.raises(ValueError, match=words):
        BAD_CALLS[words]()


def test_quantize_keeps_the_order_of_a_frames_columns():
    frame = pd.DataFrame({"a": [0.0, 1], "b": [10.0, 11], "c": [20.0, 21]})
    turned = frame[["b", "c", "a"]]
    assert np.array_equal(kf.kmeans(frame, 2, random_state=0).model.quantize(turned), turned)


def overwrite(array):
    """Write through the read-only flag, as faiss does."""
    ctypes.memset(array.ctypes.data, 0, array.nbytes)


def test_writing_into_what_a_fit_hands_out_changes_nothing():
    X = np.random.default_rng(0).normal(size=(200, 3))
    fit = kf.kmeans(X, 4, scale="standard", random_state=0)
    for read in (
        lambda: fit.centers,
        lambda: fit.model.centers,
        lambda: fit.model.scale,
        lambda: fit.members(1),
    ):
        before = read().tolist()
        overwrite(given := read())
        assert not given.flags.writeable
        assert read().tolist() == before
    assert np.array_equal(fit.predict(X), fit.labels)


@pytest.mark.parametrize("fitted", [["income"], "income"])
@pytest.mark.parametrize("index", [None, list("wxyz")])
def test_a_row_is_one_query_for_a_model_of_one_column(fitted, index):
    table = pd.DataFrame({"age": [20, 30, 40, 50], "income": [100, 101, 900, 902]}, index=index)
    model = kf.kmeans(table[fitted], 2, init=[0, 1000]).model
    for row in table.iloc[3], table.assign(city="Oslo").iloc[3], table[["income"]].iloc[3]:
        assert type(model.predict(row)) is int
        assert model.predict(row) == 1
        assert model.transform(row).tolist() == [801.5, 1]
        assert model.nearest_centers(row, 2)[0].tolist() == [1, 0]
        assert model.quantize(row).tolist() == [901]
        assert model.assign(row).labels.tolist() == [1]
    for column in table["income"], table["income"].rename("wage"), table["income"].rename(None):
        assert model.predict(column).tolist() == [0, 0, 1, 1]
        assert model.quantize(column).shape == (4,)
    assert model.predict(table["income"][3:]).tolist() == [1]


def test_a_row_must_have_the_only_column_of_the_model():
    model = kf.KMeansModel(pd.DataFrame({"income": [100, 900]}))
    row = pd.Series({"age": 50, "income": 901})
    assert model.predict(row.set_axis(row.index.astype("large_string[pyarrow]"))) == 1
    for lacking in row.rename({"income": "Income"}), row.rename({"income": "wage"}).rename(3):
        with pytest.raises(ValueError, match="lacks the model's columns 'income'"):
            model.predict(lacking)


def test_a_row_is_one_query_where_columns_are_named_by_numbers():
    table = pd.DataFrame({1990: [1, 2, 3], 2020: [5, 6, 90], 2021: [7, 8, 9]})
    model = kf.kmeans(table[[2020]], 2, init=[0, 100]).model
    assert model.transform(table.iloc[2]).tolist() == [84.5, 0]
    assert model.predict(table[2020]).tolist() == [0, 0, 1]
