"""The library among other code: processes, threads, signals and settings."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import check_script, needs_openmp, run_script
from samples import bits, noise
from threadpoolctl import threadpool_info, threadpool_limits

import kmeans_fast as kf
from kmeans_fast import _core
from kmeans_fast._native import machine, runner


def openmp_library():
    """The path of the one that we link."""
    script = """
        import kmeans_fast, threadpoolctl
        print(threadpoolctl.ThreadpoolController().select(user_api="openmp").info()[0]["filepath"])
    """
    return check_script(script).stdout.strip()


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
        openmp = ctypes.CDLL({openmp_library()!r})
        if hasattr(openmp, "GOMP_parallel"):
            openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 3, 0)
        assert in_child(lambda: fit() and in_child(fit) and fit())
    """)


@pytest.mark.parametrize("parent", ["fit()", "pass"])
def test_a_forked_gevent_worker(parent):
    check_script(f"""
        {parent}

        def work():
            from gevent import monkey, spawn
            monkey.patch_all()
            return spawn(fit).get() == fit(1) == fit()

        assert in_child(work)
    """)


@needs_openmp
@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
def test_another_user_of_openmp_works_in_a_child(fork):
    """PyTorch's data loaders do this. A server in C, such as uWSGI, forks without Python."""
    check_script(f"""
        import ctypes
        os.fork, openmp = {fork}, ctypes.CDLL({runner.__file__!r})

        def use_openmp():
            if hasattr(openmp, "GOMP_parallel"):
                openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
            return True

        assert fit() and in_child(lambda: use_openmp() and fit() and in_child(use_openmp))
        assert use_openmp() and fit()
    """)


def test_a_child_fits_while_its_interpreter_ends():
    done = check_script("""
        import atexit
        right = fit()
        if os.fork() == 0:
            atexit.register(lambda: print(fit() == right))
        else:
            os.wait()
    """)
    assert done.stdout == "True\n"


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
            tied, wide = (kf.KMeansModel(np.ones((20_000, d), "f4")) for d in (2, 128))
            calls = [
                lambda: tied.predict(rows[:, :2], n_threads=1),
                lambda: wide.predict(np.broadcast_to(X[:16].ravel(), (12_000, 128)), n_threads=2),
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
    rows = _core.DensePoints(np.ones((20_000, 8)), _core.Coordinates(None, False), 1)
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
        from kmeans_fast._base import clock
        from kmeans_fast._native import runner
        clock.QUIET_SECONDS, threads = 0, runner.openmp_threads()
        kf.kmeans(X, 5, random_state=0, n_threads=threads + 1).model.transform(X)
        assert settings() == before
        assert runner.openmp_threads() == threads
        extras = {"dask", "matplotlib", "pandas", "polars", "scipy", "sklearn", "tqdm"}
        assert not extras & set(sys.modules)
    """)
    assert done.stdout == done.stderr == ""


@needs_openmp
def test_the_default_threads_obey_threadpoolctl_the_affinity_and_the_quota(monkeypatch, capsys):
    monkeypatch.setattr(runner, "openmp_binds_threads", lambda: False)
    for limit, cores, quota in ((3, 8, 8), (8, 3, 8), (8, 8, 3)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        monkeypatch.setattr(machine, "cpu_quota", lambda quota=quota: quota)
        with threadpool_limits(limit, "openmp"):
            kf.show_config()
            assert machine.thread_count(5) == 5
        assert "threads: 3\n" in capsys.readouterr().out


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/a/b", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a pod:cri-containerd:1", {"a pod:cri-containerd:1/cpu.max": "400000 100000"}, 4),
        ("2:cpu,cpuacct:/a/b\n0::/", version_1("cpu/a/b", "50000"), 1),
        ("2:cpu,cpuacct:/docker/1", version_1("cpu,cpuacct", "200000"), 2),
        ("3:cpuset:/a\n2:cpu:/b", version_1("cpu/a", "50000"), machine.MAX_THREADS),
        ("2:cpu:/", version_1("cpu", "-1"), machine.MAX_THREADS),
        (None, {}, machine.MAX_THREADS),
    ],
)
def test_the_quota_is_that_of_the_tightest_control_group(monkeypatch, groups, files, cores):
    def read_text(path):
        text = {"/proc/self/cgroup": groups, **files}.get(path.removeprefix("/sys/fs/cgroup/"))
        if text is None:
            raise FileNotFoundError(path)
        return text + "\n"

    monkeypatch.setattr(machine, "read_text", read_text)
    assert machine.cpu_quota.__wrapped__() == cores


@pytest.mark.parametrize(
    "setting", ["OMP_THREAD_LIMIT=2", "OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0"]
)
def test_a_team_smaller_than_was_asked_for_does_all_the_work(setting):
    check_script("assert fit(7) == fit(1)", **dict([setting.split("=")]))


@needs_openmp
def test_the_default_threads_obey_the_thread_limit():
    script = "import kmeans_fast as kf; kf.show_config()"
    assert "threads: 1\n" in check_script(script, OMP_THREAD_LIMIT="1").stdout


@needs_openmp
def test_a_call_from_inside_a_parallel_region():
    check_script(f"""
        import ctypes
        right, found, openmp = fit(), [], ctypes.CDLL({runner.__file__!r})
        if hasattr(openmp, "GOMP_parallel"):
            member = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: found.append(fit()))
            openmp.GOMP_parallel(member, None, 2, 0)
            assert found == [right] * 2
    """)


def test_the_instruction_set_can_be_forced():
    script = "import kmeans_fast as kf; kf.show_config()"
    assert "kernels: baseline" in check_script(script, KMEANS_FAST_ISA="baseline").stdout
    assert "this processor runs only" in run_script(script, KMEANS_FAST_ISA="mmx").stderr
