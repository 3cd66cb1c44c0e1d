"""Rows that come from an iterator, which is opened afresh for each pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import reduce
from typing import Any

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._input import read_weights
from kmeans_fast._reader import Layout, Reader
from kmeans_fast._source import Held, Result, end_to_end
from kmeans_fast._stream import Memory, Stream
from kmeans_fast._survey import BadValues, check_values
from kmeans_fast._types import Array
from kmeans_fast._workers import visit_while_reading

VALUES_IN_HAND = 1 << 25  # of the blocks that are computed at once


class Chunks:
    """Rows that do not fit in memory, as X for `kmeans` and for a model's methods.

    Args:
        open: a function that returns a fresh iterator of blocks of rows: arrays, frames or sparse
            matrices, of any sizes. It is called once for each pass, and must give the same rows in
            the same order every time. It and its iterator run in the caller's thread. Each block is
            copied before the next is asked for, so the iterator may reuse its memory.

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


class ChunkSource(Stream):
    """A block's caches and bounds would keep its rows alive, so each pass is a full scan."""

    def __init__(
        self, chunks: Chunks, weights: Any, setting: Setting, columns: tuple[str, ...] | None
    ) -> None:
        self.weights = read_weights(weights, None)
        self.reader = Reader(chunks.open, columns)
        super().__init__(setting, self.reader.d, self.reader.columns)

    @property
    def layout(self) -> Layout:
        """The first pass finds it. If there has been none, the values are checked on the way."""
        if self.reader.layout is None:
            check_values(self)
        assert self.reader.layout is not None
        return self.reader.layout

    @property
    def n(self) -> int:  # type: ignore[override]
        return self.layout.n_rows

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.layout.dtype

    def forget(self) -> None:
        self.memories: dict[int, Memory] = {}  # by each block's first row

    def held(self, name: Held) -> Array:
        return end_to_end([getattr(memory, name) for _, memory in sorted(self.memories.items())])

    def map_reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        memories, lanes = self.memories, self.lanes()
        setting = self.setting._replace(max_memory=0, n_threads=self.setting.n_threads // lanes)

        def visit(data: Any, start: int) -> Result:
            weights = None if self.weights is None else self.weights[start : start + data.shape[0]]
            block = setting.space.block(data, weights, setting, start)
            result = function(memories.get(start, Memory()).restore(block))
            memories[start] = Memory.of(block)
            return result

        n_workers = lanes if self.setting.n_threads > 1 else 0
        try:
            with closing(visit_while_reading(self.weighed_blocks(), visit, n_workers)) as results:
                return reduce(combine, results)
        except BadValues:  # They were counted in one block, and the message should count them all.
            check_values(self)
            raise

    def lanes(self) -> int:
        """The blocks to compute at once. Threads are better spent on one each than all on one."""
        layout, n_threads = self.reader.layout, self.setting.n_threads
        if layout is None:
            return 1
        most = min(VALUES_IN_HAND // layout.most_values, len(layout.blocks) // 2, n_threads)
        return n_threads // -(-n_threads // max(1, most))

    def weighed_blocks(self) -> Iterator[tuple[Any, int]]:
        """Each with its first row. Too few weights are refused once all rows are counted."""
        start = 0
        for data in self.reader.blocks():
            if self.weights is None or start + data.shape[0] <= len(self.weights):
                yield data, start
            start += data.shape[0]
        if self.weights is not None and len(self.weights) != start:
            read_weights(self.weights, start)
