"""Each column's weighted mean and standard deviation, right at any offset."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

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
        return reduce(
            Moments.merge, (of_piece(piece) for _, piece in block.pieces(16 * block.d)), nothing
        )

    def merge(self, other: Moments) -> Moments:
        if not self.weight or not other.weight:
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        own, share = self.weight / weight, other.weight / weight
        within = np.hypot(self.deviation * np.sqrt(own), other.deviation * np.sqrt(share))
        return Moments(
            weight, self.mean + gap * share, np.hypot(within, gap * np.sqrt(own * share))
        )


def of_piece(piece: Block) -> Moments:
    weights = np.ones(piece.n) if piece.weights is None else piece.weights
    weight = float(weights.sum())
    shares = weights / (weight or 1)
    columns = np.array(piece.dense().T, np.float64, order="C")
    # About one of its rows, a constant column is exactly zero.
    origin = columns[:, weights.argmax()].copy()
    columns -= origin[:, None]
    mean = (columns * shares).sum(axis=1)
    columns -= mean[:, None]
    columns *= np.sqrt(shares)
    unit = np.maximum(np.abs(columns).max(axis=1), np.finfo(float).tiny)  # keeps squares in range
    columns /= unit[:, None]
    return Moments(weight, origin + mean, np.sqrt(np.square(columns).sum(axis=1)) * unit)
