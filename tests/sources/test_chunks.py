"""Memory maps and kf.Chunks give what the array in memory gives."""

import mmap
import sqlite3
import subprocess
import sys
import threading
import tracemalloc
from itertools import count, cycle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from streams import OPTIONS, assert_empty_answers, assert_same_answers, assert_same_fit, make_rows

import kmeans_fast as kf
from kmeans_fast._inputs import chunk_reader
from kmeans_fast._rows.assigners import Bounded
from kmeans_fast._sources import array
from kmeans_fast._sources.chunks import visit_while_reading

X = make_rows()
START = X[:8]
NAMES = list("abcdef")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that small pieces are joined, and large ones cut."""
    monkeypatch.setattr(chunk_reader, "MIN_ROWS", 64)
    monkeypatch.setattr(chunk_reader, "MIN_VALUES", 1)


def pieces(rows=X):
    return np.split(rows, [0, 1, 3, 3, 400, 1000, 2900])


def chunks(rows=X):
    return kf.Chunks(lambda: iter(pieces(rows)))


def by_pass(first, later):
    passes = count()
    return kf.Chunks(lambda: later if next(passes) else first)


@pytest.fixture(scope="module")
def expected():
    return kf.kmeans(X, 8, init=START)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_fit_and_model_agree_with_the_array(options):
    fit = kf.kmeans(chunks(), 8, init=START, **options)
    assert_same_fit(fit, kf.kmeans(X, 8, init=START, **options))
    assert_same_answers(fit.model, chunks(), X)


def test_empty_clusters_are_repaired_as_in_memory():
    start = np.repeat(X[:2], 4, axis=0)
    assert_same_fit(kf.kmeans(chunks(), 8, init=start), kf.kmeans(X, 8, init=start))


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "uniform"])
def test_every_start_gives_one_result_for_one_seed(init, expected):
    one, other = (
        kf.kmeans(chunks(), 8, init=init, n_init=2, random_state=0, n_threads=n) for n in (1, 3)
    )
    assert_array_equal(one.centers, other.centers)
    assert_array_equal(one.labels, one.predict(X))
    assert one.inertia < 1.5 * expected.inertia


def test_pieces_may_be_cut_differently_on_each_pass(expected):
    counts = count(2)
    recut = kf.Chunks(lambda: np.array_split(X, next(counts)))
    assert_same_fit(kf.kmeans(recut, 8, init=START), expected)


@pytest.mark.parametrize("n_buffers", [1, 3])
@pytest.mark.parametrize("length", [20, 200])
def test_buffers_may_be_refilled(expected, n_buffers, length):
    def refill():
        buffers = cycle(np.empty((n_buffers, length, 6)))
        for piece, buffer in zip(X.reshape(-1, length, 6), buffers, strict=False):
            buffer[:] = piece
            yield buffer

    assert_same_fit(kf.kmeans(kf.Chunks(refill), 8, init=START), expected)


def over_buffer(form, values):
    if form == "arrow":
        return pa.record_batch(list(values.T), NAMES)
    return pd.DataFrame(values, copy=False) if form == "pandas" else values


@pytest.mark.parametrize("form", ["array", "pandas", "arrow"])
@pytest.mark.parametrize("length", [20, 1500])
def test_a_piece_may_be_spoilt_and_unmapped_at_once(expected, form, length):
    def read():
        for piece in X.reshape(-1, length, 6):
            with mmap.mmap(-1, piece.nbytes) as memory:  # It cannot close while a view is held.
                memory[:] = piece.T.tobytes()
                yield over_buffer(form, np.frombuffer(memory).reshape(6, -1).T)
                memory[:] = bytes(piece.nbytes)

    assert_same_fit(kf.kmeans(kf.Chunks(read), 8, init=START, n_threads=2), expected)


@pytest.mark.parametrize("length", [20, 1500])
def test_sparse_pieces_may_be_spoilt_from_a_later_pass_on(length):
    rows, passes = np.where(abs(X) > 1, X, 0), count()

    def read():
        spoil = next(passes) > 1
        for piece in map(sparse.csr_array, rows.reshape(-1, length, 6)):
            yield piece
            if spoil:
                piece.data[:] = piece.indices[:] = piece.indptr[:] = -1

    fit, expected = (kf.kmeans(X, 8, init=START, n_threads=2) for X in (kf.Chunks(read), rows))
    assert_array_equal(fit.labels, expected.labels)
    assert_allclose(fit.centers, expected.centers, atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_changed_value_or_two_swapped_rows_are_noticed(form):
    changed, swapped = X.copy(), X.copy()
    changed[1001, 3] += 1e-9
    swapped[[1001, 1002]] = X[[1002, 1001]]
    for later in (changed, swapped):
        with pytest.raises(ValueError, match="changed its values between passes, in rows 1000"):
            kf.kmeans(by_pass([form(X)], [form(later)]), 8, init=START)


def test_the_same_values_may_come_in_another_type():
    fit = kf.kmeans(by_pass([np.array([1, 2, 10])], [np.float32([1, 2, 10])]), 2, init=[0, 5])
    assert fit.centers.tolist() == [[1.5], [10]]


@pytest.mark.parametrize(("n_threads", "allowed"), [(1, 0), (4, 0), (4, 1)])
def test_threads_that_cannot_start_are_done_without(monkeypatch, expected, n_threads, allowed):
    start, tries = threading.Thread.start, count()

    def limited(thread):
        if next(tries) % 2 >= allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", limited)
    assert_same_fit(kf.kmeans(chunks(), 8, init=START, n_threads=n_threads), expected)
    assert (next(tries) == 0) == (n_threads == 1)


SETTINGS = {
    "gevent": "from gevent import monkey; monkey.patch_all(); check()",
    "exit": "atexit.register(check)",
    "fork": "kf.kmeans(rows, 3, n_threads=2); os.wait() if os.fork() else check()",
    "address space": """
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (6 << 20), -1))
check()""",
}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("setting", SETTINGS)
def test_where_threads_are_unusual(setting):
    if setting == "gevent":
        pytest.importorskip("gevent")
    code = """
import atexit, os, resource, numpy as np, kmeans_fast as kf
X = np.random.default_rng(0).normal(size=(10_000, 4))
rows, right = kf.Chunks(lambda: [X]), kf.kmeans(X, 3, init=X[:3], n_threads=1).labels
def check():
    print((kf.kmeans(rows, 3, init=X[:3], n_threads=2).labels == right).all())
"""
    command = [sys.executable, "-c", code + SETTINGS[setting]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == "True\n", done.stderr


@pytest.mark.parametrize("empty", [[], [[]], [X[:0], X[:0]], [pd.DataFrame(X[:0])]])
def test_a_query_without_rows(expected, empty):
    assert_empty_answers(expected.model, kf.Chunks(lambda: empty), X[:0])


def test_a_cursor_that_is_tied_to_its_thread(expected):
    database = sqlite3.connect(":memory:")
    database.execute("create table points (a, b, c, d, e, f)")
    database.executemany("insert into points values (?, ?, ?, ?, ?, ?)", X.tolist())

    def fetch():
        cursor = database.execute("select * from points order by rowid")
        return iter(lambda: cursor.fetchmany(700), [])

    assert_same_fit(kf.kmeans(kf.Chunks(fetch), 8, init=START), expected)
    with pytest.raises(TypeError, match="not in single rows"):
        kf.kmeans(kf.Chunks(lambda: database.execute("select * from points")), 8)
    database.close()


def test_parquet_batches(tmp_path, expected):
    pq.write_table(pa.table(list(X.T), NAMES), tmp_path / "points.parquet")
    batches = kf.Chunks(lambda: pq.ParquetFile(tmp_path / "points.parquet").iter_batches(900))
    assert_same_fit(kf.kmeans(batches, 8, init=START), expected)


def test_frames_are_matched_by_name(expected):
    frame = pd.DataFrame(X, columns=NAMES)
    frames = [frame[:1000], frame[NAMES[::-1]][1000:2000], pl.DataFrame(X[2000:], schema=NAMES)]
    fit = kf.kmeans(kf.Chunks(lambda: frames), 8, init=START)
    assert_same_fit(fit, expected)
    assert fit.model.columns == tuple(NAMES)
    wider = kf.Chunks(lambda: [frame[NAMES[::-1]].assign(note="text")])
    assert_array_equal(fit.predict(wider), fit.labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_blocks(metric):
    rows = np.where(abs(X) > 1, X, 0)
    forms = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.asarray]
    blocks = [form(piece) for form, piece in zip(forms, np.split(rows, 4), strict=True)]
    start = np.repeat(START[:4], 2, axis=0)
    fit, expected = (
        kf.kmeans(given, 8, init=start, metric=metric)
        for given in (kf.Chunks(lambda: blocks), rows)
    )
    assert_array_equal(fit.labels, expected.labels)
    assert_allclose(fit.centers, expected.centers, atol=1e-12)
    assert_array_equal(fit.predict(kf.Chunks(lambda: blocks)), fit.labels)


def test_centers_have_the_type_that_all_blocks_together_call_for():
    single = np.float32([1, 2, 10])
    assert kf.kmeans(kf.Chunks(lambda: [single]), 2, init=[0, 5]).centers.dtype == np.float32
    fit = kf.kmeans(kf.Chunks(lambda: [single, np.array([10.2])]), 2, init=[0, 5])
    assert fit.centers.tolist() == [[1.5], [10.1]]


@pytest.mark.parametrize(
    ("options", "besides"),
    [({"init": START}, 3), ({"init": START, "metric": "cosine"}, 3), ({"random_state": 0}, 4)],
)
def test_the_passes_are_those_that_the_manual_counts(options, besides):
    opened = []
    counted = kf.Chunks(lambda: opened.append(1) or pieces())
    fit = kf.kmeans(counted, 8, max_iter=5, **options)
    assert len(opened) == fit.n_iter + besides
    for method in (fit.predict, fit.model.assign, fit.model.transform):
        opened.clear()
        method(counted)
        assert len(opened) == 1


def test_the_next_block_is_read_while_this_one_is_computed():
    read_second = threading.Event()

    def blocks():
        yield X, 0
        read_second.set()
        yield X, 3000

    assert all(visit_while_reading(blocks(), lambda *_: read_second.wait(10), 1))


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ([X], [], "3000 rows on the first pass, and none on a later one"),
        ([X], [X[:-1]], "3000 rows on the first pass, and 2999"),
        ([X], [X, X[:1]], "3000 rows on the first pass, and more"),
        ([X], [X[:, :5]], "width: the block at row 0 has 5 columns"),
        ([X, X[:, :5]], [], "width: the block at row 3000 has 5 columns"),
        ([pd.DataFrame(X), pd.DataFrame(X).assign(z=1)], [], "row 3000 has 7 columns"),
        ([X], [X[::-1]], "changed its values between passes, in rows 0 to 999"),
        ([X[:0]], [], "no rows"),
        ([X[:5]], [X[:5]], "k is 8, but X has only 5 rows"),
    ],
)
def test_a_source_that_is_not_one_table_is_refused(first, later, message):
    with pytest.raises(ValueError, match=message):
        kf.kmeans(by_pass(first, later), 8, init=START)


def test_bad_values_are_counted_over_all_blocks(expected):
    rows = X.copy()
    rows[[1700, 2950], 2] = np.nan
    for call in (lambda X: kf.kmeans(X, 8), expected.predict, expected.model.transform):
        with pytest.raises(ValueError, match=r"NaN .* first in row 1700: 2 in column 2"):
            call(chunks(rows))


@pytest.mark.parametrize("n_weights", [10, 3001])
def test_weights_must_match_the_rows(n_weights):
    with pytest.raises(ValueError, match="each of the 3000 rows"):
        kf.kmeans(chunks(), 8, sample_weight=np.ones(n_weights))


def test_misuse_is_named():
    with pytest.raises(TypeError, match="needs a function"):
        kf.Chunks(iter([X]))
    with pytest.raises(TypeError, match="iterator of blocks of rows, not ndarray"):
        kf.kmeans(kf.Chunks(lambda: X), 8)
    with pytest.raises(TypeError, match=r"starts at row 3000: .* not text"):
        kf.kmeans(kf.Chunks(lambda: [X, [["a"] * 6]]), 8)
    for options in ({"metric": "manhattan"}, {"size_min": 5}):
        with pytest.raises(ValueError, match=r"does not work with kf\.Chunks"):
            kf.kmeans(chunks(), 8, **options)


def test_an_error_of_the_reader_reaches_the_caller():
    def failing():
        yield X
        raise OSError("disk gone")

    with pytest.raises(OSError, match="disk gone"):
        kf.kmeans(kf.Chunks(failing), 8)


def test_a_memory_map_gives_the_same_bits_within_its_budget(tmp_path, monkeypatch):
    rows = make_rows(40_000, 128).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    monkeypatch.setattr(array, "DISK_BUDGET", 1_000_000)
    options = {"init": rows[:40], "max_iter": 4, "scale": np.ones(128), "n_threads": 1}
    tracemalloc.start()
    fit = kf.kmeans(mapped, 40, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = kf.kmeans(rows, 40, **options)
    assert_array_equal(fit.centers, expected.centers)
    assert_array_equal(fit.distances, expected.distances)
    assert fit.history == expected.history
    assert peak < rows.nbytes / 8


@pytest.mark.parametrize("d", [6, 200])
def test_bounds_last_between_passes_within_the_budget_and_hold_no_rows(d, monkeypatch):
    monkeypatch.setattr(chunk_reader, "MIN_ROWS", 3000)
    random = np.random.default_rng(0)
    rows = random.normal(size=(60, d)).repeat(200, axis=0) * 3 + random.normal(size=(12_000, d))
    rows, examined, assign = random.permutation(rows), [], Bounded.assign

    def counting(self, *arguments):
        assign(self, *arguments)
        examined.append(self.filter.examined / self.n)

    def held_between_passes(max_memory):
        held = []
        tracemalloc.start()
        fit = kf.kmeans(
            kf.Chunks(lambda: np.array_split(rows, 7)),
            50,
            init=rows[:50],
            max_memory=max_memory,
            callback=lambda _: held.append(tracemalloc.get_traced_memory()[0]),
        )
        tracemalloc.stop()
        assert_array_equal(fit.labels, expected.labels)
        return max(held)

    expected = kf.kmeans(rows, 50, init=rows[:50])
    monkeypatch.setattr(Bounded, "assign", counting)
    without = held_between_passes(0)
    assert not examined
    assert held_between_passes(rows.nbytes // 2) - without < rows.nbytes // 2
    assert examined[-1] < 0.7
