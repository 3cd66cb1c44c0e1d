"""Rows in a Dask array. A pass sends a function to the blocks, and its results up a tree.

Every task is pure: it makes a block's next state from the last, so Dask may run it again, or
rebuild what a lost worker held, and get the same bits.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, partial, reduce
from itertools import product
from math import isnan
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
import numpy as np
from dask import base, config, local, system
from dask.array.core import Array as TaskArray
from dask.array.core import from_array
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from kmeans_fast._block import Block, Setting
from kmeans_fast._checksum import checksum
from kmeans_fast._dask_planning import IS_PLANNING, as_configured, from_expression
from kmeans_fast._declared import Declared, as_weights, with_declared_columns
from kmeans_fast._errors import import_extra
from kmeans_fast._input import as_rows, center_type, is_sparse, numbers, read_table, read_weights
from kmeans_fast._preview import example_of
from kmeans_fast._source import Held, Result, is_dask
from kmeans_fast._stream import Memory, Stream
from kmeans_fast._types import Array

FAN_IN = 16  # results that one task combines; more mean fewer tasks, and a longer wait in each
KEPT_SHARE = 1 / 3  # of all memory; more rows leave no room for their bounds and labels


class Place(NamedTuple):
    """How to make one block of the array into a Block, wherever that happens."""

    setting: Setting
    start: int | None  # None where the sizes of the blocks before it are unknown
    slots: int  # the tasks that may run at once on a machine
    shape: tuple[float, int]  # as the array declares it; an unknown length is NaN
    declared: Declared
    recomputed: bool = False  # whether each pass computes the block again

    def open(self, rows: Any, weights: Any) -> Block:
        start, data = self.start or 0, self.declared.rows(rows, self.shape)
        threads = max(1, min(self.setting.n_threads, system.CPU_COUNT // self.slots))
        weights = read_weights(weights, data.shape[0], start)
        setting = self.setting._replace(n_threads=threads)
        return setting.space.block(data, weights, setting, start)


class Visit:
    """A block's state after a pass, and the function's result."""

    def __init__(
        self, memory: Memory, results: list[Any], spare: list[Block], checksum: int | None = None
    ) -> None:
        self.memory, self.results, self.checksum = memory, results, checksum
        # The next visit takes the block, with its bounds. A repeat of that visit, or one on another
        # worker, finds none and makes its own, which costs time but changes no result.
        self.spare = spare

    def __reduce__(self) -> tuple[Any, ...]:
        return Visit, (self.memory, self.results, [], self.checksum)

    def __sizeof__(self) -> int:
        """By this Dask decides what to spill, and what not to move."""
        bounds = sum(block.setting.max_memory or block.data.size for block in self.spare[:])
        return bounds + sum(array.nbytes for array in self.memory if array is not None)

    def resume(self, place: Place, rows: Any, weights: Any) -> Block:
        try:
            block = self.spare.pop()
        except IndexError:
            block = place.open(rows, weights)
        return Memory(*deepcopy(self.memory[:2]), self.memory.distances).restore(block)


def visit(place: Place, rows: Any, weights: Any, last: Visit | None, work: Work) -> Visit:
    block = place.open(rows, weights) if last is None else last.resume(place, rows, weights)
    found = checksum(block.data) if place.recomputed else None
    if last is not None and found != last.checksum:
        raise ValueError(
            f"X changed its values between passes, in the block that starts at row {block.start}. "
            "It is too large to keep, so it must give the same rows each time it is computed"
        )
    results = [work.function(block)] if block.n else []
    worth_keeping = block.assigner is not None and place.setting.max_memory != 0
    return Visit(Memory.of(block), results, [block] if worth_keeping else [], found)


def gather(work: Work, *lists: list[Any]) -> list[Any]:
    """Each list holds one result, or none if its blocks are empty."""
    results = [result for results in lists for result in results]
    return [reduce(work.combine, results[1:], deepcopy(results[0]))] if results else []


def recall(name: Held, last: Visit) -> Array:
    values = getattr(last.memory, name)
    return np.empty(0, np.int32 if name == "labels" else float) if values is None else values


def answer(place: Place, rows: Any, weights: Any, function: Callable[[Block], Array]) -> Array:
    try:
        return function(place.open(rows, weights))
    except ValueError as error:
        counted = "Rows and values are" if place.start is None else "Values are"
        error.add_note(f"{counted} counted within one block of the Dask array.")
        raise


class Work:
    """One pass's functions. They are one key of the graph, so a worker fetches them once."""

    def __init__(
        self, function: Callable[[Block], Any], combine: Callable[[Any, Any], Any]
    ) -> None:
        self.function, self.combine = function, combine


class DaskSource(Stream):
    def __init__(
        self, X: Any, weights: Any, setting: Setting, columns: tuple[str, ...] | None, once: bool
    ) -> None:
        rows, names = read_rows(X, columns)
        super().__init__(setting, rows.shape[1], names)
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

    def forget(self) -> None:
        self.visits: TaskArray | None = None  # one Visit for each block
        vars(self).pop("places", None)

    @cached_property
    def places(self) -> list[Place]:
        places, start, budget = [], 0, self.setting.max_memory if self.kept else 0
        slots, recomputed = self.machines.slots, not (self.kept or self.once)
        for length in self.rows.chunks[0]:
            setting = self.setting._replace(max_memory=budget and budget * length // max(1, self.n))
            first = None if isnan(start) else start
            places.append(Place(setting, first, slots, (length, self.d), self.declared, recomputed))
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
            for i, place in enumerate(self.places)
        }

    def graph(self, name: str, tasks: dict[Any, Any], *inputs: Any) -> HighLevelGraph:
        needed = [collection for collection in inputs if collection is not None]
        return HighLevelGraph.from_collections(name, tasks, needed)

    def map_reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        work, name = fresh_name("work"), fresh_name("visit")
        tasks = self.tasks(name, visit, None if self.visits is None else self.visits.name)
        tasks = {key: (*task, work) for key, task in tasks.items()}
        tree, root = merge_tree(list(tasks), work)
        tasks |= tree | {work: (partial(Work, function, combine),)}
        graph = self.graph(name, tasks, self.rows, self.weights, self.visits)
        visits = TaskArray(graph, name, ((1,) * len(self.places),), meta=np.empty(0, object))
        visits, total = base.persist(visits, Delayed(root, graph, layer=name), optimize_graph=False)
        results: list[Result] = total.compute()
        if not results and not self.once:
            raise ValueError("X has no rows")
        self.visits = visits
        return results[0] if results else function(self.empty_block())

    def empty_block(self) -> Block:
        weights = None if self.weights is None else np.empty(0)
        return self.setting.space.block(np.empty((0, self.d), self.dtype), weights, self.setting)

    def held(self, name: Held) -> Array:
        assert self.visits is not None
        key, visits = fresh_name(name), self.visits
        tasks = {
            (key, i): (partial(recall, name), (visits.name, i)) for i in range(len(self.places))
        }
        meta = recall(name, Visit(Memory(), [], []))
        return lazy_result(self.graph(key, tasks, visits), key, self.rows.chunks[:1], meta)

    def per_row(self, function: Callable[[Block], Array]) -> Array:
        meta = function(self.empty_block())
        name = fresh_name("rows")
        tasks = self.tasks(name, partial(answer, function=function))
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


def fresh_name(task: str) -> str:
    return f"kmeans_{task}-{uuid4().hex}"


def read_rows(X: Any, columns: tuple[str, ...] | None) -> tuple[TaskArray, tuple[str, ...] | None]:
    """An array whose blocks hold whole rows, and the names of its columns."""
    names = None
    if is_dask_frame(X):
        example = example_of(X, columns)
        values, names = read_table(example, columns)
        # Later vectors may hold fractions where the first has only whole numbers.
        dtype = center_type(values.dtype) if len(example) else values.dtype
        meta = np.empty((0, values.shape[1]), dtype)
        declared = list(X.columns) if X.ndim == 2 else None
        X = from_partitions(X, partial(read_partition, declared, columns, meta), meta)
    X = as_dask_array(X, "X")
    if any(map(isnan, X.shape[1:])):
        X = with_sizes(X)
    X = as_rows(X)
    if X.numblocks[1] > 1:
        X = checked(X, Declared.of(X).rows, Declared.of(X).dtype)
        X = X.rechunk({1: -1} if isnan(X.shape[0]) else {0: "auto", 1: -1})
    return X, names


def read_partition(
    declared: list[Any] | None, columns: tuple[str, ...] | None, meta: Array, partition: Any
) -> Array:
    """Return the rows of one partition. `declared` is a frame's columns, or None for a series."""
    if not len(partition):  # It has no vector to show the width.
        return meta
    if declared is not None:
        partition = with_declared_columns(partition, declared)
    rows: Array = read_table(partition, columns).data
    return rows


def checked(array: TaskArray, check: Callable[..., Any], dtype: Any) -> TaskArray:
    """Each block after `check(block, shape)`. Rechunking would hide a wrong type or shape."""
    name, shapes = fresh_name("check"), product(*array.chunks)
    tasks: dict[Any, Any] = {
        (name, *index): (partial(check, shape=shape), (array.name, *index))
        for index, shape in zip(np.ndindex(array.numblocks), shapes, strict=True)
    }
    graph = HighLevelGraph.from_collections(name, tasks, [array])
    return TaskArray(graph, name, array.chunks, meta=array._meta.astype(dtype))


def from_partitions(frame: Any, read: Callable[[Any], Array], meta: Array) -> TaskArray:
    """The array whose blocks `read` makes from the partitions of a frame or series."""
    frame, name = frame.optimize(), fresh_name("read")
    keys, zeros = frame.__dask_keys__(), (0,) * (meta.ndim - 1)
    tasks = {(name, i, *zeros): (read, key) for i, key in enumerate(keys)}
    chunks = ((np.nan,) * len(keys), *zip(meta.shape[1:]))
    return TaskArray({**frame.__dask_graph__(), **tasks}, name, chunks, meta=meta)


def is_dask_frame(collection: Any) -> bool:
    """Or a series. It asks the type, since a `Delayed` has every attribute."""
    return hasattr(type(collection), "to_dask_array")


def as_dask_array(collection: Any, name: str) -> TaskArray:
    """Of an array or a series. Dask's own conversion makes objects of nullable numbers."""
    if is_dask_frame(collection):
        read = partial(numbers, name=name)
        return from_partitions(collection, read, read(collection._meta))
    if not isinstance(collection, da.Array | TaskArray):
        raise TypeError(f"{name} must be a Dask array or frame, not {type(collection).__name__}")
    return from_expression(collection)


def with_sizes(array: TaskArray) -> TaskArray:
    """Unknown sizes cost one computation of the array. The user's is left as it is."""
    return array.copy().compute_chunk_sizes() if isnan(array.size) else array


def aligned(weights: Any, rows: TaskArray) -> TaskArray:
    """The weights, in blocks that match those of the rows."""
    if not is_dask(weights):
        return from_array(read_weights(weights, rows.shape[0]), rows.chunks[:1], name=False)
    weights = with_sizes(as_dask_array(weights, "sample_weight"))
    if weights.shape != rows.shape[:1]:
        raise ValueError(
            f"sample_weight must have one number for each of the {rows.shape[0]} rows, "
            f"but has shape {weights.shape}"
        )
    return checked(weights, as_weights, np.float64).rechunk(rows.chunks[:1])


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
