"""Each column's weighted mean and standard deviation, right at any offset."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmeans_fast._input import is_sparse
from kmeans_fast._types import Floats

if TYPE_CHECKING:
    from kmeans_fast._block import Block


class Moments(NamedTuple):
    weight: float
    mean: Floats
    deviation: Floats

    @staticmethod
    def of(block: Block) -> Moments:
        """Of the block's own numbers, whatever its scale and metric."""
        nothing = Moments(0.0, np.zeros(block.d), np.zeros(block.d))
        of_piece, room = (of_sparse, 2) if is_sparse(block.data) else (of_dense, 16)
        pieces = block.pieces(room * block.row_size)
        return reduce(Moments.merge, (of_piece(piece) for _, piece in pieces), nothing)

    def merge(self, other: Moments) -> Moments:
        if not self.weight or not other.weight:
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        own, share = self.weight / weight, other.weight / weight
        within = np.hypot(self.deviation * np.sqrt(own), other.deviation * np.sqrt(share))
        return Moments(
            weight, self.mean + gap * share, np.hypot(within, gap * np.sqrt(own * share))
        )


def weigh(piece: Block) -> tuple[float, Floats]:
    """Its weight, and each row's share of that."""
    weights = np.ones(piece.n) if piece.weights is None else piece.weights
    weight = float(weights.sum())
    return weight, weights / (weight or 1)


def of_dense(piece: Block) -> Moments:
    weight, shares = weigh(piece)
    columns = np.array(piece.dense().T, np.float64, order="C")
    # About one of its rows, a constant column is exactly zero.
    origin = columns[:, shares.argmax()].copy()
    columns -= origin[:, None]
    mean = (columns * shares).sum(axis=1)
    columns -= mean[:, None]
    columns *= np.sqrt(shares)
    unit = np.maximum(np.abs(columns).max(axis=1), np.finfo(float).tiny)  # keeps squares in range
    columns /= unit[:, None]
    return Moments(weight, origin + mean, np.sqrt(np.square(columns).sum(axis=1)) * unit)


def of_sparse(piece: Block) -> Moments:
    """As `of_dense`, with each column's zeros as one more value, of their joint weight."""
    weight, shares = weigh(piece)
    matrix, d = piece.data, piece.d
    stored = np.repeat(shares, np.diff(matrix.indptr))
    # A column without zeros must have exactly none, which a difference of sums would miss.
    has_zeros = np.bincount(matrix.indices, stored > 0, d) < np.count_nonzero(shares)
    zeros = np.maximum(1 - np.bincount(matrix.indices, stored, d), 0) * has_zeros
    origin = piece.take(np.array([shares.argmax()])).dense()[0].astype(np.float64)
    columns, shares = np.append(matrix.indices, np.arange(d)), np.append(stored, zeros)
    values = np.append(matrix.data.astype(np.float64), np.zeros(d)) - origin[columns]
    mean = np.bincount(columns, values * shares, d)
    values = np.abs(values - mean[columns]) * np.sqrt(shares)
    unit = np.full(d, np.finfo(float).tiny)
    np.maximum.at(unit, columns, values)
    squares = np.bincount(columns, np.square(values / unit[columns]), d)
    return Moments(weight, origin + mean, np.sqrt(squares) * unit)
