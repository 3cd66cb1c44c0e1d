"""Threads that work on blocks while the calling thread reads the next ones."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import Queue
from typing import Any

from kmeans_fast._sources.source import Result


def visit_while_reading(
    blocks: Iterator[tuple[Any, int]], visit: Callable[[Any, int], Result], n_workers: int
) -> Generator[Result, None, None]:
    """Yield `visit(data, start)` for each block, in order, while reading a few blocks ahead.

    The blocks are read in the calling thread, because a database connection may be tied to it.

    The workers start before any block is queued, so that this thread can do the work itself if none
    can start. A ThreadPoolExecutor would not do: it queues a task first, and leaves it there when
    its thread fails to start.
    """
    jobs: Queue[tuple[Future[Result], Any, int] | None] = Queue()
    pending = deque[Future[Result]]()
    workers: list[threading.Thread] = []

    def work() -> None:
        for future, data, start in iter(jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(visit(data, start))
                except BaseException as error:
                    future.set_exception(error)

    try:
        with suppress(RuntimeError, MemoryError):  # The system allows no more threads.
            while len(workers) < n_workers and not sys.is_finalizing():
                worker = threading.Thread(target=work, name="kmeans-fast")
                worker.start()
                workers.append(worker)
        for data, start in blocks:
            if not workers:
                yield visit(data, start)
                continue
            pending.append(Future())
            jobs.put((pending[-1], data, start))
            if len(pending) > len(workers) + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        for _ in range(n_workers):
            jobs.put(None)
