"""The pieces that a user's iterator gives, checked, and joined or cut into blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from math import ceil
from typing import Any, NamedTuple
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np

from kmeans_fast._frames import is_frame
from kmeans_fast._input import Table, is_sparse, read_table
from kmeans_fast._stream import stacked
from kmeans_fast._types import Array

# A block costs a set-up and a tally, which grow with k. It has at least these rows and these
# stored values; smaller pieces are joined, which costs a copy.
FEWEST_ROWS, FEWEST_VALUES = 4096, 1 << 18
JOINED, CUT = 4, 16  # times the least block: what small pieces are joined to, and large ones cut to
WIDEST_ROW = 512  # values; of wider rows a block has fewer, to bound its memory
MARKED_ROWS = 16  # of each block, by which a later pass knows it again


class Layout(NamedTuple):
    """What the first pass found, and every later one must find."""

    lengths: tuple[int, ...]
    marks: tuple[int, ...]
    dtype: np.dtype[Any]
    most_values: int  # in one block


class Reader:
    """Turns each pass's pieces into the same blocks, however the user cuts them."""

    def __init__(self, open: Callable[[], Iterable[Any]], columns: tuple[str, ...] | None) -> None:
        self.open, self.wanted = open, columns
        self.layout: Layout | None = None
        self.refills = False  # whether the user writes pieces over earlier ones
        rest = self.pieces()
        first = next(rest, None)
        if first is None:
            raise ValueError("X has no rows: its open() gave none")
        table = self.read(first, 0)
        self.d, self.is_sparse = table.data.shape[1], is_sparse(table.data)
        self.columns = table.columns
        # The model's names may pick some of the columns; the first frame's must match them all.
        self.frame_width = self.d if columns is None else None
        self.wanted = columns or table.columns
        self.begun: Iterator[Any] | None = chain(iter([table]), rest)

    def pieces(self) -> Iterator[Any]:
        pieces = self.open()
        if hasattr(pieces, "shape") or not isinstance(pieces, Iterable):
            raise TypeError(
                f"open() must return an iterator of blocks of rows, not {type(pieces).__name__}"
            )
        return (piece for piece in pieces if not has_no_rows(piece))

    def read(self, piece: Any, row: int) -> Table:
        try:
            if type(piece) in (tuple, list) and np.ndim(piece[0]) == 0:
                raise TypeError("X must come in blocks of rows, not in single rows")
            return read_table(piece, self.wanted)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"in the block that starts at row {row}: {error}") from error

    def tables(self) -> Iterator[Any]:
        """The pieces, all of one width, and stored as the first one is."""
        pieces, self.begun, row = self.begun or self.pieces(), None, 0
        for piece in pieces:
            data = self.read(piece, row).data
            width = (piece if self.frame_width and is_frame(piece) else data).shape[1]
            if width != self.d:
                raise ValueError(
                    f"X changed its width: the block at row {row} has {width} columns, "
                    f"but the first that was read had {self.d}"
                )
            if self.is_sparse != is_sparse(data):
                data = made_sparse(data) if self.is_sparse else data.toarray()
            yield data
            row += data.shape[0]

    def blocks(self) -> Iterator[Any]:
        """One pass. Each block stays as it is while later ones are read."""
        return self.first_blocks() if self.layout is None else self.same_blocks(self.layout)

    def first_blocks(self) -> Iterator[Any]:
        found = []
        for block in self.sized_blocks():
            found.append((block.shape[0], mark(block), block.dtype, block.size + 1))
            yield block
        if not found:
            raise ValueError("X is empty the second time: open() must return a fresh iterator")
        lengths, marks, dtypes, sizes = zip(*found, strict=True)
        self.layout = Layout(lengths, marks, np.result_type(*set(dtypes)), max(sizes))

    def sized_blocks(self) -> Iterator[Any]:
        """They are copies, since it is not yet known whether the user refills a buffer."""
        parts, filled, last = [], 0.0, np.empty(0)
        owners = WeakValueDictionary[int, Array]()  # of the pieces' memory, by its address
        for data in self.tables():
            values, n = data.data if self.is_sparse else data, data.shape[0]
            self.refills |= values.ctypes.data in owners or np.may_share_memory(values, last)
            owners[values.ctypes.data], last = owner_of(values), values
            share = least_blocks_in(n, data.size)
            length = ceil(n / ceil(share / CUT))
            for first in range(0, n, length):
                parts.append(data[first : first + length].copy())
                filled += share * parts[-1].shape[0] / n
                if filled >= (1 if len(parts) == 1 else JOINED):
                    block, parts, filled = stacked(parts), [], 0.0
                    yield block
        if parts:
            yield stacked(parts)

    def same_blocks(self, layout: Layout) -> Iterator[Any]:
        tables, start = self.tables(), 0
        data: Any = np.empty(0)
        used = 0  # of its rows
        for length, expected in zip(layout.lengths, layout.marks, strict=True):
            parts, due = [], length
            while due:
                if used == data.shape[0]:
                    data, used = next(tables, None), 0
                if data is None:
                    raise length_changed(layout, start + length - due or "none")
                count = min(due, data.shape[0] - used)
                part = data if count == data.shape[0] else data[used : used + count]
                parts.append(part.copy() if self.refills else part)
                used, due = used + count, due - count
            if mark(block := stacked(parts)) != expected:
                raise ValueError(
                    f"X changed its values between passes, in rows {start} to "
                    f"{start + length - 1}. open() must give the same rows in the same order"
                )
            yield block
            start += length
        if used < data.shape[0] or next(tables, None) is not None:
            raise length_changed(layout, "more")


def made_sparse(rows: Array) -> Any:
    from scipy.sparse import csr_array

    from kmeans_fast._csr import workable_type

    return csr_array(rows.astype(workable_type(rows.dtype), copy=False))


def least_blocks_in(n_rows: int, n_values: int) -> float:
    by_rows = max(n_rows, n_values / WIDEST_ROW) / FEWEST_ROWS
    return min(by_rows, max(n_rows, n_values) / FEWEST_VALUES)


def owner_of(values: Array) -> Array:
    """The array that lives as long as the memory of these values, or as near to that as any."""
    while isinstance(values.base, np.ndarray):
        values = values.base
    return values


def has_no_rows(piece: Any) -> bool:
    return not piece if isinstance(piece, list | tuple) else getattr(piece, "shape", ())[:1] == (0,)


def length_changed(layout: Layout, later: int | str) -> ValueError:
    return ValueError(
        f"X changed its length: it had {sum(layout.lengths)} rows on the first pass, and {later} "
        "on a later one. Each call of open() must return a fresh iterator over the same rows"
    )


def mark(data: Any) -> int:
    """A checksum of a few values. Other rows in their place would silently spoil the sums."""
    arrays = (data.data, data.indices) if is_sparse(data) else (data,)
    samples = (array[:: max(1, len(array) // MARKED_ROWS)].astype(np.float64) for array in arrays)
    return crc32(b"".join(sample.tobytes() for sample in samples))
