"""Every form of sparse matrix is read rightly and left as it was, or refused with the reason."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import kmeans_fast as kf
from kmeans_fast._inputs.csr import read_sparse

COUNTS = np.random.default_rng(0).poisson(0.4, (60, 12)) * (np.arange(60) % 9 > 0)[:, None]
FORMATS = ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]


def fit(X):
    return kf.kmeans(X, 4, init="k-means++", random_state=0)


def assert_reads_as(X, values):
    getattr(X, "has_canonical_format", None)  # SciPy notes this on X when first asked.
    before = pickle.dumps(X)
    found, expected = fit(X), fit(sparse.csr_array(values))
    assert_array_equal(found.centers, expected.centers)
    assert_array_equal(found.distances, expected.distances)
    assert_array_equal(found.predict(X), expected.labels)
    assert pickle.dumps(X) == before


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format(name, kind):
    assert_reads_as(getattr(sparse, f"{name}_{kind}")(COUNTS), COUNTS)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "u8", "f2", "f4", ">f8", "longdouble"])
def test_every_type(dtype):
    X = sparse.csr_array(COUNTS)
    X.data = X.data.astype(dtype)
    assert_reads_as(X, COUNTS.astype(dtype).astype("f4" if dtype in ("f2", "f4") else "f8"))


@pytest.mark.parametrize("types", [("i8", "i8"), ("i4", "i8"), ("u2", "i4"), (">i4", ">i4")])
def test_every_type_of_index(types):
    X = sparse.csr_array(COUNTS)
    X.indices, X.indptr = X.indices.astype(types[0]), X.indptr.astype(types[1])
    assert_reads_as(X, COUNTS)


@pytest.mark.parametrize("repeated", [False, True])
def test_unsorted_and_repeated_indices(repeated):
    X = sparse.csr_array(COUNTS[:, ::-1] * 1.0)
    X.indices = 11 - X.indices
    if repeated:
        X.data, X.indices, X.indptr = X.data.repeat(2) / 2, X.indices.repeat(2), X.indptr * 2
    X.has_canonical_format = True  # SciPy's own note of this can be out of date.
    assert_reads_as(X, COUNTS)


def test_stored_zeros_strides_and_spare_room():
    X = sparse.csr_array(COUNTS + 1.0)
    X.data, X.indices = np.append(X.data - 1, np.nan).repeat(2)[::2], np.append(X.indices, [-1])
    assert_reads_as(X, COUNTS)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_well_formed_csr_is_read_in_place(index):
    X = sparse.csr_array(COUNTS.astype(np.uint16))
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    for name in ("data", "indices", "indptr"):
        getattr(X, name).setflags(write=False)
        assert np.shares_memory(getattr(read_sparse(X), name), getattr(X, name))
    assert_reads_as(X, COUNTS)


@pytest.mark.parametrize("name", ["csr", "coo", "dok"])
def test_a_flat_array_is_a_column_to_fit_and_one_query_to_a_model(name):
    flat = getattr(sparse, f"{name}_array")
    assert_reads_as(flat(COUNTS.sum(axis=1)), COUNTS.sum(axis=1)[:, None])
    model = fit(COUNTS).model
    assert model.predict(flat(COUNTS[3])) == model.predict(COUNTS[3])
    assert model.transform(flat(COUNTS[3])).shape == (4,)
    assert model.quantize(flat(COUNTS[3])).shape == (12,)


def test_a_matrix_is_checked_again_on_each_call():
    X = sparse.csr_array(COUNTS)
    model = fit(X).model
    for matrix in X, model.quantize(X):
        matrix.indices[0] = 12
        with pytest.raises(ValueError, match="malformed"):
            model.predict(matrix)


@pytest.mark.parametrize("dtype", ["f2", ">f4"])
def test_dense_chunks_of_any_type_may_follow_sparse_ones(dtype):
    pieces = sparse.csr_array(COUNTS[:30]), COUNTS[30:].astype(dtype)
    model = fit(COUNTS).model
    assert_array_equal(model.predict(kf.Chunks(lambda: iter(pieces))), model.predict(COUNTS))


def changed(name, part, change):
    X = sparse.csr_array(np.eye(4, 6) + np.eye(4, 6, 2)).asformat(name)
    setattr(X, part, change(getattr(X, part).copy()))
    return X


def put(place, value):
    def change(array):
        array[place] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "part", "change", "message"),
    [
        ("csr", "indices", put(5, 6), "row 2 has column index 6, of 6 columns"),
        ("csr", "indices", put(0, -1), "row 0 has column index -1"),
        ("csr", "indices", lambda a: a + np.int64(2**32), "row 0 has column index 4294967296"),
        ("csr", "indices", lambda a: a * 1.0, "indices are float64"),
        ("csr", "indptr", put(2, 99), "indptr falls in row 2"),
        ("csr", "indptr", put(4, 99), "indptr ends at 99"),
        ("csr", "indptr", put(0, -1), "start at 0"),
        ("csr", "indptr", lambda a: a[:-1], "must be 5 whole numbers"),
        ("csr", "data", lambda a: a[:-1], "past the end"),
        ("csc", "indices", put(1, 10**9), "column 1 has row index 1000000000"),
        ("bsr", "indices", put(0, 50), "block row 0 has block column index 50"),
        ("coo", "row", put(3, 4), "value 3 has row index 4"),
        ("coo", "data", lambda a: a[:-1], "8 row indices for 7 values"),
        ("lil", "rows", put(1, [1, 70]), "row 1 has column index 70"),
        ("lil", "rows", put(1, [1]), "differ in length"),
        ("dia", "offsets", lambda a: a[:1], "1 offsets for 2 diagonals"),
    ],
)
def test_a_malformed_matrix_is_refused(name, part, change, message):
    X = changed(name, part, change)
    estimators = kf.KMeans(2).fit, kf.MiniBatchKMeans(2).partial_fit
    seed = partial(kf.sklearn.kmeans_plusplus, n_clusters=2)
    for call in (fit, kf.KMeansModel(np.eye(6)).predict, kf.KMeansModel, *estimators, seed):
        with pytest.raises(ValueError, match=f"malformed sparse matrix: .*{message}"):
            call(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("value", "kind"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "values beyond")]
)
def test_a_bad_value_is_placed(metric, value, kind):
    rows = COUNTS * 1.0
    rows[[19, 40, 41], [7, 7, 2]] = value
    X, model = sparse.csr_array(rows), kf.KMeansModel(np.eye(12), metric)
    calls = [model.predict, model.assign, model.transform, model.quantize]
    for call in [
        *calls,
        lambda X: kf.kmeans(X, 3, metric=metric),
        lambda X: kf.kmeans(X, 12, init=model),
    ]:
        with pytest.raises(ValueError, match=f"{kind}.*row 19: 1 in column 2, 2 in column 7"):
            call(X)


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (sparse.csr_array(COUNTS * 1j), {}, TypeError, "complex"),
        (sparse.csr_array((5, 0)), {}, ValueError, "no columns"),
        (sparse.csr_array((0, 5)), {}, ValueError, "no rows"),
        (sparse.csr_array((5, 2**31)), {}, ValueError, r"under 2\*\*31 columns"),
        (sparse.coo_array(np.ones((2, 3, 4))), {}, ValueError, "reshape"),
        (sparse.csr_array(COUNTS), {"metric": "manhattan"}, ValueError, "sparse input"),
        (sparse.csr_array(COUNTS), {"size_max": 40}, ValueError, "sparse input"),
    ],
)
def test_what_cannot_work_is_refused(X, options, error, message):
    with pytest.raises(error, match=message):
        kf.kmeans(X, 2, **options)
