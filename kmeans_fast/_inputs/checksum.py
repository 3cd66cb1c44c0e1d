"""A checksum of a block, by which a later pass knows that it has the same rows.

A pass adds only the rows that changed cluster to the sums, so other rows would spoil them unseen.
"""

from typing import Any
from zlib import crc32

import numpy as np

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import is_sparse

# The 8-byte words are dealt in turn to this many sums. It is prime, so two rows that swap places
# nearly always change some of the sums.
N_SUMS = 2039
SAMPLED_ROWS = 16


def checksum(rows: Any) -> int:
    arrays = (rows.data, rows.indices, rows.indptr) if is_sparse(rows) else (rows,)
    return crc32(b"".join(map(digest, arrays)))


def digest(array: Array) -> bytes:
    """Sums of its words, which are several times faster than a CRC of all the bytes."""
    if array.dtype.itemsize > 8:  # A long double has padding, which may hold anything.
        array = array.astype(np.float64)
    raw = array.ravel().view(np.uint8)
    end = len(raw) - len(raw) % (8 * N_SUMS)
    sums = raw[:end].view(np.uint64).reshape(-1, N_SUMS).sum(axis=0)
    # Two changes of sign can cancel in a sum that wraps, so a few rows also count as they are.
    sample = array[:: max(1, len(array) // SAMPLED_ROWS)]
    return b"".join(part.tobytes() for part in (sums, raw[end:], sample))
