"""Rows that come from an iterator, which is opened afresh for each pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._frames import is_frame
from kmeans_fast._input import Table, is_sparse, read_table, read_weights
from kmeans_fast._source import Held, Result, end_to_end
from kmeans_fast._stream import Memory, Stream, stacked
from kmeans_fast._survey import BadValues, check_values
from kmeans_fast._types import Array

# The user's pieces are joined and cut into blocks, counted in stored values.
FEWEST_VALUES = 1 << 19  # joining costs a copy, but each block costs a set-up and a tally
MOST_VALUES = 1 << 24  # bounds the copies, and the work that Ctrl-C leaves running
MARKED_ROWS = 16  # of each block, by which a later pass knows it again


class Chunks:
    """Rows that do not fit in memory, as X for `kmeans` and for a model's methods.

    Args:
        open: a function that returns a fresh iterator of blocks of rows: arrays, frames or sparse
            matrices, of any sizes. It is called once for each pass, and must give the same rows in
            the same order every time. It and its iterator run in the caller's thread.

    >>> import kmeans_fast as kf
    >>> rows = kf.Chunks(lambda: iter([[[1], [2], [10]], [[11]]]))
    >>> kf.kmeans(rows, 2, init=[0, 5]).centers.ravel()
    array([ 1.5, 10.5])
    """

    __module__ = "kmeans_fast"

    def __init__(self, open: Callable[[], Iterable[Any]]) -> None:
        if not callable(open):
            raise TypeError(
                "Chunks needs a function that returns a fresh iterator of blocks for each pass, "
                f"such as lambda: iter(blocks), not {type(open).__name__}"
            )
        self.open = open

    def __array__(self, *args: object, **options: object) -> Array:
        raise TypeError("kf.Chunks works as X for kf.kmeans and a model's methods, but not here")

    def __repr__(self) -> str:
        return f"Chunks({self.open!r})"


class Layout(NamedTuple):
    """What the first pass found, and every later one must find."""

    lengths: list[int]
    marks: list[int]
    dtype: np.dtype[Any]


class Reader:
    """Turns each pass's pieces into the same blocks, however the user cuts them."""

    def __init__(self, chunks: Chunks, columns: tuple[str, ...] | None) -> None:
        self.open, self.wanted = chunks.open, columns
        self.layout: Layout | None = None
        self.refills = False  # whether the user writes each piece over the last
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
            if self.is_sparse:
                from scipy.sparse import csr_array

                data = csr_array(data)
            yield data.toarray() if is_sparse(data) and not self.is_sparse else data
            row += data.shape[0]

    def blocks(self) -> Iterator[Any]:
        """Each stays as it is while the next is read."""
        layout, row, last = self.layout, 0, np.empty(0)
        lengths = iter(layout.lengths if layout else ())
        parts, n_values, due = [], 0, next(lengths, 0)
        for data in self.tables():
            n = data.shape[0]
            if layout is None:
                values = data.data if self.is_sparse else data
                self.refills, last = self.refills or np.may_share_memory(values, last), values
            longest, first = max(1, MOST_VALUES * n // max(1, data.size)), 0
            while first < n:
                if layout and not due:
                    raise length_changed(layout, "more")
                count = min(n - first, due if layout else longest)
                part = data if count == n else data[first : first + count]
                # Until a pass is over, it is not known whether the user refills a buffer.
                parts.append(part.copy() if self.refills or layout is None else part)
                first, due, n_values = first + count, due - count, n_values + part.size + count
                if not due if layout else n_values >= FEWEST_VALUES:
                    block, parts, n_values, due = stacked(parts), [], 0, next(lengths, 0)
                    yield block
            row += n
        if layout and due:
            raise length_changed(layout, f"{row}" if row else "none")
        if parts:
            yield stacked(parts)


def has_no_rows(piece: Any) -> bool:
    return not piece if isinstance(piece, list | tuple) else getattr(piece, "shape", ())[:1] == (0,)


def length_changed(layout: Layout, later: str) -> ValueError:
    return ValueError(
        f"X changed its length: it had {sum(layout.lengths)} rows on the first pass, and {later} "
        "on a later one. Each call of open() must return a fresh iterator over the same rows"
    )


def mark(data: Any) -> int:
    """A checksum of a few values. Sums are kept up by their changes, so other rows would wreck them."""
    arrays = (data.data, data.indices) if is_sparse(data) else (data,)
    samples = (array[:: max(1, len(array) // MARKED_ROWS)].astype(np.float64) for array in arrays)
    return crc32(b"".join(sample.tobytes() for sample in samples))


class ChunkSource(Stream):
    """A block's caches and bounds would keep its rows alive, so each pass is a full scan."""

    def __init__(
        self, chunks: Chunks, weights: Any, setting: Setting, columns: tuple[str, ...] | None
    ) -> None:
        self.weights = read_weights(weights, None)
        self.reader = Reader(chunks, columns)
        super().__init__(setting, self.reader.d, self.reader.columns)

    @property
    def layout(self) -> Layout:
        """Whichever pass comes first finds it. If none has, it is the one that checks the values."""
        if self.reader.layout is None:
            check_values(self)
        assert self.reader.layout is not None
        return self.reader.layout

    @property
    def n(self) -> int:  # type: ignore[override]
        return sum(self.layout.lengths)

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.layout.dtype

    def forget(self) -> None:
        self.memories: dict[int, Memory] = {}  # by each block's first row

    def held(self, name: Held) -> Array:
        return end_to_end([getattr(memory, name) for memory in self.memories.values()])

    def map_reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        known, memories, results = self.reader.layout, self.memories, list[Result]()
        setting, lengths, marks, dtypes = self.setting._replace(max_memory=0), [], [], set()

        def visit(data: Any, start: int) -> None:
            lengths.append(data.shape[0])
            marks.append(mark(data))
            dtypes.add(data.dtype)
            if known and marks[-1] != known.marks[len(marks) - 1]:
                raise ValueError(
                    f"X changed its values between passes, in rows {start} to "
                    f"{start + lengths[-1] - 1}. open() must give the same rows in the same order"
                )
            weights = None if self.weights is None else self.weights[start : start + lengths[-1]]
            if weights is not None and len(weights) < lengths[-1]:
                return  # The refusal waits for the number of rows.
            block = setting.space.block(data, weights, setting, start)
            result = function(memories.get(start, Memory()).restore(block))
            memories[start] = Memory.of(block)
            results.append(combine(results.pop(), result) if results else result)

        try:
            visit_while_reading(self.reader.blocks(), visit)
        except BadValues:  # They were counted in one block, and the message should count them all.
            check_values(self)
            raise
        if known is None:
            if not lengths:
                raise ValueError("X is empty the second time: open() must return a fresh iterator")
            read_weights(self.weights, sum(lengths))
            self.reader.layout = Layout(lengths, marks, np.result_type(*dtypes))
        return results[0]


def visit_while_reading(blocks: Iterator[Any], visit: Callable[[Any, int], None]) -> None:
    """The reading stays in this thread, to which a database connection may be tied."""
    worker, start = ThreadPoolExecutor(1, "kmeans-fast"), 0
    running: Future[None] | None = None
    try:
        for data in blocks:
            if running is not None:
                running.result()
            running = worker.submit(visit, data, start)
            start += data.shape[0]
        if running is not None:
            running.result()
    finally:
        worker.shutdown(wait=False)
