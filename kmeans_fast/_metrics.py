"""The metrics, and the space that one of them and a scale make."""

from typing import Any

import numpy as np

from kmeans_fast._block import PIECE_ELEMENTS, Block, Setting
from kmeans_fast._core import L1, L2, Coordinates, DensePoints
from kmeans_fast._dense import DenseBlock, DirectionBlock
from kmeans_fast._errors import one_of
from kmeans_fast._input import LARGEST_VALUE
from kmeans_fast._members import ManhattanBlock
from kmeans_fast._support import CUSTOM, SPARSE, require
from kmeans_fast._types import Array, Centers, Floats

BLOCKS: dict[str, type[Block]] = {
    "euclidean": DenseBlock,
    "cosine": DirectionBlock,
    "manhattan": ManhattanBlock,
}


class Space:
    """Where distances are measured: under a metric, after each column is divided by its scale."""

    def __init__(self, metric: Any, scale: Floats | None) -> None:
        if isinstance(metric, str):
            self.name = one_of("metric", metric, tuple(BLOCKS))  # in the table of what works
            self.dense_block = BLOCKS[metric]
        else:
            from kmeans_fast._custom import block_type

            self.name, self.dense_block = CUSTOM, block_type(metric)
        self.metric, self.scale = metric, scale
        self.squared = metric == "euclidean"  # whether a cost is the square of a distance
        self.unit = metric == "cosine"  # whether only a row's direction counts
        self.has_means = metric in ("euclidean", "cosine")  # so the Euclidean kernels serve
        self.descends = self.name != CUSTOM  # whether an update never raises the inertia
        self.coordinates = Coordinates(scale, self.unit, L1 if metric == "manhattan" else L2)

    def block(self, data: Any, weights: Floats | None, setting: Setting, start: int = 0) -> Block:
        if type(data) is not np.ndarray:
            require(SPARSE, self.name)
            from kmeans_fast._sparse import sparse_block

            return sparse_block(data, weights, setting, start)
        return self.dense_block(data, weights, setting, start)

    def points(self, rows: Array) -> Floats:
        """Rows or centres in the coordinates where they are measured."""
        return DensePoints(rows, self.coordinates, 1).read()

    def unscaled(self, points: Floats) -> Floats:
        return points if self.scale is None else points * self.scale

    def tidy(self, rows: Array, dtype: np.dtype[Any]) -> Centers:
        """Rows as centres: a copy of the given type, at length one if only direction counts."""
        if not self.unit:
            return np.array(rows, dtype, order="C")
        self.check_centers(rows, "init")
        centers, length = np.empty(rows.shape, dtype), max(1, PIECE_ELEMENTS // rows.shape[1])
        for first in range(0, len(rows), length):
            part = slice(first, first + length)
            centers[part] = self.unscaled(self.points(rows[part]))
        return centers

    def check_centers(self, centers: Array, name: str) -> None:
        if self.unit and not (directed := centers.any(axis=1)).all():
            raise ValueError(
                f"row {directed.argmin()} of {name} is all zeros, so it has no direction for cosine"
            )
        if self.scale is not None:
            ends = np.array([centers.min(axis=0), centers.max(axis=0)], np.float64)
            largest = np.abs(ends).max(axis=0)
            if (beyond := largest / LARGEST_VALUE > self.scale).any():
                raise ValueError(
                    f"column {beyond.argmax()} of {name} has a value beyond {LARGEST_VALUE:g} "
                    "once it is divided by the scale"
                )

    def check_width(self, d: int) -> None:
        if self.scale is not None and len(self.scale) != d:
            raise ValueError(f"X has {d} columns, but the scale has {len(self.scale)}")

    def largest_move(self, before: Centers, after: Centers) -> float:
        return self.coordinates.largest_move(before, after)
