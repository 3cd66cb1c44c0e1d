"""A source: where the rows live. Everything above it sees only blocks."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from mmap import mmap
from operator import add
from typing import Any, Literal, TypeVar

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._input import read_table, read_weights, unwrapped
from kmeans_fast._survey import Survey, check_values
from kmeans_fast._types import Array, Indices

Result = TypeVar("Result")
Held = Literal["labels", "distances"]

DISK_BUDGET = 256_000_000  # bytes of caches and bounds, by default, for rows on disk


class NoRows(ValueError):
    """A stream is empty. A fit fails, but a query goes on with the empty array `rows`."""

    def __init__(self, message: str, rows: Array | None = None) -> None:
        super().__init__(message)
        self.rows = rows


class Source(ABC):
    setting: Setting
    columns: tuple[str, ...] | None
    dtype: np.dtype[Any]
    n: int
    d: int
    whole: Block | None = None  # the one block, where all rows are at hand

    @abstractmethod
    def map_reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """One pass: combine the results of all blocks, in an order that their layout alone fixes.

        A block keeps the labels and distances that the function leaves in it. `combine` may change
        its first argument. Both may travel to other machines, as may the results, so they should
        be small, and hold no source.
        """

    @abstractmethod
    def take(self, rows: Indices) -> Block:
        """These rows, in this order, with their weights."""

    @abstractmethod
    def under(self, setting: Setting) -> Source:
        """The same rows in another setting."""

    @abstractmethod
    def held(self, name: Held) -> Array:
        """What the blocks keep under this name, end to end. It reads no rows."""

    @abstractmethod
    def forget(self) -> None:
        """Drop what the blocks keep. It reads no rows."""

    def per_row(self, function: Callable[[Block], Array]) -> Array:
        """The results of all blocks, end to end."""
        return end_to_end(self.map_reduce(lambda block: [function(block)], add))

    @property
    def survey(self) -> Survey:
        return self.map_reduce(Survey.of, Survey.merge)

    @property
    def fixed_cost(self) -> float:
        return float(self.map_reduce(lambda block: block.fixed_cost, add))


def end_to_end(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class ArraySource(Source):
    whole: Block

    def __init__(self, block: Block, columns: tuple[str, ...] | None = None) -> None:
        self.whole, self.setting, self.columns = block, block.setting, columns
        self.n, self.d, self.dtype = block.n, block.d, block.data.dtype

    def map_reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        return function(self.whole)

    def take(self, rows: Indices) -> Block:
        return self.whole.take(rows)

    def under(self, setting: Setting) -> Source:
        return ArraySource(one_block(self.whole.data, self.whole.weights, setting), self.columns)

    def held(self, name: Held) -> Array:
        values: Array = getattr(self.whole, name)
        return values

    def forget(self) -> None:
        self.whole.forget()


def vetted(function: Callable[[Block], Result], source: Source) -> Callable[[Block], Result]:
    """A function that labels or measures all of a block's rows, with a check of their values,
    which so need no pass of their own."""
    columns = source.columns

    def checked(block: Block) -> Result:
        if block.n and not block.vets_as_it_labels:
            check_values(ArraySource(block, columns))
        values = function(block)
        if block.suspect:
            check_values(ArraySource(block, columns))
        return values

    return checked


def one_block(data: Any, weights: Any, setting: Setting) -> Block:
    """A memory map is one block too, so that it gives the same bits as the array in memory."""
    if setting.max_memory is None and is_mapped(data):
        setting = setting._replace(max_memory=DISK_BUDGET)
    return setting.space.block(data, weights, setting)


def is_mapped(data: Any) -> bool:
    while isinstance(data, np.ndarray | memoryview):
        data = data.base if isinstance(data, np.ndarray) else data.obj
    return isinstance(data, mmap)


def is_chunks(X: Any) -> bool:
    chunks = sys.modules.get("kmeans_fast._chunks")
    return chunks is not None and isinstance(X, chunks.Chunks)


def is_dask(X: Any) -> bool:
    return hasattr(unwrapped(X), "__dask_graph__")


def is_streamed(X: Any) -> bool:
    """Whether the rows come a block at a time."""
    return type(X) is not np.ndarray and (is_chunks(X) or is_dask(X))


def open_source(
    X: Any,
    weights: Any,
    setting: Setting,
    columns: tuple[str, ...] | None = None,
    once: bool = False,
) -> Source:
    """A frame's columns are matched to `columns` by name. `once` promises a single pass."""
    X, weights = unwrapped(X), unwrapped(weights)
    if not is_streamed(X):
        data, names = read_table(X, columns)
        setting.space.check_width(data.shape[1])
        block = one_block(data, read_weights(weights, data.shape[0]), setting)
        return ArraySource(block if names is None or once else block.packed(), names)
    if is_chunks(X):
        from kmeans_fast._chunks import ChunkSource

        return ChunkSource(X, weights, setting, columns)
    from kmeans_fast._dask import DaskSource

    return DaskSource(X, weights, setting, columns, once)
