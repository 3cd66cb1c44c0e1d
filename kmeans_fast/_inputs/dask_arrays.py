"""Reading Dask arrays, frames and series, as arrays of tasks whose blocks hold whole rows."""

from collections.abc import Callable
from functools import partial
from itertools import product
from math import isnan
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.array.core import Array as TaskArray
from dask.array.core import from_array
from dask.highlevelgraph import HighLevelGraph

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import as_rows, center_type, numbers, read_table
from kmeans_fast._inputs.chunks import is_dask
from kmeans_fast._inputs.dask_checks import DeclaredType, as_weights, with_declared_columns
from kmeans_fast._inputs.dask_planning import from_expression
from kmeans_fast._inputs.preview import example_of
from kmeans_fast._inputs.weights import check_weight_count, read_weights


def fresh_name(task: str) -> str:
    return f"kmeans_{task}-{uuid4().hex}"


def read_dask_rows(
    X: Any, columns: tuple[str, ...] | None
) -> tuple[TaskArray, tuple[str, ...] | None]:
    """Return an array whose blocks hold whole rows, and the names of its columns."""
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
        X = checked(X, DeclaredType.of(X).rows, DeclaredType.of(X).dtype)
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
    """Return the array with each block passed through `check(block, shape)`.

    This must come before any rechunking, which would hide a block's wrong type or shape.
    """
    name, shapes = fresh_name("check"), product(*array.chunks)
    tasks: dict[Any, Any] = {
        (name, *index): (partial(check, shape=shape), (array.name, *index))
        for index, shape in zip(np.ndindex(array.numblocks), shapes, strict=True)
    }
    graph = HighLevelGraph.from_collections(name, tasks, [array])
    return TaskArray(graph, name, array.chunks, meta=array._meta.astype(dtype))


def from_partitions(frame: Any, read: Callable[[Any], Array], meta: Array) -> TaskArray:
    """Return the array whose blocks `read` makes from the partitions of a frame or series."""
    frame, name = frame.optimize(), fresh_name("read")
    keys, zeros = frame.__dask_keys__(), (0,) * (meta.ndim - 1)
    tasks = {(name, i, *zeros): (read, key) for i, key in enumerate(keys)}
    chunks = ((np.nan,) * len(keys), *zip(meta.shape[1:]))
    return TaskArray({**frame.__dask_graph__(), **tasks}, name, chunks, meta=meta)


def is_dask_frame(collection: Any) -> bool:
    """Whether this is a Dask frame or series. It asks the type, as `Delayed` has any attribute."""
    return hasattr(type(collection), "to_dask_array")


def as_dask_array(collection: Any, name: str) -> TaskArray:
    """Return a Dask array or series as an array of tasks.

    Dask's own conversion is not used, because it turns nullable numbers into objects.
    """
    if is_dask_frame(collection):
        read = partial(numbers, name=name)
        return from_partitions(collection, read, read(collection._meta))
    if not isinstance(collection, da.Array | TaskArray):
        raise TypeError(f"{name} must be a Dask array or frame, not {type(collection).__name__}")
    return from_expression(collection)


def with_sizes(array: TaskArray) -> TaskArray:
    """Return the array with known chunk sizes. Finding them computes a copy of it once."""
    return array.copy().compute_chunk_sizes() if isnan(array.size) else array


def aligned_weights(weights: Any, rows: TaskArray) -> TaskArray:
    """Return the weights as a Dask array whose blocks match those of the rows."""
    if not is_dask(weights):
        return from_array(read_weights(weights, rows.shape[0]), rows.chunks[:1], name=False)
    weights = with_sizes(as_dask_array(weights, "sample_weight"))
    check_weight_count(weights, rows.shape[0])
    return checked(weights, as_weights, np.float64).rechunk(rows.chunks[:1])
