"""The choice of which instruction set's kernels run, and on how many threads."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate
from math import ceil

from kmeans_fast._base.errors import whole_number
from kmeans_fast._native import runner

MAX_THREADS = 1024  # More could only be a mistake. threads.pxd has the same limit.


def choose_instruction_set() -> None:
    """Load the best kernels that this processor runs.

    If KMEANS_FAST_ISA is set, only instruction sets whose names start with it are considered. Raise
    ImportError if there is none.
    """
    available = runner.instruction_sets()
    wanted = os.environ.get("KMEANS_FAST_ISA", "").lower()
    matching = [name for name in available if name.startswith(wanted)]
    if not matching:
        raise ImportError(
            f"KMEANS_FAST_ISA is {wanted!r}, but this processor runs only: {', '.join(available)}"
        )
    runner.use_instruction_set(matching[0])


def read_text(path: str) -> str:
    """Return a file's contents, decoded as paths are, so that any bytes are accepted."""
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def quota_files() -> Iterator[list[str]]:
    """Yield the files that may hold a CPU quota, for our Linux control groups and all above them.

    Each list of files gives a quota and then its period. The root is included, since a container
    may see its own group there.
    """
    for line in read_text("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)  # Paths may hold colons.
        for group in accumulate(f"{part}/" for part in path.split("/")):
            if not controllers:
                yield [f"/sys/fs/cgroup{group}cpu.max"]
            elif "cpu" in controllers.split(","):  # This is version 1 of control groups.
                for mount in {"cpu", controllers}:
                    stem = f"/sys/fs/cgroup/{mount}{group}cpu.cfs"
                    yield [f"{stem}_quota_us", f"{stem}_period_us"]


@cache
def cpu_quota() -> int:
    """Return how many cores' worth of time the tightest control group allows, rounded up."""
    cores = MAX_THREADS
    with suppress(OSError, ValueError):  # The system may have no control groups.
        for files in quota_files():
            with suppress(OSError, ValueError):  # The group may not exist, or have no limit.
                quota, period = map(int, " ".join(map(read_text, files)).split())
                cores = min(cores, ceil(quota / period)) if quota > 0 else cores
    return cores


def thread_count(n_threads: int | None) -> int:
    """Validate `n_threads`, and return the number of threads to use.

    None means OpenMP's current setting, limited to the cores that this process may use. A build
    without OpenMP always uses one thread.
    """
    if n_threads is not None:
        n_threads = whole_number("n_threads", n_threads, 1)
        return min(n_threads, MAX_THREADS) if runner.has_openmp() else 1
    threads = min(runner.openmp_threads(), cpu_quota())
    if threads > 1 and hasattr(os, "sched_getaffinity") and not runner.openmp_binds_threads():
        return min(threads, len(os.sched_getaffinity(0)))
    return threads


def describe_machine() -> str:
    """Return two lines that name the kernels in use and the default number of threads."""
    kernels = runner.table.__name__.rpartition(".")[2]
    remark = "" if runner.has_openmp() else " (built without OpenMP)"
    return f"kernels: {kernels}\nthreads: {thread_count(None)}{remark}"
