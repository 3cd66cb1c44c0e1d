"""Rows in a Dask array. A pass sends a function to the blocks, and its results up a tree.

Every task is pure: it makes a block's next state from the last, so Dask may run it again, or
rebuild what a lost worker held, and get the same bits.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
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
from kmeans_fast._inputs.checksum import checksum
from kmeans_fast._inputs.dask_arrays import aligned, fresh_name, read_rows, with_sizes
from kmeans_fast._inputs.dask_checks import Declared
from kmeans_fast._inputs.dask_planning import IS_PLANNING, as_configured
from kmeans_fast._inputs.weights import read_weights
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.assignment import Assignment, Snapshot
from kmeans_fast._sources.source import Collected, Combine, Result, Source

FAN_IN = 16  # results that one task combines; more mean fewer tasks, and a longer wait in each
KEPT_SHARE = 1 / 3  # of all memory; more rows leave no room for their bounds and labels


class Place(NamedTuple):
    """How to turn one block of the array into an `Assignment`, on whichever worker holds it."""

    metric: BaseMetric
    resources: Resources
    start: int | None  # It is None if the sizes of the earlier blocks are unknown.
    slots: int  # This many tasks may run at once on a machine.
    shape: tuple[float, int]  # The array declares this. An unknown length is NaN.
    declared: Declared
    recomputed: bool = False  # Whether each pass computes the block again.

    def open(self, block: Any, weights: Any) -> Assignment:
        start, data = self.start or 0, self.declared.rows(block, self.shape)
        threads = max(1, min(self.resources.n_threads, system.CPU_COUNT // self.slots))
        weights, resources = read_weights(weights, data.shape[0], start), self.resources
        rows = make_rows(data, weights, resources._replace(n_threads=threads), start)
        return Assignment(rows, self.metric)


class Visit:
    """A block's state after a pass, and the result of that pass's function."""

    def __init__(
        self,
        snapshot: Snapshot,
        results: list[Any],
        spare: list[Assignment],
        checksum: int | None = None,
    ) -> None:
        self.snapshot, self.results, self.checksum = snapshot, results, checksum
        # The next visit takes this assignment, with its bounds. A repeat of that visit, or one on
        # another worker, finds none and makes its own, which costs time but changes no result.
        self.spare = spare

    def __reduce__(self) -> tuple[Any, ...]:
        return Visit, (self.snapshot, self.results, [], self.checksum)

    def __sizeof__(self) -> int:
        """Dask decides by this what to spill or move. The centers are shared, so do not count."""
        bounds = sum(a.rows.resources.max_memory or a.rows.data.size for a in self.spare[:])
        own = self.snapshot._replace(centers=None)
        return bounds + sum(array.nbytes for array in own if array is not None)

    def resume(self, place: Place, block: Any, weights: Any) -> Assignment:
        try:
            assignment = self.spare.pop()
        except IndexError:
            assignment = place.open(block, weights)
        # An update writes into the labels, and this visit must stay as it is.
        labels, previous = deepcopy((self.snapshot.labels, self.snapshot.previous))
        return assignment.restore(self.snapshot._replace(labels=labels, previous=previous))


def visit(place: Place, block: Any, weights: Any, last: Visit | None, work: Work) -> Visit:
    assignment = place.open(block, weights) if last is None else last.resume(place, block, weights)
    rows = assignment.rows
    found = checksum(rows.data) if place.recomputed else None
    if last is not None and found != last.checksum:
        raise ValueError(
            f"X changed its values between passes, in the block that starts at row {rows.start}. "
            "It is too large to keep, so it must give the same rows each time it is computed"
        )
    results = [work.function(assignment)] if rows.n else []
    has_bounds = assignment.assigner is not None and place.resources.max_memory != 0
    return Visit(assignment.snapshot(), results, [assignment] if has_bounds else [], found)


def gather(work: Work, *lists: list[Any]) -> list[Any]:
    """Each list holds one result, or none if its blocks are empty."""
    results = [result for results in lists for result in results]
    return [reduce(work.combine, results[1:], deepcopy(results[0]))] if results else []


def recall(name: Collected, last: Visit) -> Array:
    values = getattr(last.snapshot, name)
    return np.empty(0, np.int32 if name == "labels" else float) if values is None else values


def answer(
    place: Place, block: Any, weights: Any, function: Callable[[Rows], Array], columns: Any
) -> Array:
    """Compute one block of a lazy result. No other block is at hand to count bad values in."""
    try:
        return ArraySource(place.open(block, weights).rows, place.metric, columns).per_row(function)
    except ValueError as error:
        counted = "Rows and values are" if place.start is None else "Values are"
        error.add_note(f"{counted} counted within one block of the Dask array.")
        raise


class Work:
    """One pass's functions. They are one key of the graph, so a worker fetches them once."""

    def __init__(
        self, function: Callable[[Assignment], Any], combine: Callable[[Any, Any], Any]
    ) -> None:
        self.function, self.combine = function, combine


class DaskSource(Source):
    """Its state is a Dask array with one `Visit` for each block."""

    def __init__(
        self,
        X: Any,
        weights: Any,
        metric: BaseMetric,
        resources: Resources,
        columns: tuple[str, ...] | None,
        once: bool,
    ) -> None:
        rows, names = read_rows(X, columns)
        super().__init__(rows.shape[1], metric, resources, names)
        self.machines, self.declared, self.once = Machines.of(rows), Declared.of(rows), once
        # Dask cannot compute an expression whose sizes are unknown.
        if weights is not None or not once or IS_PLANNING:
            rows = with_sizes(rows)
        arrays = [rows] if weights is None else [rows, aligned(weights, rows)]
        self.kept = not once and rows.nbytes <= KEPT_SHARE * self.machines.memory
        self.kept |= not once and is_sparse(rows._meta)  # whose nbytes counts the zeros
        arrays = (base.persist if self.kept else base.optimize)(*arrays)
        self.rows, self.weights = arrays[0], None if weights is None else arrays[1]
        self.n, self.dtype = rows.shape[0], self.declared.dtype

    def places(self) -> list[Place]:
        places, start, budget = [], 0, self.resources.max_memory if self.kept else 0
        slots, recomputed = self.machines.slots, not (self.kept or self.once)
        for length in self.rows.chunks[0]:
            resources = self.resources._replace(
                max_memory=budget and budget * length // max(1, self.n)
            )
            first = None if isnan(start) else start
            places.append(
                Place(
                    self.metric,
                    resources,
                    first,
                    slots,
                    (length, self.d),
                    self.declared,
                    recomputed,
                )
            )
            start += length
        return places

    def tasks(self, name: str, task: Callable[..., Any], *more: Any) -> dict[Any, Any]:
        """One for each block. `more` are the names of keys that are numbered as the blocks are."""
        rows, weights = self.rows.name, None if self.weights is None else self.weights.name
        return {
            (name, i): (
                partial(task, place),
                (rows, i, 0),
                *(key and (key, i) for key in (weights, *more)),
            )
            for i, place in enumerate(self.places())
        }

    def graph(self, name: str, tasks: dict[Any, Any], *inputs: Any) -> HighLevelGraph:
        needed = [collection for collection in inputs if collection is not None]
        return HighLevelGraph.from_collections(name, tasks, needed)

    def visit_blocks(
        self, function: Callable[[Assignment], Result], combine: Combine[Result], state: Any
    ) -> tuple[Result, TaskArray]:
        work, name = fresh_name("work"), fresh_name("visit")
        tasks = self.tasks(name, visit, None if state is None else state.name)
        tasks = {key: (*task, work) for key, task in tasks.items()}
        tree, root = merge_tree(list(tasks), work)
        tasks |= tree | {work: (partial(Work, function, combine),)}
        graph = self.graph(name, tasks, self.rows, self.weights, state)
        visits = TaskArray(graph, name, ((1,) * self.rows.numblocks[0],), meta=np.empty(0, object))
        visits, total = base.persist(visits, Delayed(root, graph, layer=name), optimize_graph=False)
        results: list[Result] = total.compute()
        if not results and not self.once:
            raise ValueError("X has no rows")
        return results[0] if results else function(Assignment(self.no_rows(), self.metric)), visits

    def no_rows(self) -> Rows:
        weights = None if self.weights is None else np.empty(0)
        return make_rows(np.empty((0, self.d), self.dtype), weights, self.resources)

    def collect(self, state: TaskArray, name: Collected) -> Array:
        key, blocks = fresh_name(name), range(self.rows.numblocks[0])
        tasks = {(key, i): (partial(recall, name), (state.name, i)) for i in blocks}
        meta = recall(name, Visit(Snapshot(), [], []))
        return lazy_result(self.graph(key, tasks, state), key, self.rows.chunks[:1], meta)

    def per_row(self, function: Callable[[Rows], Array]) -> Array:
        meta = function(self.no_rows())
        name = fresh_name("rows")
        tasks = self.tasks(name, partial(answer, function=function, columns=self.columns))
        tasks = {key + (0,) * (meta.ndim - 1): task for key, task in tasks.items()}
        graph = self.graph(name, tasks, self.rows, self.weights)
        return lazy_result(graph, name, (self.rows.chunks[0], *zip(meta.shape[1:])), meta)


def lazy_result(graph: HighLevelGraph, name: str, chunks: Any, meta: Array) -> Array:
    lazy: Array = as_configured(TaskArray(graph, name, chunks, meta=meta))
    return lazy


def merge_tree(visits: list[Any], work: str) -> tuple[dict[Any, Any], str]:
    """The tasks that combine the visits' results, and the key of the last."""
    report, merge = fresh_name("report"), fresh_name("merge")
    # A result is taken from its visit where that lies, so the labels do not travel with it.
    tree: dict[Any, Any] = {(report, key[1]): (attrgetter("results"), key) for key in visits}
    level = list(tree)
    while len(level) > FAN_IN:
        groups = [level[first : first + FAN_IN] for first in range(0, len(level), FAN_IN)]
        level = [(merge, len(tree) + i) for i in range(len(groups))]
        tree.update((key, (gather, work, *group)) for key, group in zip(level, groups, strict=True))
    return tree | {merge: (gather, work, *level)}, merge


class Machines(NamedTuple):
    """What the scheduler in use has to offer."""

    slots: int  # the most tasks that run at once on one machine
    memory: float  # bytes, on all of them

    @staticmethod
    def of(rows: TaskArray) -> Machines:
        get = base.get_scheduler(collections=[rows])
        distributed = import_extra("distributed", "dask")
        client = getattr(get, "__self__", None)
        if not isinstance(client, distributed.Client):
            slots = (
                1 if get is local.get_sync else config.get("num_workers", None) or system.CPU_COUNT
            )
            return Machines(min(slots, rows.numblocks[0]), distributed.system.MEMORY_LIMIT)
        workers = client.sync(client.scheduler.identity)["workers"].values()
        threads: Counter[str] = Counter()
        for worker in workers:
            threads[worker["host"]] += worker["nthreads"]
        # Where a cluster has yet to start its workers, or sets them no limit, they can spill.
        memory = sum(worker["memory_limit"] or np.inf for worker in workers) or np.inf
        return Machines(min(max(threads.values(), default=1), rows.numblocks[0]), memory)
