"""Labelled and weighted rows, and the indices that need only each cluster's centre."""

from __future__ import annotations

from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._types import Array, Centers, Floats, Indices, Labels


class Groups:
    def __init__(self, labels: Labels, k: int, weights: Floats | None) -> None:
        self.labels, self.k, self.weights = labels, k, weights

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.labels, minlength=self.k)

    @cached_property
    def masses(self) -> Floats:
        """The weight of each cluster."""
        return np.bincount(self.labels, self.weights, self.k).astype(np.float64)

    @cached_property
    def order(self) -> Indices:
        """The rows, cluster by cluster. NumPy's stable sort is a radix sort up to 16 bits."""
        return self.labels.astype(np.min_scalar_type(self.k)).argsort(kind="stable")

    @cached_property
    def starts(self) -> Indices:
        """Where each cluster starts in `order`, and then n."""
        return np.append(0, self.sizes.cumsum())

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def average(self, values: Floats) -> Floats:
        """Within each cluster; 0 for one without weight."""
        sums = np.bincount(self.labels, self.weighted(values), self.k)
        return np.divide(sums, self.masses, out=np.zeros(self.k), where=self.masses > 0)

    def means(self, block: Block) -> Centers:
        """In float64, whatever the rows' type."""
        anywhere = np.ones((self.k, block.d))
        return block.tally(anywhere, None, self.labels, True).update(anywhere)


def count_copies(n: int, weights: Floats | None) -> float:
    """How many rows these stand for. One that has any weight counts at least once."""
    return n if weights is None else float(np.maximum(weights, weights > 0).sum())


def read_labels(given: Any, n: int) -> tuple[Labels, int]:
    """Labels of any kind as numbers from 0, and how many different ones there are."""
    # NumPy would turn a list of 1 and "1" into the same text.
    is_text_list = isinstance(given, list | tuple) and any(isinstance(x, str) for x in given)
    labels = np.asarray(given, object if is_text_list else None)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"labels must have one entry for each of the {n} rows of X, but has shape "
            f"{labels.shape}" + (". Pass its .labels" if hasattr(given, "sizes") else "")
        )
    labels = labels.ravel()
    missing = np.ma.getmaskarray(given).ravel() if np.ma.isMA(given) else find_missing(labels)
    if missing.any():
        raise ValueError(
            f"labels has {missing.sum()} missing values, the first in row {missing.argmax()}"
        )
    if labels.dtype.kind == "O":
        seen: dict[Any, int] = {}
        labels = np.array([seen.setdefault(label, len(seen)) for label in labels])
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < n:
        used = np.bincount(labels.astype(np.intp)) > 0
        return (used.cumsum(dtype=np.int32) - 1)[labels], int(used.sum())
    distinct, numbers = np.unique(labels, return_inverse=True)
    return numbers.astype(np.int32), len(distinct)


def find_missing(labels: Array) -> Array:
    if labels.dtype.kind != "O":
        return np.asarray(labels != labels)
    # The missing value of pandas answers a comparison with itself, and not with True.
    return np.array([x is None or (x == x) not in {True} for x in labels])


def variance_ratio(between: float, within: float, k: int, n: float) -> float:
    """The index of Calinski and Harabasz (1974), from the two sums of squares."""
    if within == 0:
        return inf if between > 0 else 0.0
    return between / within * (n - k) / (k - 1)


def mean_overlap(groups: Groups, distances: Floats, centers: Centers, setting: Setting) -> float:
    """The index of Davies and Bouldin (1979), from each row's distance to its centre."""
    used = groups.masses > 0
    centers, radii = centers[used], groups.average(distances)[used]
    worst = np.empty(len(centers))
    for first, piece in setting.space.block(centers, None, setting).pieces(len(centers)):
        these = np.arange(first, first + piece.n)
        gaps = piece.all_distances(centers)
        gaps[gaps == 0] = gaps[these - first, these] = inf
        worst[these] = ((radii[these, None] + radii) / gaps).max(axis=1)
    return float(worst.mean())
