"""A source: where the rows live. Everything above it sees only blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from operator import add
from typing import Any, TypeVar

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._input import read_table, read_weights
from kmeans_fast._types import Array, Indices

Result = TypeVar("Result")


class Source(ABC):
    setting: Setting
    columns: tuple[str, ...] | None
    dtype: np.dtype[Any]
    n: int
    d: int
    whole: Block | None = None  # the one block, where all rows are at hand in memory

    @abstractmethod
    def map_reduce(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Combine the results of all blocks, in an order that their layout alone fixes.

        A block keeps what the function leaves in it. `combine` may change its first argument.
        """

    @abstractmethod
    def take(self, rows: Indices) -> Block:
        """These rows, in this order, with their weights."""

    @abstractmethod
    def under(self, setting: Setting) -> Source:
        """The same rows in another setting."""

    def per_row(self, function: Callable[[Block], Array]) -> Array:
        """The results of all blocks, end to end."""
        parts: list[Array] = self.map_reduce(lambda block: [function(block)], add)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def forget(self) -> None:
        self.map_reduce(Block.forget, lambda *_: None)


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
        block = setting.space.block(self.whole.data, self.whole.weights, setting)
        return ArraySource(block, self.columns)


def is_streamed(X: Any) -> bool:
    """Whether the rows come a block at a time."""
    return False


def open_source(
    X: Any, weights: Any, setting: Setting, columns: tuple[str, ...] | None = None
) -> Source:
    """A frame's columns are matched to `columns` by name."""
    data, names = read_table(X, columns)
    setting.space.check_width(data.shape[1])
    block = setting.space.block(data, read_weights(weights, data.shape[0]), setting)
    return ArraySource(block, names)
