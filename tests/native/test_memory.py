"""Memory that runs out, and memory that leaks."""

import ctypes
import gc
import os
import platform
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from processes import check_script
from workloads import MODEL, NARROW, SPARSE, WIDE, WORKLOADS, fit

import kmeans_fast as kf

LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
pytestmark = pytest.mark.skipif(not LIBC, reason="needs glibc's malloc")
needs_plain_malloc = pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer has a malloc of its own"
)

# Once armed, it refuses one allocation: the first from a place in the package's own code that has
# not been refused before.
ALLOCATOR = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

int armed, n_refused;
static void *refused[4096];

static int refuses(void *place) {
    Dl_info library;
    if (!armed || !dladdr(place, &library) || !strstr(library.dli_fname, "kmeans_fast/")) return 0;
    for (int i = 0; i < n_refused; i++)
        if (refused[i] == place) return 0;
    if (!__atomic_exchange_n(&armed, 0, __ATOMIC_SEQ_CST)) return 0;
    refused[n_refused++] = place;
    return 1;
}

#define REFUSED refuses(__builtin_return_address(0))
void *malloc(size_t size) { return REFUSED ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return REFUSED ? NULL : __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return REFUSED ? NULL : __libc_realloc(block, size); }
"""


@needs_plain_malloc
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_each_malloc_that_fails_is_a_memory_error_and_does_no_harm(tmp_path):
    library = str(tmp_path / "allocator.so")
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=ALLOCATOR, text=True, check=True)
    script = """
        import ctypes
        from kmeans_fast._native import runner
        from workloads import WORKLOADS

        runner.set_grain(1.0)
        armed = ctypes.c_int.in_dll(ctypes.CDLL(None), "armed")
        for name, work in WORKLOADS.items():
            right, armed.value = work(), False
            while not armed.value:
                armed.value = True
                try:
                    assert work() == right and armed.value, name
                except MemoryError:
                    assert not armed.value, name
            armed.value = False
        assert ctypes.c_int.in_dll(ctypes.CDLL(None), "n_refused").value > 60
    """
    check_script(script, LD_PRELOAD=library, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")


@needs_plain_malloc
def test_a_limit_on_address_space_gives_the_right_result_or_a_memory_error():
    check_script("""
        import resource
        import kmeans_fast as kf

        rows = np.tile(X, (8, 1))
        work = lambda: kf.kmeans(rows, 9, init=X[:9], max_iter=1, size_max=27_000, n_threads=1)
        def ends(spare):
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + spare, resource.RLIM_INFINITY))
            try:
                return work().inertia
            except MemoryError:
                return None
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

        kf.kmeans(X[:99], 9, size_max=11, n_threads=1)  # Imports need memory too.
        assert {ends(spare << 19) for spare in [*range(24), 200]} == {None, work().inertia}
    """)


@needs_plain_malloc
@pytest.mark.parametrize("parent", [None, "fit()", "import ctypes; ctypes.CDLL('libgomp.so.1')"])
@pytest.mark.parametrize("megabytes", [6, 100])
def test_with_no_room_for_all_threads_fewer_do_the_work(megabytes, parent):
    check_script(f"""
        import resource
        {parent}

        def cramped():
            right = fit(1)
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + ({megabytes} << 20), -1))
            return fit(200) == fit(2) == fit(100) == right

        assert in_child(cramped) if {bool(parent)} else cramped()
    """)


@pytest.mark.parametrize("shape", [(2, 2**61), (2, 2**56), (2**61, 2), (2**62, 1)])
def test_sizes_that_would_overflow_are_refused(shape):
    X = np.broadcast_to(np.uint8(1), shape)
    for call in (
        lambda: kf.kmeans(X, 2),
        lambda: kf.KMeansModel(np.ones((9, shape[1] % 7))).predict(X),
    ):
        with pytest.raises((MemoryError, ValueError)):
            call()


class MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def held():
    """The bytes that malloc has handed out, and at least those of Python's small objects."""
    gc.collect()  # It empties the free lists.
    sys._clear_type_cache()
    LIBC.mallinfo2.restype = MallocInfo
    counts = LIBC.mallinfo2().counts
    return counts[4] + counts[7] + 16 * sys.getallocatedblocks()


def refused(call, *arguments, **options):
    def work():
        try:
            call(*arguments, **options)
        except ValueError, TypeError:
            return
        raise AssertionError("it was not refused")

    return work


BROKEN = np.vstack([NARROW[:9], [0, np.nan, 0]])
QUERIES = [
    partial(MODEL.predict, NARROW[0]),
    partial(MODEL.predict, NARROW[:4]),
    partial(MODEL.predict, [1, 2, 3]),
    refused(MODEL.predict, WIDE[0]),
    refused(MODEL.predict, ["a", "b", "c"]),
]
FITS = [
    *WORKLOADS.values(),
    refused(MODEL.predict, BROKEN),
    refused(fit, BROKEN),
    refused(fit, NARROW, size_max=3),
    refused(fit, NARROW, size_max=50, callback=lambda step: int("")),
    refused(fit, NARROW, size_max=50, metric=kf.Metric(lambda rows, centers: int(""))),
    refused(kf.KMeansModel.load, __file__),
]


def growth(calls, times):
    """Nor may a cycle keep anything until the next collection, since that may be large."""
    arrays = NARROW, WIDE, SPARSE.data, BROKEN, MODEL.centers
    before, references = held(), list(map(sys.getrefcount, arrays))
    gc.disable()
    for call in calls:
        for _ in range(times):
            call()
    assert list(map(sys.getrefcount, arrays)) == references
    assert gc.collect() < times
    return held() - before


@needs_plain_malloc
@pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.parametrize(
    ("calls", "times"),
    [("QUERIES", 20_000), ("FITS", 5000 if settings().max_examples >= 1000 else 30)],
    ids=["100,000 queries", "fits, 100,000 if thorough"],
)
def test_small_calls_leak_nothing(calls, times):
    """Caches fill at first. A leak, of 16 bytes at the least, would go on in every round."""
    script = f"""
        sys.path.append({str(Path(__file__).parent)!r})
        from test_memory import growth, {calls}
        growth({calls}, 20)
        assert any(growth({calls}, {times}) < 16 * {times} for _ in range(8))
    """
    check_script(script, OMP_NUM_THREADS="1", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
