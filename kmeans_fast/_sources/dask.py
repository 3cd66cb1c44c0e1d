"""Rows in a Dask array.

A pass sends a function to every block, and combines the results in a tree of tasks. Each block's
labels and bounds stay on its worker between passes, as a `BlockState`.

Every task is pure: it makes a block's next state without changing the last one. So Dask may run a
task again, or rebuild what a lost worker held, and get the same bits.
"""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from math import isnan
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from dask import base, config, local, system
from dask.array.core import Array as TaskArray
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from kmeans_fast._base.errors import import_extra
from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import is_sparse
from kmeans_fast._inputs.dask_arrays import (
    DeclaredType,
    aligned_weights,
    fresh_name,
    read_dask_rows,
    with_sizes,
)
from kmeans_fast._inputs.dask_planning import IS_PLANNING, as_configured
from kmeans_fast._inputs.matrices import checksum
from kmeans_fast._inputs.weights import read_weights
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.assignment import Assignment, Snapshot
from kmeans_fast._sources.source import Collected, Combine, Source

FAN_IN = 16  # One task combines this many results. More would mean fewer but slower tasks.
KEPT_SHARE = 1 / 3  # Rows are kept if they fit in this share of memory, leaving room for bounds.


class BlockSpec(NamedTuple):
    """How to turn one block of the array into an `Assignment`, on whichever worker holds it."""

    metric: BaseMetric
    resources: Resources
    start: int | None  # It is None if the sizes of the earlier blocks are unknown.
    slots: int  # This many tasks may run at once on a machine.
    shape: tuple[float, int]  # The array declares this. An unknown length is NaN.
    declared: DeclaredType
    recomputed: bool = False  # Whether each pass computes the block again.

    def open(self, block: Any, weights: Any) -> Assignment:
        """Check the block, and return it without labels, with its share of the threads."""
        start, data = self.start or 0, self.declared.rows(block, self.shape)
        threads = max(1, min(self.resources.n_threads, system.CPU_COUNT // self.slots))
        weights, resources = read_weights(weights, data.shape[0], start), self.resources
        rows = make_rows(data, weights, resources._replace(n_threads=threads), start)
        return Assignment(rows, self.metric)


@dataclass(eq=False, repr=False)
class BlockState:
    """A block's labels after a pass, with the result of that pass's function.

    `reusable` holds the live assignment if it has bounds, for the next pass to take. A repeat of
    that pass, or one on another worker, finds it gone and makes its own. That costs time, but
    changes no result.
    """

    snapshot: Snapshot
    results: list[Any]
    reusable: list[Assignment]
    checksum: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockState, (self.snapshot, self.results, [], self.checksum)

    def __sizeof__(self) -> int:
        """Dask decides by this what to spill or move. The shared centers are left out."""
        bounds = sum(
            a.rows.resources.max_memory or a.rows.data.size * a.rows.data.dtype.itemsize
            for a in self.reusable[:]
        )
        own = self.snapshot._replace(centers=None)
        return bounds + sum(array.nbytes for array in own if array is not None)

    def resume(self, spec: BlockSpec, block: Any, weights: Any) -> Assignment:
        """Return an assignment that goes on from this state's labels."""
        try:
            assignment = self.reusable.pop()
        except IndexError:
            assignment = spec.open(block, weights)
        # An update writes into the labels, and the last state must stay as it is.
        labels, previous = deepcopy((self.snapshot.labels, self.snapshot.previous))
        return assignment.restore(self.snapshot._replace(labels=labels, previous=previous))


def visit_block(
    spec: BlockSpec, block: Any, weights: Any, last: BlockState | None, work: PassFunctions
) -> BlockState:
    """Run one pass's function on one block, and return the block's next state."""
    assignment = spec.open(block, weights) if last is None else last.resume(spec, block, weights)
    rows = assignment.rows
    found = checksum(rows.data) if spec.recomputed else None
    if last is not None and found != last.checksum:
        raise ValueError(
            f"X changed its values between passes, in the block that starts at row {rows.start}. "
            "It is too large to keep, so it must give the same rows each time it is computed"
        )
    results = [work.function(assignment)] if rows.n else []
    has_bounds = assignment.assigner is not None and spec.resources.max_memory != 0
    return BlockState(assignment.snapshot(), results, [assignment] if has_bounds else [], found)


def combine_results(work: PassFunctions, *lists: list[Any]) -> list[Any]:
    """Combine the results in order. Each list, and the one returned, has one result or none.

    A list has none if all its blocks are empty.
    """
    results = [result for results in lists for result in results]
    return [reduce(work.combine, results[1:], deepcopy(results[0]))] if results else []


def stored_values(name: Collected, last: BlockState) -> Array:
    """Return the labels or the distances that a pass left in one block."""
    values = getattr(last.snapshot, name)
    return np.empty(0, np.int32 if name == "labels" else float) if values is None else values


def compute_per_row(
    spec: BlockSpec, block: Any, weights: Any, function: Callable[[Rows], Array], columns: Any
) -> Array:
    """Compute one block of a lazy result. An error counts the bad values of this block alone."""
    try:
        return ArraySource(spec.open(block, weights).rows, spec.metric, columns).per_row(function)
    except ValueError as error:
        counted = "Rows and values are" if spec.start is None else "Values are"
        error.add_note(f"{counted} counted within one block of the Dask array.")
        raise


@dataclass(eq=False)
class PassFunctions:
    """One pass's functions. They are one key of the graph, so a worker fetches them once."""

    function: Callable[[Assignment], Any]
    combine: Callable[[Any, Any], Any]


class DaskSource(Source):
    """The source for a Dask array or frame. A sweep's state is an array of `BlockState`.

    The rows are kept in the workers' memory if they are sparse or small enough. Otherwise each pass
    computes them again. `once` promises a single pass, for which nothing is kept.
    """

    def __init__(
        self,
        X: Any,
        weights: Any,
        metric: BaseMetric,
        resources: Resources,
        columns: tuple[str, ...] | None,
        once: bool,
    ) -> None:
        rows, names = read_dask_rows(X, columns)
        super().__init__(rows.shape[1], metric, resources, names)
        self.capacity, self.declared, self.once = Capacity.of(rows), DeclaredType.of(rows), once
        # Dask cannot compute an expression whose sizes are unknown.
        if weights is not None or not once or IS_PLANNING:
            rows = with_sizes(rows)
        arrays = [rows] if weights is None else [rows, aligned_weights(weights, rows)]
        self.kept = not once and rows.nbytes <= KEPT_SHARE * self.capacity.memory
        self.kept |= not once and is_sparse(rows._meta)  # Its nbytes would count the zeros too.
        arrays = (base.persist if self.kept else base.optimize)(*arrays)
        self.rows, self.weights = arrays[0], None if weights is None else arrays[1]
        self.n, self.dtype = rows.shape[0], self.declared.dtype

    def specs(self) -> list[BlockSpec]:
        """Return the spec of each block. The memory for bounds is shared out by length."""
        specs, start, budget = [], 0, self.resources.max_memory if self.kept else 0
        slots, recomputed = self.capacity.slots, not (self.kept or self.once)
        for length in self.rows.chunks[0]:
            share = budget and budget * length // max(1, self.n)
            resources, shape = self.resources._replace(max_memory=share), (length, self.d)
            first = None if isnan(start) else start
            specs.append(
                BlockSpec(self.metric, resources, first, slots, shape, self.declared, recomputed)
            )
            start += length
        return specs

    def tasks(self, name: str, task: Callable[..., Any], *more: Any) -> dict[Any, Any]:
        """Return a task for each block, which calls `task(spec, rows, weights, ...)`.

        `more` names other arrays with the same blocks. Each adds its block to the arguments, or
        adds None if the name is None.
        """
        rows, weights = self.rows.name, None if self.weights is None else self.weights.name
        others = (weights, *more)
        return {
            (name, i): (partial(task, spec), (rows, i, 0), *(key and (key, i) for key in others))
            for i, spec in enumerate(self.specs())
        }

    def graph(self, name: str, tasks: dict[Any, Any], *inputs: Any) -> HighLevelGraph:
        needed = [collection for collection in inputs if collection is not None]
        return HighLevelGraph.from_collections(name, tasks, needed)

    def visit_blocks[Result](
        self, function: Callable[[Assignment], Result], combine: Combine[Result], state: Any
    ) -> tuple[Result, TaskArray]:
        work, name = fresh_name("work"), fresh_name("visit")
        tasks = self.tasks(name, visit_block, None if state is None else state.name)
        tasks = {key: (*task, work) for key, task in tasks.items()}
        tree, root = merge_tree(list(tasks), work)
        tasks |= tree | {work: (partial(PassFunctions, function, combine),)}
        graph = self.graph(name, tasks, self.rows, self.weights, state)
        visits = TaskArray(graph, name, ((1,) * self.rows.numblocks[0],), meta=np.empty(0, object))
        visits, total = base.persist(visits, Delayed(root, graph, layer=name), optimize_graph=False)
        results: list[Result] = total.compute()
        if not results and not self.once:
            raise ValueError("X has no rows")
        return results[0] if results else function(Assignment(self.no_rows(), self.metric)), visits

    def no_rows(self) -> Rows:
        """Return empty rows of the right width and type, to learn what a function returns."""
        weights = None if self.weights is None else np.empty(0)
        return make_rows(np.empty((0, self.d), self.dtype), weights, self.resources)

    def collect(self, state: TaskArray, name: Collected) -> Any:
        key, blocks = fresh_name(name), range(self.rows.numblocks[0])
        tasks = {(key, i): (partial(stored_values, name), (state.name, i)) for i in blocks}
        meta = stored_values(name, BlockState(Snapshot(), [], []))
        # Once persisted, the graph holds plain arrays, so that a pickle names no private class.
        lazy = TaskArray(self.graph(key, tasks, state), key, self.rows.chunks[:1], meta=meta)
        return as_configured(base.persist(lazy, optimize_graph=False)[0])

    def per_row(self, function: Callable[[Rows], Array]) -> Any:
        meta = function(self.no_rows())
        name = fresh_name("rows")
        tasks = self.tasks(name, partial(compute_per_row, function=function, columns=self.columns))
        tasks = {key + (0,) * (meta.ndim - 1): task for key, task in tasks.items()}
        graph = self.graph(name, tasks, self.rows, self.weights)
        chunks = (self.rows.chunks[0], *zip(meta.shape[1:]))
        return as_configured(TaskArray(graph, name, chunks, meta=meta))


def merge_tree(visits: list[Any], work: str) -> tuple[dict[Any, Any], str]:
    """Return the tasks that combine the results of these visits, and the key of the last task."""
    report, merge = fresh_name("report"), fresh_name("merge")
    # A result is taken out of its state on the same worker, so that the labels need not travel.
    tree: dict[Any, Any] = {(report, key[1]): (attrgetter("results"), key) for key in visits}
    level = list(tree)
    while len(level) > FAN_IN:
        groups = [level[first : first + FAN_IN] for first in range(0, len(level), FAN_IN)]
        level = [(merge, len(tree) + i) for i in range(len(groups))]
        for key, group in zip(level, groups, strict=True):
            tree[key] = (combine_results, work, *group)
    return tree | {merge: (combine_results, work, *level)}, merge


class Capacity(NamedTuple):
    """The threads and the memory that the scheduler in use can offer."""

    slots: int  # At most this many tasks run at once on one machine.
    memory: float  # All the machines together have this many bytes.

    @staticmethod
    def of(rows: TaskArray) -> Capacity:
        get = base.get_scheduler(collections=[rows])
        distributed = import_extra("distributed", "dask")
        client = getattr(get, "__self__", None)
        if not isinstance(client, distributed.Client):
            threads = config.get("num_workers", None) or system.CPU_COUNT
            slots = 1 if get is local.get_sync else threads
            return Capacity(min(slots, rows.numblocks[0]), distributed.system.MEMORY_LIMIT)
        workers = client.sync(client.scheduler.identity)["workers"].values()
        per_host: Counter[str] = Counter()
        for worker in workers:
            per_host[worker["host"]] += worker["nthreads"]
        # Where a cluster has yet to start its workers, or sets them no limit, they can spill.
        memory = sum(worker["memory_limit"] or np.inf for worker in workers) or np.inf
        return Capacity(min(max(per_host.values(), default=1), rows.numblocks[0]), memory)
