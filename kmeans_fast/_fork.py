"""OpenMP after fork.

GNU OpenMP hangs when the thread that forked starts a team in the child, if that thread had one in
the parent, even another library's. A thread made in the child has no such past.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

FORKED_WITHOUT_EXEC = 0x40  # among the flags in /proc/self/stat
LOOK_SECONDS = 0.05  # for a signal that another thread received, which ends no wait


class NoThread(MemoryError):
    """None can be started, or the interpreter is ending. The work has not begun."""


def born_of_fork() -> bool:
    try:
        with open("/proc/self/stat", "rb") as stat:
            return bool(int(stat.read().rpartition(b")")[2].split()[6]) & FORKED_WITHOUT_EXEC)
    except OSError:
        return False


forked = born_of_fork()
fresh_thread: ThreadPoolExecutor | None = None


def note_fork() -> None:
    global forked, fresh_thread
    forked, fresh_thread = True, None


def run_on_fresh_thread(work: Callable[[], None], cancel: Callable[[], None]) -> None:
    global fresh_thread
    if threading.get_native_id() != os.getpid():  # This thread is fresh itself.
        return work()
    running = None
    try:
        from concurrent.futures import ThreadPoolExecutor, wait

        fresh_thread = fresh_thread or ThreadPoolExecutor(1, "kmeans-fast")
        running = fresh_thread.submit(work)
        while not wait([running], LOOK_SECONDS).done:
            pass
    except BaseException as error:
        if running is None and isinstance(error, RuntimeError):
            fresh_thread = None  # The work may lie in its queue, and must never start.
            raise NoThread(error) from None
        cancel()
        if fresh_thread is not None:
            wait_until_idle(fresh_thread)
        raise
    running.result()


def wait_until_idle(thread: ThreadPoolExecutor) -> None:
    """Its kernels use the caller's memory, so not even a second signal may cut this short."""
    idle = None
    while idle is None:
        with suppress(KeyboardInterrupt):
            idle = thread.submit(lambda: None)
    while not idle.done():
        with suppress(BaseException):
            idle.result()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=note_fork)
