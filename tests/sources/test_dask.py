"""Dask arrays, on the local schedulers and on a cluster of worker processes."""

import os
import pickle
import re
import signal
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream, wait
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from streams import OPTIONS, assert_empty_answers, assert_same_answers, assert_same_fit, make_rows

import kmeans_fast as kf
from kmeans_fast._metrics import make_metric
from kmeans_fast._rows.base import Resources
from kmeans_fast._sources import dask as source

X = make_rows()
START = X[:8]
LENGTHS = (1, 0, 999, 1500, 500)
DOUBLES = source.DeclaredType(X.dtype, is_sparse=False)


def blocked(rows=X, columns=-1):
    return da.from_array(rows, (LENGTHS, columns))


def counted(computed):
    def note(block):
        computed.append(len(block))
        return block

    return blocked().map_blocks(note, meta=X[:0])


@pytest.fixture(scope="module")
def expected():
    return kf.kmeans(X, 8, init=START)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_fit_and_model_agree_with_the_array(options):
    fit = kf.kmeans(blocked(), 8, init=START, **options)
    assert_same_fit(fit, kf.kmeans(X, 8, init=START, **options))
    assert isinstance(fit.labels, da.Array)
    assert_same_answers(fit.model, blocked(), X)


def test_a_deep_tree_and_repairs():
    start = np.repeat(X[:2], 4, axis=0)
    with dask.config.set(scheduler="synchronous"):
        fit = kf.kmeans(da.from_array(X, (10, 6)), 8, init=start, max_iter=1)
    assert_same_fit(fit, kf.kmeans(X, 8, init=start, max_iter=1))


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "uniform"])
def test_every_start_gives_one_result_on_any_scheduler(init, expected):
    one = kf.kmeans(blocked(), 8, init=init, n_init=2, max_iter=5, random_state=0)
    with dask.config.set(scheduler="synchronous"):
        other = kf.kmeans(blocked(), 8, init=init, n_init=2, max_iter=5, random_state=0)
    assert_array_equal(one.centers, other.centers)
    assert_array_equal(one.labels, one.predict(X))
    assert one.inertia < 1.5 * expected.inertia


def test_unknown_sizes_and_chunked_columns():
    rows, weights = blocked(columns=4), da.from_array(np.arange(3000.0), 700)
    rows, weights = rows[rows[:, 0] > -2], weights[da.from_array(X[:, 0] > -2, 700)]
    fit = kf.kmeans(rows, 8, init=START, sample_weight=weights)
    assert np.isnan(rows.shape[0])
    assert_same_fit(fit, kf.kmeans(rows.compute(), 8, init=START, sample_weight=weights.compute()))
    assert_array_equal(fit.predict(rows).compute(), fit.labels)
    assert_array_equal(fit.model.assign(rows).sizes, fit.sizes)
    assert fit.model.nearest_centers(rows, 2)[0].compute().shape == (len(fit.labels), 2)


def test_frames_flat_arrays_and_sparse_blocks(expected):
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcdef")), 3)
    fit = kf.kmeans(frame, 8, init=START)
    assert_same_fit(fit, expected)
    assert_array_equal(fit.predict(frame[list("fedcba")]).compute(), fit.labels)
    flat = kf.kmeans(da.from_array(np.array([1, 2, 10, 11]), 3), 2, init=[0, 5])
    assert flat.centers.tolist() == [[1.5], [10.5]]
    rows = blocked().map_blocks(sparse.csr_matrix)
    fit = kf.kmeans(rows, 8, init=START)
    assert_allclose(fit.centers, expected.centers, atol=1e-12)
    assert_array_equal(fit.predict(rows), expected.labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_series_of_any_number_type_as_rows_and_as_weights(dtype):
    values = pd.Series([1, 2, 10, 13], dtype=dtype)
    lazy = dd.from_pandas(values, 2)
    fit = kf.kmeans(lazy, 2, init=[0, 5], sample_weight=lazy)
    assert fit.centers.dtype == np.float32
    assert_allclose(fit.centers.ravel(), [5 / 3, 269 / 23])


def test_objects_in_chunked_columns(expected):
    assert_same_fit(kf.kmeans(blocked(columns=4).astype(object), 8, init=START), expected)


@pytest.mark.parametrize("change", [lambda block: block[::2], lambda block: block[:, :2]])
def test_blocks_that_are_not_as_declared_are_refused(change):
    with pytest.raises(ValueError, match="but its chunks say"):
        kf.kmeans(blocked().map_blocks(change, meta=X[:0]), 8)


def uses(model):
    """Every way to read the rows."""
    yield from (model.predict, model.transform, model.quantize)
    yield lambda rows: model.nearest_centers(rows, 2)[0]
    yield lambda rows: model.assign(rows).labels
    yield lambda rows: kf.kmeans(rows, 8, init=START).labels


@pytest.mark.parametrize("columns", [-1, 4])
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_values_that_the_declared_type_cannot_hold_are_refused(expected, dtype, columns):
    def widen_last(block):
        return block / np.float64(10) if len(block) == 500 else block

    rows = blocked(X.astype(dtype), columns).map_blocks(widen_last, dtype=dtype)
    for use in uses(expected.model):
        with pytest.raises(TypeError, match=f"float64 values, which its declared type {dtype}"):
            use(rows).compute()


@pytest.mark.parametrize("meta", [np.empty((0, 6), int), sparse.csr_array((0, 6), dtype="f4")])
@pytest.mark.parametrize("form", [np.float64, np.int8, sparse.csr_array])
def test_blocks_of_another_type_or_storage_with_the_same_values(expected, meta, form):
    whole = np.rint(X).astype(int)
    rows = blocked(whole).map_blocks(lambda b: form(b) if len(b) % 2 else b, meta=meta)
    for use in uses(expected.model):
        assert_allclose(use(rows).compute(), use(whole.astype(meta.dtype)), rtol=1e-6)


def test_weights_are_read_as_they_are_delivered():
    weights = da.ones(3000, chunks=700, dtype=int)
    halved = weights.map_blocks(lambda b: b / 2 if len(b) == 200 else b, dtype=int)
    fit = kf.kmeans(blocked(), 8, init=START, sample_weight=halved)
    assert_same_fit(fit, kf.kmeans(X, 8, init=START, sample_weight=[1] * 2800 + [0.5] * 200))
    with pytest.raises(ValueError, match="a block of sample_weight has shape"):
        kf.kmeans(blocked(), 8, sample_weight=weights.map_blocks(np.tile, 2, dtype=int))


@pytest.mark.parametrize("columns", [-1, 4])
def test_a_lazy_query_checks_the_declared_shape(expected, columns):
    rows = blocked(columns=columns).map_blocks(lambda block: block[::2], meta=X[:0])
    for use in uses(expected.model):
        with pytest.raises(ValueError, match="but its chunks say"):
            use(rows).compute()


def test_partitions_that_differ_from_their_meta(expected):
    frame = pd.DataFrame(X, columns=list("abcdef"))

    def changed(change, meta=frame[:0]):
        return dd.from_pandas(frame, 3).map_partitions(change, meta=meta, enforce_metadata=False)

    for use in uses(expected.model):
        assert_array_equal(use(changed(lambda part: part.iloc[:, ::-1])).compute(), use(X))
        with pytest.raises(ValueError, match="but its meta has"):
            use(changed(lambda part: part.rename(columns={"a": "z"}))).compute()
        with pytest.raises(TypeError, match="float64 values, which its declared type int64"):
            use(changed(lambda part: part, frame[:0].astype(int))).compute()


def test_a_query_without_rows(expected):
    frame = dd.from_pandas(pd.DataFrame(X), 3)
    for rows in (da.ones((0, 6)), blocked()[blocked()[:, 0] > 99], frame[frame[0] > 99]):
        assert_empty_answers(expected.model, rows, X[:0])
        assert expected.model.assign(rows, sample_weight=[]).inertia == 0
        with pytest.raises(ValueError, match="no rows"):
            kf.kmeans(rows, 8)


def test_rows_that_are_not_kept_must_not_change(monkeypatch):
    monkeypatch.setattr(source, "KEPT_SHARE", 0)
    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match="changed its values between passes"):
        kf.kmeans(blocked().map_blocks(lambda b: b + random.random(), dtype=float), 8, init=START)


def test_query_planning():
    code = """
import dask, numpy as np, pandas as pd, kmeans_fast as kf
dask.config.set({"array.query-planning": True})
import dask.array as da, dask.dataframe as dd
from streams import assert_empty_answers, assert_same_answers, assert_same_fit, make_rows
X, weights = make_rows(), np.arange(3000.0)
options = {"init": X[:8], "max_iter": 3}
expected = kf.kmeans(X, 8, sample_weight=weights, **options)
frame = dd.from_pandas(pd.DataFrame(X), 3)
for rows in (da.from_array(X, (700, 6)), da.from_array(X, (900, 4)) * 1, frame):
    fit = kf.kmeans(rows, 8, sample_weight=da.from_array(weights, 800), **options)
    assert_same_fit(fit, expected)
    assert_same_answers(fit.model, rows, X)
    assert isinstance(fit.labels, da.Array)
    ones = da.ones(3000, chunks=fit.labels.chunks)
    assert (fit.labels + ones).sum().compute() == expected.labels.sum() + 3000
assert_empty_answers(fit.model, da.ones((0, 6)), X[:0])
"""
    path = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": path})


def test_a_lazy_input_is_computed_once_and_a_prediction_not_until_asked():
    computed = []
    fit = kf.kmeans(counted(computed), 8, init=START, scale="standard")
    fit.labels.compute()
    assert sorted(computed) == sorted(LENGTHS)
    computed.clear()
    labels = fit.predict(counted(computed))
    assert not computed
    assert_array_equal(labels, fit.labels)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).labels, labels)


def test_an_input_too_large_to_keep_is_computed_for_each_pass(monkeypatch, expected):
    monkeypatch.setattr(source, "KEPT_SHARE", 0)
    computed = []
    fit = kf.kmeans(counted(computed), 8, init=START)
    assert_same_fit(fit, expected)
    assert len(computed) == len(LENGTHS) * (fit.n_iter + 3)


def test_a_task_may_run_twice():
    place = source.BlockSpec(make_metric("euclidean"), Resources(1), 0, 1, X.shape, DOUBLES)

    def step(last, centers):
        work = source.PassFunctions(lambda block: block.update(centers).accumulate(False), None)
        return source.visit_block(place, X, None, last, work)

    last = step(step(None, X[:8]), X[8:16])
    kept = pickle.dumps(last)
    first, again = step(last, X[16:24]), step(last, X[16:24])
    assert pickle.dumps(last) == kept
    assert_array_equal(first.snapshot[1:3], again.snapshot[1:3])
    assert_array_equal(first.results[0].costs, again.results[0].costs)


@pytest.mark.parametrize(("slots", "most", "threads"), [(4, 99, 4), (32, 99, 1), (1, 3, 3)])
def test_threads_follow_the_share_of_the_cores(monkeypatch, slots, most, threads):
    monkeypatch.setattr(dask.system, "CPU_COUNT", 16)
    place = source.BlockSpec(make_metric("euclidean"), Resources(most), 0, slots, X.shape, DOUBLES)
    assert place.open(X, None).rows.resources.n_threads == threads


def test_bad_input_is_named(expected):
    rows, weights = X.copy(), np.ones(3000)
    rows[[1700, 2950], 2], weights[1200] = np.nan, -1
    with pytest.raises(ValueError, match="first in row 1700: 2 in column 2"):
        kf.kmeans(blocked(rows), 8)
    with pytest.raises(ValueError, match="first in row 2950: 1 in column 2"):
        expected.predict(blocked(rows))[2500:].compute()
    with pytest.raises(ValueError, match=r"is -1\.0 in row 1200"):
        kf.kmeans(blocked(), 8, sample_weight=da.from_array(weights, 700))
    with pytest.raises(ValueError, match="each of the 3000 rows"):
        kf.kmeans(blocked(), 8, sample_weight=da.ones(5))
    with pytest.raises(ValueError, match="no rows"):
        kf.kmeans(da.ones((0, 3)), 8)
    with pytest.raises(ValueError, match="reshape"):
        kf.kmeans(da.ones((9, 9, 3)), 8)
    with pytest.raises(TypeError, match="complex"):
        kf.kmeans(da.ones((9, 3), dtype=complex), 8)
    with pytest.raises(TypeError, match="Dask array or frame, not Delayed"):
        kf.kmeans(dask.delayed(X), 8)
    with pytest.raises(ValueError, match="does not work with"):
        kf.kmeans(blocked(), 8, metric="manhattan")
    assert expected.predict(da.ones((0, 6))).compute().shape == (0,)


class TestCluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def client():
        options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with (
            # On a busy machine Dask would move blocks, whose bytes the tests would then count.
            dask.config.set({"distributed.scheduler.work-stealing": False}),
            LocalCluster(n_workers=2, **options) as cluster,
            Client(cluster) as client,
        ):
            yield client

    def test_it_gives_the_bits_of_the_local_scheduler(self, client):
        options = {"random_state": 0, "max_iter": 3, **OPTIONS["cosine"]}
        fit = kf.kmeans(blocked(), 8, **options)
        with dask.config.set(scheduler="synchronous"):
            expected = kf.kmeans(blocked(), 8, **options)
        assert_array_equal(fit.centers, expected.centers)
        assert fit.history == expected.history
        assert_same_answers(fit.model, blocked(), X)

    def test_a_persisted_frame(self, client, expected):
        frame = dd.from_pandas(pd.DataFrame(X), 3).persist()
        assert_array_equal(expected.model.assign(frame).labels, expected.labels)
        assert_array_equal(expected.predict(frame).compute(), expected.labels)

    def test_an_iteration_costs_what_the_manual_says(self, client):
        blocks, k, d = 20, 50, 32
        rows = da.random.default_rng(0).random((blocks * 20_000, d), chunks=(20_000, d)).persist()
        wait(rows)

        def fit(max_iter):
            before = sent(client)
            with get_task_stream() as tasks:
                kf.kmeans(rows, k, init=start, max_iter=max_iter, stop=kf.stop.Unchanged())
            return np.array([len(tasks.data), *(sent(client) - before)])

        start = rows[:k].compute()
        fit(1)
        n_tasks, n_bytes, n_moves = (fit(5) - fit(1)) / 4
        merges, sums = 2 + 1, k * (16 * d + 128)
        assert n_tasks == 2 * blocks + merges + 1
        assert n_moves < blocks / 4  # Now and then, Dask gives a task to a worker that is idle.
        assert sums < n_bytes < (blocks + merges) * sums + 2 * 8 * k * d

    def test_a_worker_killed_in_mid_fit(self, client):
        rows = da.random.default_rng(0).random((40_000, 8), chunks=(5000, 8))
        options = {"init": rows[:20].compute(), "max_iter": 6, "stop": kf.stop.Unchanged()}
        expected = kf.kmeans(rows, 20, **options)
        pids, killed = client.run(os.getpid), []

        def kill(step):
            if step.iteration == 3:
                held = client.has_what()
                killed.append(pids[max(held, key=lambda worker: len(held[worker]))])
                os.kill(killed[0], signal.SIGTERM)

        fit = kf.kmeans(rows, 20, callback=kill, **options)
        assert killed[0] not in client.run(os.getpid).values()
        assert_array_equal(fit.centers, expected.centers)
        assert_array_equal(fit.labels, expected.labels)


def sent(client):
    """Bytes from worker to worker, and apart from those, how often a block or its labels moved."""
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log))
    transfers = [transfer for log in logs.values() for transfer in log]
    sums = [t for t in transfers if not re.search("random|visit", str(list(t["keys"])))]
    return np.array([sum(t["compressed"] for t in sums), len(transfers) - len(sums)])
