"""Each column's weighted mean and standard deviation, right at any offset and magnitude."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Floats


class Moments(NamedTuple):
    weight: float
    mean: Floats
    deviation: Floats

    @staticmethod
    def total(d: int, parts: Iterable[Moments]) -> Moments:
        return reduce(Moments.merge, parts, Moments(0.0, np.zeros(d), np.zeros(d)))

    def merge(self, other: Moments) -> Moments:
        if not self.weight or not other.weight:
            return self if self.weight else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        own, share = self.weight / weight, other.weight / weight
        within = np.hypot(self.deviation * np.sqrt(own), other.deviation * np.sqrt(share))
        between = gap * np.sqrt(own * share)
        return Moments(weight, self.mean + gap * share, np.hypot(within, between))


def weight_shares(n: int, weights: Floats | None) -> tuple[float, Floats]:
    """Return the total weight, and each row's share of it."""
    weights = np.ones(n) if weights is None else weights
    weight = float(weights.sum())
    return weight, weights / (weight or 1)


def dense_moments(data: Array, weights: Floats | None) -> Moments:
    weight, shares = weight_shares(len(data), weights)
    columns = np.array(data.T, np.float64, order="C")
    # With one of the rows as the origin, a constant column is exactly zero.
    origin = columns[:, shares.argmax()].copy()
    columns -= origin[:, None]
    mean = (columns * shares).sum(axis=1)
    columns -= mean[:, None]
    columns *= np.sqrt(shares)
    # Dividing by the largest value keeps the squares from overflowing or underflowing.
    unit = np.maximum(np.abs(columns).max(axis=1), np.finfo(float).tiny)
    columns /= unit[:, None]
    return Moments(weight, origin + mean, np.sqrt(np.square(columns).sum(axis=1)) * unit)


def sparse_moments(matrix: Any, weights: Floats | None) -> Moments:
    """Do as `dense_moments`, with each column's zeros as one more value, of their joint weight."""
    (weight, shares), d = weight_shares(matrix.shape[0], weights), matrix.shape[1]
    stored = np.repeat(shares, np.diff(matrix.indptr))
    # A column without zeros must have exactly none, which a difference of sums would miss.
    has_zeros = np.bincount(matrix.indices, stored > 0, d) < np.count_nonzero(shares)
    zeros = np.maximum(1 - np.bincount(matrix.indices, stored, d), 0) * has_zeros
    origin = matrix[[shares.argmax()]].toarray()[0].astype(np.float64)
    columns, shares = np.append(matrix.indices, np.arange(d)), np.append(stored, zeros)
    values = np.append(matrix.data.astype(np.float64), np.zeros(d)) - origin[columns]
    mean = np.bincount(columns, values * shares, d)
    values = np.abs(values - mean[columns]) * np.sqrt(shares)
    unit = np.full(d, np.finfo(float).tiny)
    np.maximum.at(unit, columns, values)
    squares = np.bincount(columns, np.square(values / unit[columns]), d)
    return Moments(weight, origin + mean, np.sqrt(squares) * unit)
