"""Operations on blocks of rows that may be dense or sparse."""

from typing import Any

import numpy as np

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import is_sparse


def stacked(parts: list[Any]) -> Any:
    """Dense or sparse rows, end to end."""
    if len(parts) == 1:
        return parts[0]
    if not is_sparse(parts[0]):
        rows: Array = np.concatenate(parts)
        return rows
    from scipy.sparse import vstack

    return vstack(parts, format="csr")


def made_sparse(rows: Array) -> Any:
    from scipy.sparse import csr_array

    from kmeans_fast._inputs.csr import workable_type

    return csr_array(rows.astype(workable_type(rows.dtype), copy=False))


def cast_exactly(rows: Any, dtype: np.dtype[Any]) -> Any:
    """Dense or sparse rows in this type, or None if it cannot hold their values."""
    if rows.dtype == dtype:
        return rows
    with np.errstate(all="ignore"):
        cast = rows.astype(dtype)
    before, after = (rows.data, cast.data) if is_sparse(rows) else (rows, cast)
    return cast if np.array_equal(before, after, equal_nan=True) else None
