"""Reading Dask arrays, frames and series, as arrays of tasks whose blocks hold whole rows.

Dask takes on trust that each block has the type and the shape which its array declares, so that is
checked here.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from math import isnan, prod
from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.array.core import Array as TaskArray
from dask.array.core import from_array
from dask.highlevelgraph import HighLevelGraph

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import as_rows, center_type, is_sparse, numbers, read_table
from kmeans_fast._inputs.chunks import is_dask
from kmeans_fast._inputs.columns import listed
from kmeans_fast._inputs.dask_planning import from_expression
from kmeans_fast._inputs.frames import as_frame
from kmeans_fast._inputs.matrices import cast_exactly, made_sparse
from kmeans_fast._inputs.preview import example_of
from kmeans_fast._inputs.weights import check_weight_count, read_weights

MAX_MADE_DENSE = 1 << 27  # Making more values than this dense could exhaust a worker's memory.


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
) -> Any:
    """Return the rows of one partition. `declared` is a frame's columns, or None for a series."""
    if not len(partition):  # It has no vector to show the width.
        return meta
    if declared is not None:
        partition = with_declared_columns(partition, declared)
    try:
        return read_table(partition, columns).data
    except TypeError as error:
        if "string" not in map(str, as_frame(partition).dtypes):
            raise
        raise TypeError(
            f"{error}. If they held vectors, Dask has turned those into text: call "
            "dask.config.set({'dataframe.convert-string': False}) before making the frame"
        ) from error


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


class DeclaredType(NamedTuple):
    """The type and the storage that all blocks should have."""

    dtype: np.dtype[Any]
    is_sparse: bool

    @staticmethod
    def of(array: Any) -> DeclaredType:
        return DeclaredType(numbers(np.empty(0, array.dtype), "X").dtype, is_sparse(array._meta))

    def rows(self, block: Any, shape: tuple[float, ...]) -> Any:
        """Return the block's values in the declared form, or raise if that would change them."""
        rows = read_table(block).data
        check_shape(rows, shape, "the Dask array")
        # Any numbers are clustered as float64 in memory too, so rounding to it loses nothing.
        is_double = self.dtype == np.float64
        cast = rows.astype(self.dtype, copy=False) if is_double else cast_exactly(rows, self.dtype)
        if cast is None:
            raise TypeError(
                f"a block of the Dask array or frame holds {rows.dtype} values, which its declared "
                f"type {self.dtype} cannot hold. Declare the right dtype or meta where it is made"
            )
        if is_sparse(cast) == self.is_sparse:
            return cast
        if self.is_sparse:
            return made_sparse(cast)
        if prod(cast.shape) > MAX_MADE_DENSE:
            raise TypeError(
                f"a block of the Dask array is a sparse {type(block).__name__}, but its meta is a "
                "dense ndarray. Declare a sparse meta where it is made"
            )
        return cast.toarray()


def as_weights(block: Any, shape: tuple[float, ...]) -> Array:
    """Return one block of weights as float64, after checking its shape."""
    weights = numbers(block, "sample_weight").astype(np.float64, copy=False)
    check_shape(weights, shape, "sample_weight")
    return weights


def check_shape(block: Any, shape: tuple[float, ...], name: str) -> None:
    """Raise unless the block has its declared shape, in which an unknown length is NaN.

    The numbering of the rows, and so their matching with weights, relies on that shape.
    """
    if block.ndim != len(shape) or any(
        size != declared and not isnan(declared)
        for size, declared in zip(block.shape, shape, strict=True)
    ):
        raise ValueError(
            f"a block of {name} has shape {block.shape}, but its chunks say {shape}. "
            "Declare the right chunks, or call compute_chunk_sizes()"
        )


def with_declared_columns(partition: Any, columns: list[Any]) -> Any:
    """Return a frame's partition with its columns in the order of the frame's meta."""
    found = list(partition.columns)
    if found == columns:
        return partition
    if len(found) != len(columns) or set(found) != set(columns):
        raise ValueError(
            f"a partition of the Dask frame has the columns {listed(found)}, but its meta has "
            f"{listed(columns)}. Declare the right meta where it is made"
        )
    return partition[columns]
