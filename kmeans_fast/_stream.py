"""What the sources of many blocks share. Their passes are dear, so they make few."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._input import is_sparse
from kmeans_fast._source import Source
from kmeans_fast._support import STREAMED, require
from kmeans_fast._survey import Survey
from kmeans_fast._types import Array, Floats, Indices, Labels


class Memory(NamedTuple):
    """What a block keeps between passes, while its rows may be elsewhere."""

    labels: Labels | None = None
    before: Labels | None = None
    distances: Floats | None = None

    @staticmethod
    def of(block: Block) -> Memory:
        return Memory(block.labels, block.before, block.distances)

    def restore(self, block: Block) -> Block:
        block.labels, block.before, block.distances = self
        return block


class Overview(NamedTuple):
    survey: Survey
    fixed_cost: float

    @staticmethod
    def of(block: Block) -> Overview:
        return Overview(Survey.of(block), block.fixed_cost)

    def merge(self, other: Overview) -> Overview:
        return Overview(self.survey.merge(other.survey), self.fixed_cost + other.fixed_cost)


class Stream(Source):
    def __init__(self, setting: Setting, d: int, columns: tuple[str, ...] | None) -> None:
        require(STREAMED, setting.space.name)
        setting.space.check_width(d)
        self.setting, self.d, self.columns = setting, d, columns
        self.forget()

    @cached_property
    def overview(self) -> Overview:
        return self.map_reduce(Overview.of, Overview.merge)

    @property
    def survey(self) -> Survey:
        return self.overview.survey

    @property
    def fixed_cost(self) -> float:
        return self.overview.fixed_cost

    def under(self, setting: Setting) -> Source:
        source = copy(self)
        vars(source).pop("overview", None)
        Stream.__init__(source, setting, self.d, self.columns)
        return source

    def take(self, rows: Indices) -> Block:
        wanted, places = np.unique(rows, return_inverse=True)

        def pick(block: Block) -> list[tuple[Any, Floats | None]]:
            first, end = wanted.searchsorted([block.start, block.start + block.n])
            if first == end and block.start:
                return []
            own = wanted[first:end] - block.start
            return [(block.data[own], None if block.weights is None else block.weights[own])]

        parts, weights = zip(*self.map_reduce(pick, add), strict=True)
        data = stacked(list(parts)).astype(self.dtype, copy=False)[places]
        weighted = weights[0] is not None
        return self.setting.space.block(
            data, np.concatenate(weights)[places] if weighted else None, self.setting
        )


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

    from kmeans_fast._csr import workable_type

    return csr_array(rows.astype(workable_type(rows.dtype), copy=False))


def cast_exactly(rows: Any, dtype: np.dtype[Any]) -> Any:
    """Dense or sparse rows in this type, or None if it cannot hold their values."""
    if rows.dtype == dtype:
        return rows
    with np.errstate(all="ignore"):
        cast = rows.astype(dtype)
    before, after = (rows.data, cast.data) if is_sparse(rows) else (rows, cast)
    return cast if np.array_equal(before, after, equal_nan=True) else None
