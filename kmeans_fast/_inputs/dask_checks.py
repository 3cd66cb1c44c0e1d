"""Checks of a Dask block against what its array declares, which Dask itself takes on trust."""

from __future__ import annotations

from math import isnan, prod
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import is_sparse, numbers, read_table
from kmeans_fast._inputs.columns import listed
from kmeans_fast._inputs.matrices import cast_exactly, made_sparse

MAX_MADE_DENSE = 1 << 27  # Making more values than this dense could exhaust a worker's memory.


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
