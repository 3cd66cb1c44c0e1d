"""Rows that come from an iterator, which is opened afresh for each pass."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import reduce
from queue import Queue
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._inputs.chunk_reader import Layout, Reader
from kmeans_fast._inputs.chunks import Chunks
from kmeans_fast._inputs.matrices import stacked
from kmeans_fast._inputs.weights import read_weights
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.assigners import Bounded
from kmeans_fast._rows.base import Resources
from kmeans_fast._sources.array import DISK_BUDGET
from kmeans_fast._sources.assignment import Assignment, Snapshot
from kmeans_fast._sources.source import Collected, Combine, Source

MAX_VALUES_IN_HAND = 1 << 25  # The blocks that are computed at once hold no more than this.
# A filter takes at most this many bytes for each value and each center, and pads the centers.
CENTER_VALUE_BYTES, CENTER_BYTES, PADDING_CENTERS = 8, 512, 32


class Kept(NamedTuple):
    """What is kept of a block between passes: its labels, and perhaps its bounds, but no rows."""

    snapshot: Snapshot = Snapshot()
    bounded: Bounded | None = None


class ChunkSource(Source):
    """Its state is a `Kept` for each block, by the block's first row."""

    def __init__(
        self,
        chunks: Chunks,
        weights: Any,
        metric: BaseMetric,
        resources: Resources,
        columns: tuple[str, ...] | None,
    ) -> None:
        self.weights, self.reader = read_weights(weights, None), Reader(chunks.open, columns)
        super().__init__(self.reader.d, metric, resources, self.reader.columns)

    @property
    def layout(self) -> Layout:
        """The first pass finds it. If there has been none, the values are validated on the way."""
        if self.reader.layout is None:
            self.validate()
        assert self.reader.layout is not None
        return self.reader.layout

    @property
    def n(self) -> int:  # type: ignore[override]
        return self.layout.n_rows

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.layout.dtype

    def collect(self, state: dict[int, Kept], name: Collected) -> Any:
        return stacked([getattr(state[start].snapshot, name) for start in sorted(state)])

    def forget_bounds(self, state: dict[int, Kept]) -> None:
        state.update({start: Kept(kept.snapshot) for start, kept in state.items()})

    def visit_blocks[Result](
        self, function: Callable[[Assignment], Result], combine: Combine[Result], state: Any
    ) -> tuple[Result, dict[int, Kept]]:
        kept = state or {}
        n_workers, n_threads = self.count_workers(), self.resources.n_threads

        def visit(data: Any, start: int) -> Result:
            weights = None if self.weights is None else self.weights[start : start + data.shape[0]]
            snapshot, bounded = kept.get(start, Kept())
            resources = Resources(n_threads // n_workers, self.budget_for(snapshot))
            rows = make_rows(data, weights, resources, start)
            assignment = Assignment(rows, self.metric).restore(snapshot)
            if bounded:
                bounded.move_to(self.metric.dense_points(rows))
                assignment.assigner = bounded
            result = function(assignment)
            if bounded := assignment.assigner if isinstance(assignment.assigner, Bounded) else None:
                bounded.move_to(None)
            kept[start] = Kept(assignment.snapshot(), bounded)
            return result

        results = visit_while_reading(self.blocks(), visit, n_workers if n_threads > 1 else 0)
        with closing(results):
            return reduce(combine, results), kept

    def budget_for(self, snapshot: Snapshot) -> int:
        """Return the bytes for a block's bounds: its share, less its filter's copy of the centers.

        A block that has no labels yet gets none. The first update would undo its bounds anyway.
        """
        if snapshot.centers is None or snapshot.labels is None:
            return 0
        budget = DISK_BUDGET if self.resources.max_memory is None else self.resources.max_memory
        copy = (len(snapshot.centers) + PADDING_CENTERS) * (
            CENTER_VALUE_BYTES * self.d + CENTER_BYTES
        )
        return max(0, budget * len(snapshot.labels) // self.n - copy)

    def count_workers(self) -> int:
        """Return how many blocks to compute at once. That uses threads better than sharing one."""
        layout, n_threads = self.reader.layout, self.resources.n_threads
        if layout is None:
            return 1
        most = min(MAX_VALUES_IN_HAND // layout.most_values, len(layout.blocks) // 2, n_threads)
        return n_threads // -(-n_threads // max(1, most))

    def blocks(self) -> Iterator[tuple[Any, int]]:
        """Yield each block with its first row. Too few weights are refused after the last."""
        start = 0
        for data in self.reader.blocks():
            if self.weights is None or start + data.shape[0] <= len(self.weights):
                yield data, start
            start += data.shape[0]
        if self.weights is not None and len(self.weights) != start:
            read_weights(self.weights, start)


def visit_while_reading[Result](
    blocks: Iterator[tuple[Any, int]], visit: Callable[[Any, int], Result], n_workers: int
) -> Generator[Result]:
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
