"""Operations on blocks of rows that may be dense or sparse."""

from typing import Any
from zlib import crc32

import numpy as np
lazy from scipy.sparse import csr_array, vstack

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import is_sparse
lazy from kmeans_fast._inputs.csr import workable_type

# A checksum adds word i of the data to sum i % N_SUMS. The number is prime, so two rows that swap
# places nearly always change some of the sums.
N_SUMS = 2039
SAMPLED_ROWS = 16


def stacked(parts: list[Any]) -> Any:
    """Return dense or sparse blocks as one, end to end."""
    if len(parts) == 1:
        return parts[0]
    if not is_sparse(parts[0]):
        return np.concatenate(parts)
    return vstack(parts, format="csr")


def made_sparse(rows: Array) -> Any:
    """Return dense rows as a CSR array."""
    return csr_array(rows.astype(workable_type(rows.dtype), copy=False))


def cast_exactly(rows: Any, dtype: np.dtype[Any]) -> Any:
    """Return dense or sparse rows in this type, or None if it cannot hold their values."""
    if rows.dtype == dtype:
        return rows
    with np.errstate(all="ignore"):
        cast = rows.astype(dtype)
    before, after = (rows.data, cast.data) if is_sparse(rows) else (rows, cast)
    return cast if np.array_equal(before, after, equal_nan=True) else None


def checksum(rows: Any) -> int:
    """Return a checksum of a block, by which a later pass can tell that it has the same rows.

    A pass updates the clusters' sums only for the rows that changed cluster. If the rows themselves
    changed between passes, the sums would be wrong and nothing else would show it.
    """
    arrays = (rows.data, rows.indices, rows.indptr) if is_sparse(rows) else (rows,)
    return crc32(b"".join(map(digest, arrays)))


def digest(array: Array) -> bytes:
    """Return sums of the array's 8-byte words. They are several times faster than a full CRC."""
    if array.dtype.itemsize > 8:  # A long double has padding, which may hold anything.
        array = array.astype(np.float64)
    raw = array.ravel().view(np.uint8)
    end = len(raw) - len(raw) % (8 * N_SUMS)
    sums = raw[:end].view(np.uint64).reshape(-1, N_SUMS).sum(axis=0)
    # Two changes of sign can cancel in a sum that wraps, so a few rows are included whole.
    sample = array[:: max(1, len(array) // SAMPLED_ROWS)]
    return b"".join(part.tobytes() for part in (sums, raw[end:], sample))
