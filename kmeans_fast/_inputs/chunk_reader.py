"""Reading `Chunks`: the user's pieces are checked, and then joined or cut into blocks.

A piece is what the user's iterator yields, and a block is what the library works on. The first pass
chooses the blocks and records them. Every later pass must give the same blocks, however the user
cuts the pieces that time.

The iterator may refill or free a piece as soon as it is resumed. So every piece is copied into
blocks, and every reference to it is dropped, before the next one is asked for.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array
from kmeans_fast._inputs.arrays import NamedArray, is_sparse, read_table
from kmeans_fast._inputs.chunks import NoRows
from kmeans_fast._inputs.frames import is_frame, library_of
from kmeans_fast._inputs.matrices import cast_exactly, checksum, made_sparse
lazy from kmeans_fast._inputs.csr import csr_of

# Each block costs a set-up and its own sums, which grow with k. So a block should have at least
# this many rows and stored values. That size is the unit in which the next two are measured.
MIN_ROWS, MIN_VALUES = 4096, 1 << 18
JOINED_UNITS = 4  # Small pieces are joined until the block is this large.
MAX_UNITS = 16  # Larger pieces than this are cut.
MAX_ROW_VALUES = 512  # A wider row counts as several, which bounds a block's memory.


class Buffer:
    """A flat array to which values are appended. It grows, and widens its type, as they need."""

    def __init__(self, capacity: int, dtype: Any = None) -> None:
        self.capacity, self.size = capacity, 0
        self.array: Any = None if dtype is None else np.empty(capacity, dtype)

    def append(self, values: Array, widen: bool = True) -> None:
        start, end = self.size, self.size + values.size
        if self.array is None:
            self.array = np.empty(max(end, self.capacity), np.result_type(values.dtype))
        elif widen:
            self.array = self.array.astype(np.result_type(self.array, values), copy=False)
        if end > len(self.array):
            self.array.resize(max(end, 2 * start), refcheck=False)  # No view of it exists yet.
        self.array[start:end].reshape(values.shape)[...] = values
        self.size = end

    def filled(self) -> Array:
        values: Array = self.array[: self.size]
        return values


class DenseBuilder:
    """A dense block of d columns that is being filled. `capacity` is the values to expect."""

    def __init__(self, d: int, capacity: int) -> None:
        self.d, self.n, self.values = d, 0, Buffer(capacity)

    def add(self, piece: Any, first: int, end: int) -> None:
        """Copy the piece's rows from `first` up to `end` to the end of the block."""
        self.values.append(piece[first:end])
        self.n += end - first

    def finish(self) -> Any:
        return self.values.filled().reshape(self.n, self.d)


class SparseBuilder(DenseBuilder):
    """A CSR block that is being filled, from pieces in CSR form."""

    def __init__(self, d: int, capacity: int) -> None:
        super().__init__(d, capacity)
        self.columns, self.starts = Buffer(capacity, np.int32), Buffer(1, np.int64)
        self.starts.append(np.zeros(1, np.int64))

    def add(self, piece: Any, first: int, end: int) -> None:
        starts = piece.indptr[first : end + 1].astype(np.int64)
        self.starts.append(starts[1:] + (self.values.size - starts[0]))
        self.values.append(piece.data[starts[0] : starts[-1]])
        self.columns.append(piece.indices[starts[0] : starts[-1]], widen=False)
        self.n += end - first

    def finish(self) -> Any:
        index = np.int32 if self.values.size < 2**31 else np.int64
        columns, starts = (
            buffer.filled().astype(index, copy=False) for buffer in (self.columns, self.starts)
        )
        return csr_of(self.values.filled(), columns, starts, self.d)


class BlockSummary(NamedTuple):
    """What the first pass found in one block, and every later one must find."""

    n_rows: int
    n_values: int
    dtype: np.dtype[Any]
    checksum: int


class Layout(NamedTuple):
    """The blocks that the first pass found, with their total length and their common type."""

    blocks: list[BlockSummary]
    n_rows: int
    dtype: np.dtype[Any]
    most_values: int  # The largest block stores this many values.


class Cursor:
    """A place in one pass over the pieces. It holds the only reference to the current piece."""

    def __init__(self, open: Callable[[], Iterable[Any]], read: Callable[[Any, int], Any]) -> None:
        pieces = open()
        if hasattr(pieces, "shape") or not isinstance(pieces, Iterable):
            raise TypeError(
                f"open() must return an iterator of blocks of rows, not {type(pieces).__name__}"
            )
        self.pieces, self.read = iter(pieces), read
        self.piece: Any = None
        self.row = 0  # This many rows have been copied so far.
        self.left = 0  # This many rows of the current piece are still to be copied.

    def has_rows(self) -> bool:
        """Whether rows remain. It moves on to the next piece if the current one is used up."""
        while not self.left:
            self.piece = None
            try:
                self.piece = next(self.pieces)
            except StopIteration:
                return False
            self.piece = self.read(self.piece, self.row)
            self.left = 0 if self.piece is None else self.piece.shape[0]
        return True

    def copy_to(self, block: DenseBuilder, most: int) -> int:
        """Copy at most `most` rows of the current piece to the block, and return how many."""
        first, count = self.piece.shape[0] - self.left, min(most, self.left)
        block.add(self.piece, first, first + count)
        self.row, self.left = self.row + count, self.left - count
        return count


class Reader:
    """The reader of one `Chunks`, which turns every pass into the same blocks.

    It opens the first pass at once, to learn the width, the column names and the storage.
    """

    def __init__(self, open: Callable[[], Iterable[Any]], columns: tuple[str, ...] | None) -> None:
        self.open, self.wanted = open, columns
        self.layout: Layout | None = None
        self.d = 0  # The width is unknown until the first rows are read.
        self.empty = np.empty(0)  # It takes the width and type of any empty pieces.
        self.open_cursor: Cursor | None = Cursor(open, self.read)
        if not self.open_cursor.has_rows():
            raise NoRows("X has no rows: its open() gave none", self.empty)

    def read(self, piece: Any, row: int) -> Any:
        """Return a piece's rows, dense or sparse as the first piece was, or None if it is empty."""
        if has_no_rows(piece):
            if not self.d and len(getattr(piece, "shape", ())) == 2:
                with suppress(TypeError, ValueError):
                    data = read_table(piece, self.wanted).data
                    self.empty = np.empty(data.shape, data.dtype)
            return None
        data, names = self.table(piece, row)
        frame_width = piece.shape[1] if is_frame(piece) else None
        if not self.d:
            self.d, self.is_sparse, self.columns = data.shape[1], is_sparse(data), names
            # A model's names may pick some of the columns. Without them, no frame may have more.
            self.frame_width = (frame_width or self.d) if self.wanted is None else None
            self.wanted = self.wanted or names
        for width, first in ((frame_width, self.frame_width), (data.shape[1], self.d)):
            if width and first and width != first:
                raise ValueError(
                    f"X changed its width: the block at row {row} has {width} columns, "
                    f"but the first that was read had {first}"
                )
        if self.is_sparse == is_sparse(data):
            return data
        return made_sparse(data) if self.is_sparse else data.toarray()

    def table(self, piece: Any, row: int) -> NamedArray:
        """Read one piece. An error says at which row the piece starts."""
        try:
            if type(piece) in (tuple, list) and np.ndim(piece[0]) == 0:
                raise TypeError("X must come in blocks of rows, not in single rows")
            return read_table(piece, self.wanted)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"in the block that starts at row {row}: {error}") from error

    def blocks(self) -> Iterator[Any]:
        """Make one pass. The blocks share no memory with the pieces, nor with each other."""
        cursor, self.open_cursor = self.open_cursor or Cursor(self.open, self.read), None
        if self.layout is None:
            return self.first_blocks(cursor)
        return self.same_blocks(cursor, self.layout)

    def builder(self, capacity: int) -> DenseBuilder:
        return (SparseBuilder if self.is_sparse else DenseBuilder)(self.d, capacity)

    def first_blocks(self, cursor: Cursor) -> Iterator[Any]:
        """Yield the blocks of the first pass, and record their layout at its end."""
        found: list[BlockSummary] = []
        while cursor.has_rows():
            block = self.sized_block(cursor, found[-1].n_values if found else 0)
            found.append(BlockSummary(block.shape[0], block.size, block.dtype, checksum(block)))
            yield block
        if not found:
            raise ValueError("X is empty the second time: open() must return a fresh iterator")
        dtype = np.result_type(*{summary.dtype for summary in found})
        most_values = max(1, *(summary.n_values for summary in found))
        self.layout = Layout(found, cursor.row, dtype, most_values)

    def sized_block(self, cursor: Cursor, capacity: int) -> Any:
        """Return the next block: one piece, a part of a large one, or several small ones."""
        block, filled, enough = self.builder(capacity), 0.0, 1
        while cursor.has_rows():
            n = cursor.piece.shape[0]
            units = size_in_units(n, cursor.piece.size)
            filled += units * cursor.copy_to(block, ceil(n / ceil(units / MAX_UNITS))) / n
            if filled >= enough:
                break
            enough = JOINED_UNITS
        return block.finish()

    def same_blocks(self, cursor: Cursor, layout: Layout) -> Iterator[Any]:
        """Yield the blocks of a later pass, and raise if they differ from the first pass's."""
        for expected in layout.blocks:
            builder, start = self.builder(expected.n_values), cursor.row
            while builder.n < expected.n_rows:
                if not cursor.has_rows():
                    raise length_changed(layout, cursor.row or "none")
                cursor.copy_to(builder, expected.n_rows - builder.n)
            # A reader that infers types may give the same values in another type this time.
            block = cast_exactly(builder.finish(), expected.dtype)
            if block is None or checksum(block) != expected.checksum:
                raise ValueError(
                    f"X changed its values between passes, in rows {start} to "
                    f"{cursor.row - 1}. open() must give the same rows in the same order"
                )
            yield block
        if cursor.has_rows():
            raise length_changed(layout, "more")


def size_in_units(n_rows: int, n_values: int) -> float:
    """Return how many blocks of the least size a piece would fill, as a fraction."""
    by_rows = max(n_rows, n_values / MAX_ROW_VALUES) / MIN_ROWS
    return min(by_rows, max(n_rows, n_values) / MIN_VALUES)


def has_no_rows(piece: Any) -> bool:
    if isinstance(piece, list | tuple) or library_of(piece):
        return len(piece) == 0
    return getattr(piece, "shape", ())[:1] == (0,)


def length_changed(layout: Layout, later: int | str) -> ValueError:
    return ValueError(
        f"X changed its length: it had {layout.n_rows} rows on the first pass, and {later} "
        "on a later one. Each call of open() must return a fresh iterator over the same rows"
    )
