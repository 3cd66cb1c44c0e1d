"""Rows in memory, dense or sparse. They never change, and know nothing of metrics or clusters."""

from typing import Any

import numpy as np

from kmeans_fast._base.types import Floats
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows
lazy from kmeans_fast._rows.sparse import SparseRows


def make_rows(data: Any, weights: Floats | None, resources: Resources, start: int = 0) -> Rows:
    """Wrap a two-dimensional array or a CSR matrix, without copying it."""
    if type(data) is np.ndarray:
        return DenseRows(data, weights, resources, start)
    return SparseRows(data, weights, resources, start)
