"""An index or an identifier is left out of the model, and a measurement never is."""

from uuid import UUID

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kmeans_fast as kf

N = 120
RANDOM = np.random.default_rng(0)
SERIAL = RANDOM.permutation(N) * 7 + 100
X = RANDOM.normal(size=(N, 2)) + 9 * RANDOM.integers(2, size=(N, 1))
PLAIN = pd.DataFrame(X, columns=["a", "b"])
TABLE = PLAIN.assign(id=SERIAL)[["a", "id", "b"]]
RIGHT = kf.kmeans(X, 2, random_state=0)


def in_chunks(frame, length=7):
    return kf.Chunks(lambda: (frame[i : i + length] for i in range(0, len(frame), length)))


FORMS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "pandas chunks": in_chunks,
    "polars chunks": lambda frame: in_chunks(pl.from_pandas(frame)),
    "arrow chunks": lambda frame: in_chunks(pa.record_batch(frame)),
    "dask": lambda frame: dd.from_pandas(frame, chunksize=50),
}


def left_out(names):
    return pytest.warns(kf.KMeansWarning, match=f"identifiers in {names}, which are left out")


def check(given, names):
    with left_out(names):
        fit = kf.kmeans(given, 2, init=X[:2])
    assert fit.model.columns == ("a", "b")
    assert fit.inertia == pytest.approx(RIGHT.inertia)
    assert np.array_equal(np.asarray(fit.predict(given)), np.asarray(fit.labels))
    assert np.array_equal(
        np.asarray(fit.model.quantize(given)), fit.centers[np.asarray(fit.labels)]
    )


@pytest.mark.parametrize(
    "name",
    [
        *("", "Unnamed: 0", "Unnamed: 0.1", "index", "level_0", "row_nr", "__index_level_0__"),
        *("id", "Customer ID", "CUST_ID", "CustomerID", "customerId", "customer_id", "userid"),
        *("__null_dask_index__", "Unnamed: 0_x", "customer_id_y", "employeeid", "studentid"),
        "uuid",
    ],
)
def test_names(name):
    check(TABLE.rename(columns={"id": name}), repr(name))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "ids", [SERIAL, SERIAL * 1.0, SERIAL + 2**62, [f"C{i}" for i in SERIAL]], ids=range(4)
)
def test_every_form(form, ids):
    check(FORMS[form](TABLE.assign(id=ids)), "'id'")


@pytest.mark.parametrize(
    "form", [pa.table, pa.record_batch, lambda frame: in_chunks(pa.table(frame))]
)
def test_an_index_that_arrow_recorded(form):
    days = pd.date_range("2020", periods=N, name="day")
    check(form(PLAIN.set_index(days)), "'day'")
    check(form(PLAIN.set_index([pd.Index(SERIAL % 3, name="shop"), days])), "'shop', 'day'")
    check(form(PLAIN.set_axis(["x"] * N)), "'__index_level_0__'")


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", ""])
def test_row_numbers_of_concatenated_frames(name):
    check(PLAIN.assign(**{name: np.r_[:70, :50]}), repr(name))


@pytest.mark.parametrize("form", FORMS)
def test_measurements_are_kept_without_a_word(form):
    columns = {"paid": SERIAL, "ACID": SERIAL, "region_id": np.arange(N) // 3, "id": SERIAL / 9}
    table = pd.DataFrame(columns | {"index": SERIAL % 50 + 200, "level_0": np.arange(N) % 4})
    assert kf.kmeans(FORMS[form](table), 2, max_iter=1).model.columns == tuple(table)


def test_small_tables_need_consecutive_numbers():
    with left_out("'id'"):
        assert kf.kmeans(TABLE[:5].assign(id=[1, 2, 3, 4, 5]), 2).model.d == 2
    assert kf.kmeans(PLAIN[:5].assign(index=[101, 98, 120, 87, 99]), 2).model.d == 3


@pytest.mark.parametrize("table", [TABLE[:5], pd.concat([TABLE, TABLE[:1]])])
def test_a_doubtful_column_is_kept_and_named(table):
    with pytest.warns(kf.KMeansWarning, match="may hold identifiers in 'id'"):
        assert kf.kmeans(table, 2).model.d == 3


def test_the_only_column_is_kept():
    with pytest.warns(kf.KMeansWarning, match="no other columns"):
        assert kf.kmeans(TABLE[["id"]], 2).model.columns == ("id",)


def test_chunks_are_opened_no_more_often():
    def count(frame):
        opened = []
        kf.kmeans(kf.Chunks(lambda: opened.append(1) or in_chunks(frame).open()), 2, init=X[:2])
        return len(opened)

    with left_out("'id'"):
        assert count(TABLE) == count(PLAIN)


@pytest.mark.parametrize(
    "frame", [lambda columns: pd.DataFrame(columns, copy=False), pl.DataFrame, pa.record_batch]
)
def test_chunks_that_refill_their_buffers(frame):
    def read():
        buffers = {name: np.empty(10, TABLE[name].dtype) for name in TABLE}
        for first in range(0, N, 10):
            for name, buffer in buffers.items():
                buffer[:] = TABLE[name][first : first + 10]
            yield frame(buffers)

    check(kf.Chunks(read), "'id'")


@pytest.mark.parametrize(
    "scale",
    [
        *([2, 3], [2, 0, 3], pd.Series([2, 9, 3]), {"a": 2, "b": 3}, {"a": 2, "b": 3, "id": 9}),
        pd.Series({"id": 9, "b": 3, "a": 2}),
    ],
)
def test_a_scale_may_cover_the_identifier(scale):
    with left_out("'id'"):
        assert kf.kmeans(TABLE, 2, scale=scale).model.scale.tolist() == [2, 3]


@pytest.mark.parametrize("init", [X[:2], TABLE[:2], TABLE[:2].to_numpy(), PLAIN[:2]])
def test_a_start_may_cover_the_identifier(init):
    with left_out("'id'"):
        assert np.array_equal(kf.kmeans(TABLE, 2, init=init, max_iter=0).centers, X[:2])


def test_a_model_brings_its_own_columns():
    assert kf.kmeans(TABLE, 2, init=kf.KMeansModel(TABLE[:2])).model.columns == ("a", "id", "b")


def test_choose_k_and_scores_agree_with_the_fit():
    with left_out("'id'"):
        choice = kf.choose_k(TABLE, range(1, 6), "gap", random_state=0)
    assert (choice.best_k, choice.fit.model.columns) == (2, ("a", "b"))
    for score in kf.scores.silhouette, kf.scores.calinski_harabasz, kf.scores.davies_bouldin:
        with left_out("'id'"):
            assert score(TABLE, RIGHT.labels) == score(X, RIGHT.labels)


def test_plots_take_the_same_frame():
    from matplotlib import pyplot

    steps = []
    with left_out("'id'"):
        fit = kf.kmeans(TABLE, 2, init=X[:2], callback=steps.append)
    assert kf.plot.scatter(fit, TABLE).get_ylabel() == "b"
    kf.plot.steps(steps, TABLE)
    pyplot.close("all")


@pytest.mark.parametrize("form", FORMS)
def test_an_estimator_warns_and_uses_all_columns(form):
    with pytest.warns(kf.KMeansWarning, match="'id', which the estimators cluster"):
        assert kf.KMeans(2).fit(FORMS[form](TABLE)).cluster_centers_.shape == (2, 3)


def test_integers_that_numpy_lacks():
    check(pl.from_pandas(TABLE).cast({"id": pl.Int128}), "'id'")
    check(TABLE.assign(id=SERIAL + 2**62).astype({"id": "Int64"}), "'id'")


def test_a_key_among_columns_of_two_levels():
    table = TABLE.groupby("id").agg(["min", "max"]).reset_index()
    with left_out(r".\('id', ''\)."):
        assert kf.kmeans(table, 2).model.d == 4


@pytest.mark.parametrize("form", ["pandas", "pandas chunks", "arrow", "arrow chunks"])
@pytest.mark.parametrize("ids", [pd.Categorical(SERIAL), [UUID(int=int(i)) for i in SERIAL]])
def test_categories_and_uuids(form, ids):
    check(FORMS[form](TABLE.assign(id=ids)), "'id'")


@pytest.mark.parametrize(
    "table",
    [
        PLAIN.sample(frac=1, replace=True, random_state=0).reset_index(),
        pd.concat([PLAIN] * 4).sample(frac=1, random_state=0).reset_index(),
        PLAIN.assign(storeid=np.arange(N) + 1000),
    ],
)
def test_resampled_row_numbers_and_weak_names_get_a_warning(table):
    with pytest.warns(kf.KMeansWarning, match="may hold identifiers in '(index|storeid)'"):
        assert kf.kmeans(table, 2).model.d == 3


def over(values):
    """Return a pandas column that shares the memory of an Arrow array."""
    return pd.arrays.ArrowExtensionArray(pa.array(values))


@pytest.mark.parametrize(
    "frame",
    [
        lambda ids, rows: pd.DataFrame({"id": over(ids), "v": list(rows)}),
        lambda ids, rows: pd.DataFrame(
            {"id": ids, "v": over(pa.FixedSizeListArray.from_arrays(rows.ravel(), 2))}
        ),
        lambda ids, rows: pa.table(
            {"id": ids, "v": pa.ListViewArray.from_arrays(range(0, 20, 2), [2] * 10, rows.ravel())}
        ),
    ],
)
def test_chunks_whose_cells_are_views_of_a_reused_buffer(frame):
    def read():
        ids, rows = np.empty(10, int), np.empty((10, 2))
        for first in range(0, N, 10):
            ids[:], rows[:] = SERIAL[first : first + 10], X[first : first + 10]
            yield frame(ids, rows)

    with left_out("'id'"):
        assert kf.kmeans(kf.Chunks(read), 2, init=X[:2]).inertia == pytest.approx(RIGHT.inertia)
