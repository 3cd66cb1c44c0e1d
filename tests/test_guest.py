"""The library among other code: processes, threads, signals, settings and memory."""

import gc
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from samples import bits, noise
from threadpoolctl import threadpool_info, threadpool_limits

import kmeans_fast as kf
from kmeans_fast import _core, _machine

needs_openmp = pytest.mark.skipif(not _core.has_openmp(), reason="built without OpenMP")

PRELUDE = """
import os, signal, sys
import numpy as np

X = np.random.default_rng(0).normal(size=(30_000, 8))

def fit():
    import kmeans_fast as kf
    return kf.kmeans(X, 40, init=X[:40], max_iter=3, n_threads=3).inertia

def in_child(function):
    if (child := os.fork()) == 0:
        signal.alarm(250)  # A hang must leave no process behind.
        os._exit(0 if function() else 1)
    return os.waitpid(child, 0)[1] == 0
"""


def run_script(script, **environment):
    """In a new interpreter, whose output goes into pipes."""
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + dedent(script)],
        cwd=Path(kf.__file__).parents[1],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )


def check_script(script, **environment):
    done = run_script(script, **environment)
    assert done.returncode == 0, done.stderr
    return done


def test_a_child_and_a_grandchild_fit_after_their_parents():
    check_script("""
        right = fit()
        assert in_child(lambda: fit() == right and in_child(lambda: fit() == right))
        assert fit() == right
    """)


def test_a_child_imports_it_after_scikit_learn_has_fitted_in_the_parent():
    script = """
        from sklearn.cluster import KMeans
        KMeans(4, max_iter=2).fit(X)
        assert in_child(fit)
    """
    check_script(script, OMP_NUM_THREADS="3")


@needs_openmp
def test_a_child_of_a_parent_that_used_the_very_same_openmp():
    """Wheels bring copies of their own, so scikit-learn's may not be the one that we link."""
    check_script(f"""
        import ctypes
        openmp = ctypes.CDLL({_core.__file__!r})
        if hasattr(openmp, "GOMP_parallel"):
            openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 3, 0)
        assert in_child(fit)
    """)


def test_a_child_of_a_thread_and_a_pool_of_processes():
    check_script("""
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        right = fit()
        assert ThreadPoolExecutor().submit(lambda: fit() and in_child(fit)).result()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.starmap(fit, [()] * 3) == [right] * 3
    """)


@pytest.mark.parametrize("forked", [False, True])
def test_ctrl_c_ends_a_long_call_and_leaves_the_library_sound(forked):
    """Each call would take many seconds. The bound is on processor time, whatever the load."""
    check_script(f"""
        import time
        import kmeans_fast as kf

        def interrupt_each():
            rows = np.broadcast_to(X[:3].ravel(), (4_000_000, 24))
            model = kf.KMeansModel(X[3:].reshape(-1, 24))
            calls = [
                lambda: model.predict(rows, n_threads=1),
                lambda: model.predict(rows, n_threads=2),
                lambda: model.nearest_centers(rows, 1, n_threads=2),
                lambda: kf.kmeans(X, 29_000, init="k-means++", n_threads=2),
            ]
            right = fit()
            signal.signal(signal.SIGVTALRM, signal.default_int_handler)
            for call in calls:
                began = time.process_time()
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
                try:
                    call()
                except KeyboardInterrupt:
                    assert time.process_time() - began < 1.1, calls.index(call)
                else:
                    return False
            return fit() == right

        assert in_child(interrupt_each) if {forked} else interrupt_each()
    """)


def test_other_threads_run_while_a_kernel_does():
    rows = _core.Rows(np.ones((20_000, 8)), _core.Coordinates(None, False), 1)
    centers, labels = np.zeros((2000, 8)), np.full(20_000, -1, np.int32)
    with ThreadPoolExecutor(1) as pool:
        running, seen_half_done = pool.submit(rows.label, centers, labels), False
        while not running.done():
            seen_half_done |= labels[0] == 0 and labels[-1] == -1
    assert seen_half_done


def test_eight_threads_at_once_get_the_results_of_taking_turns(fine_grain):
    shared = kf.KMeansModel(noise(50, 110, seed=9))

    def work(seed):
        X = noise(1500, 110, seed=seed)
        fit = kf.kmeans(X[:, : 110 if seed % 2 else 3], 20, init="k-means++", random_state=seed)
        return bits(fit), shared.predict(X).tolist(), [shared.predict(x) for x in X[:200]]

    pools, in_turn = threadpool_info(), list(map(work, range(16)))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == in_turn
    assert threadpool_info() == pools


def test_it_is_light_silent_and_changes_no_setting():
    done = check_script("""
        import warnings

        def settings():
            tiny = float(np.float32(1e-40) * np.float32(0.5))  # Zero if subnormals are flushed.
            drawn = np.random.get_state()[1].tolist(), np.random.get_state()[2]
            handler = signal.getsignal(signal.SIGINT)
            return dict(os.environ), np.geterr(), list(warnings.filters), tiny, drawn, handler

        before = settings()
        import kmeans_fast as kf
        from kmeans_fast import _clock, _core
        _clock.QUIET_SECONDS, threads = 0, _core.openmp_threads()
        kf.kmeans(X, 5, random_state=0, n_threads=threads + 1).model.transform(X)
        assert settings() == before
        assert _core.openmp_threads() == threads
        extras = {"dask", "matplotlib", "pandas", "polars", "scipy", "sklearn", "tqdm"}
        assert not extras & set(sys.modules)
    """)
    assert done.stdout == done.stderr == ""


@needs_openmp
def test_the_default_threads_obey_threadpoolctl_the_affinity_and_the_quota(monkeypatch, capsys):
    monkeypatch.setattr(_core, "openmp_binds_threads", lambda: False)
    for limit, cores, quota in ((3, 8, 8), (8, 3, 8), (8, 8, 3)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        monkeypatch.setattr(_machine, "cpu_quota", lambda quota=quota: quota)
        with threadpool_limits(limit, "openmp"):
            kf.show_config()
            assert _machine.thread_count(5) == 5
        assert "threads: 3\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ({"cpu/a/b/cpu.cfs_quota_us": "50000", "cpu/a/b/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, _machine.MOST_THREADS),
    ],
)
def test_the_quota_is_that_of_the_tightest_control_group(monkeypatch, files, cores):
    def read_words(path):
        text = {"/proc/self/cgroup": "0::/a/b", **files}.get(path.removeprefix("/sys/fs/cgroup/"))
        if text is None:
            raise FileNotFoundError(path)
        return text.split()

    monkeypatch.setattr(_machine, "read_words", read_words)
    assert _machine.cpu_quota.__wrapped__() == cores


def test_the_instruction_set_can_be_forced():
    script = "import kmeans_fast as kf; kf.show_config()"
    assert "kernels: baseline" in check_script(script, KMEANS_FAST_ISA="baseline").stdout
    assert "this processor runs only" in run_script(script, KMEANS_FAST_ISA="mmx").stderr


def small_calls(narrow, wide, broken):
    for X in (narrow, wide):
        fit = kf.kmeans(X, 8, init="k-means++", max_iter=2, random_state=0)
        fit.predict(X), fit.predict(X[0]), fit.model.nearest_centers(X, 2)
    for options in ({"X": broken}, {"X": narrow, "callback": lambda step: int("")}):
        with suppress(ValueError):
            kf.kmeans(k=8, init=narrow[:8], **options)
    with suppress(ValueError):
        fit.predict(broken)


def test_many_small_calls_leak_nothing():
    """Not even until the next collection of cycles, since what they hold may be large."""
    arrays = noise(300, 2), noise(300, 110), noise(300, 2) * np.nan
    references, held = [sys.getrefcount(array) for array in arrays], []
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(2):
            for _ in range(100):
                small_calls(*arrays)
            held.append(tracemalloc.get_traced_memory()[0])
        assert [sys.getrefcount(array) for array in arrays] == references
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held[1] - held[0] < 20_000
