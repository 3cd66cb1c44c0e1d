"""Conversions between Dask's two kinds of array.

With `array.query-planning`, an array is an expression, which cannot be made from tasks and lacks
many methods. So the work is done on arrays of tasks, and only the results are expressions again.
"""

from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.core import Array as TaskArray
from dask.core import flatten
lazy from dask.array._array_expr._collection import from_graph

from kmeans_fast._base.types import Array

IS_PLANNING = da.Array is not TaskArray


class PlannedResult(da.Array):  # type: ignore[misc]
    """An expression that NumPy can read. From a plain one, NumPy makes an array of objects."""

    def __array__(self, dtype: Any = None, copy: Any = None, **options: Any) -> Array:
        return np.asarray(self.compute(), dtype)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = dask.compute(args, kwargs)
        return func(*args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        return PlannedResult(super().__getitem__(index).expr)

    def astype(self, dtype: Any, **options: Any) -> Any:
        return PlannedResult(super().astype(dtype, **options).expr)


def from_expression(array: Any) -> TaskArray:
    """Return either kind of Dask array as an array of tasks."""
    if isinstance(array, TaskArray):
        return array
    planned = array.optimize()
    name = next(flatten(planned.__dask_keys__()))[0]
    return TaskArray(dict(planned.__dask_graph__()), name, planned.chunks, meta=planned._meta)


def as_configured(array: TaskArray) -> Any:
    """Return the kind of array that `dask.array` makes, so that it mixes with the user's own."""
    if not IS_PLANNING:
        return array
    keys = list(flatten(array.__dask_keys__()))
    planned = from_graph(dict(array.dask), array._meta, array.chunks, keys, array.name)
    return PlannedResult(planned.expr)
