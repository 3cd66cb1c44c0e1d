"""Which kernels run, and on how many threads."""

import os
from contextlib import suppress
from functools import cache
from math import ceil

from kmeans_fast import _core
from kmeans_fast._errors import whole_number

MOST_THREADS = 1024  # OpenMP ends the process if it cannot start a thread


def choose_instruction_set() -> None:
    available = _core.instruction_sets()
    wanted = os.environ.get("KMEANS_FAST_ISA", "").lower()
    matching = [name for name in available if name.startswith(wanted)]
    if not matching:
        raise ImportError(
            f"KMEANS_FAST_ISA is {wanted!r}, but this processor runs only: {', '.join(available)}"
        )
    _core.use_instruction_set(matching[0])


def read_words(path: str) -> list[str]:
    with open(path) as file:
        return file.read().split()


@cache
def cpu_quota() -> int:
    """The cores' worth of time that the tightest control group allows."""
    groups = {""}
    with suppress(OSError):
        for line in read_words("/proc/self/cgroup"):
            parts = line.rpartition(":")[2].split("/")
            groups.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    cores = MOST_THREADS
    for group in groups:
        version_1 = [f"/sys/fs/cgroup/cpu{group}/cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([f"/sys/fs/cgroup{group}/cpu.max"], version_1):
            with suppress(OSError, ValueError):  # No such group, or no limit.
                quota, period = (int(word) for file in files for word in read_words(file))
                cores = min(cores, ceil(quota / period)) if quota > 0 else cores
    return cores


def thread_count(n_threads: int | None) -> int:
    """As asked; by default what OpenMP is set to now, within the cores that we may use."""
    if n_threads is not None:
        n_threads = whole_number("n_threads", n_threads, 1)
        return min(n_threads, MOST_THREADS) if _core.has_openmp() else 1
    threads = min(_core.openmp_threads(), cpu_quota())
    if threads > 1 and hasattr(os, "sched_getaffinity") and not _core.openmp_binds_threads():
        return min(threads, len(os.sched_getaffinity(0)))
    return threads


def show_config() -> None:
    """Print the version, the kernels in use and the default number of threads."""
    from kmeans_fast import __version__

    print(f"kmeans-fast {__version__}")
    print(f"kernels: {_core.table.__name__.rpartition('.')[2]}")
    print(f"threads: {thread_count(None)}{'' if _core.has_openmp() else ' (built without OpenMP)'}")
