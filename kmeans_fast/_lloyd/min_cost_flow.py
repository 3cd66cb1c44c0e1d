"""The size-limited assigner: it finds the prices at which every cluster draws an allowed number.

A row goes where its weighted cost plus the cluster's price is least. There is one more price,
last: that of a cluster with room both ways. A dearer cluster is full, and a cheaper one is at its
least. Labels that have such prices are optimal.
"""

from math import frexp, sqrt
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Labels
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._native.costs import Costs
from kmeans_fast._native.groups import count_labels
from kmeans_fast._native.moves import Moves
from kmeans_fast._native.transport import Network
from kmeans_fast._rows.base import Assigner, Rows

PATH_ROWS = 400  # sending one row of excess takes about as long as scanning this many narrow rows
MIN_SAMPLED = 500  # rows of excess; fewer are sent sooner than a sample is set up
WORN = 1e4  # prices this many times the costs have rounded too many of their digits away


class Limits(NamedTuple):
    least: Indices
    most: Indices

    def admit(self, sizes: Indices) -> bool:
        return bool(((self.least <= sizes) & (sizes <= self.most)).all())

    def intake(self, sizes: Indices, prices: Floats) -> Indices:
        """The allowed sizes that agree with the prices, and lie closest to these."""
        clusters, free = prices[:-1], prices[-1]
        least = np.where(clusters > free, self.most, self.least)
        return sizes.clip(least, np.where(clusters < free, self.least, self.most))

    def excess(self, sizes: Indices, prices: Floats) -> int:
        """About how many rows must move."""
        return int(abs(sizes - self.intake(sizes, prices)).sum()) // 2


class Transport:
    """Rows and centres, to be matched at the least cost."""

    def __init__(
        self, rows: Rows, metric: BaseMetric, weights: Floats | None, centers: Centers
    ) -> None:
        self.rows, self.metric, self.weights, self.centers = rows, metric, weights, centers

        def all_costs(some: slice | Indices) -> Floats:
            return metric.all_costs(rows.take(some), centers)

        self.costs = Costs(metric.dense_points(rows), all_costs, rows.n, rows.d, centers, weights)
        self.margins = np.empty(rows.n)

    def choose(self, prices: Floats, labels: Labels) -> Indices:
        self.costs.choose(prices, labels, self.margins)
        return count_labels(labels, len(self.centers))

    def solve(self, limits: Limits, prices: Floats, labels: Labels) -> Floats:
        """Fill the labels, and return their prices. Any first prices lead to the optimum."""
        sizes, before = self.choose(prices, labels), np.inf
        few = max(MIN_SAMPLED, self.rows.n * (self.rows.d + 8) / (8 * PATH_ROWS))
        while few < (excess := limits.excess(sizes, prices)) < before / 2:
            prices = self.estimate(limits, prices, sizes, int(6 * sqrt(excess / few)) | 1)
            sizes, before = self.choose(prices, labels), excess
        return self.balance(limits, prices, labels, sizes)

    def balance(self, limits: Limits, prices: Floats, labels: Labels, sizes: Indices) -> Floats:
        prices, intake = prices.copy(), limits.intake(sizes, prices)
        moves = Moves(self.costs, prices, labels, self.margins, sizes, limits.excess(sizes, prices))
        Network(moves, prices, *limits, sizes, intake).balance()
        # Rounding must not make a cluster with room look full, or the reverse.
        floor = np.where(intake > limits.least, prices[-1], -np.inf)
        prices[:-1] = prices[:-1].clip(floor, np.where(intake < limits.most, prices[-1], np.inf))
        return prices

    def estimate(self, limits: Limits, prices: Floats, sizes: Indices, stride: int) -> Floats:
        """Prices from a sample that is asked for its share of the change in each size. That is
        far less noisy than asking for its share of the size."""
        rows = slice(None, None, stride)
        weights = None if self.weights is None else self.weights[rows].copy()
        sample = Transport(self.rows.take(rows), self.metric, weights, self.centers)
        labels = np.empty(sample.rows.n, np.int32)
        drawn = sample.choose(prices, labels)
        # Rounding running totals keeps the sums, so that the sample's limits can be met.
        least, most = (
            drawn + np.diff((end - sizes).cumsum() // stride, prepend=0) for end in limits
        )
        least, most = np.minimum(least, most).clip(0), np.maximum(least, most).clip(0)
        while (over := least.sum() - len(labels)) > 0:
            least[least.argmax()] -= min(over, least.max())
        return sample.solve(Limits(least, most), prices, labels)


class SizeLimited:
    def __init__(self, limits: Limits, rows: Rows, metric: BaseMetric) -> None:
        self.limits, self.rows, self.metric = limits, rows, metric
        self.k, self.weights = len(limits.least), rows.weights
        if self.weights is not None and rows.n:
            self.weights = np.ldexp(self.weights, -frexp(self.weights.max())[1])  # No overflow.
        self.prices = np.zeros(self.k + 1)
        self.centers: Centers | None = None
        self.nearest: Assigner | None = None

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        last, self.centers = self.centers, centers
        if before is not None and last is not None and np.array_equal(centers, last):
            labels[:] = before  # Equal rows could otherwise change places for ever.
        elif self.prices.any() or not self.nearest_will_do(centers, before, labels):
            self.nearest = None
            self.solve(centers, labels)
            self.place_weightless(centers, labels)

    def nearest_will_do(self, centers: Centers, before: Labels | None, labels: Labels) -> bool:
        if self.nearest is None:
            self.nearest, before = self.metric.assigner(self.rows, self.k, repeated=True), None
        self.nearest.assign(centers, before, labels)
        return self.limits.admit(count_labels(labels, self.k))

    def solve(self, centers: Centers, labels: Labels) -> None:
        """Prices are lifted by a far centre, or left high by the last iteration. They then blur
        small costs, and it takes another pass from tidied ones."""
        transport = Transport(self.rows, self.metric, self.weights, centers)
        first, magnitude = self.prices, np.inf
        found = transport.solve(self.limits, first, labels)
        while True:
            used, self.prices = np.maximum(abs(first), abs(found)), found - middle(found)
            glance = self.own_costs(centers, labels, slice(None, None, 1 + self.rows.n // 256))
            if used.max() <= WORN * middle(glance) or not used.max() < magnitude:
                return
            costs = self.own_costs(centers, labels, slice(None))
            first = self.prices = tidied(found, costs.max())
            if not any(
                size(used) > WORN * (size(abs(first)) + size(costs)) for size in (middle, np.max)
            ):
                return
            magnitude = used.max()
            found = transport.balance(self.limits, first, labels, transport.choose(first, labels))

    def own_costs(self, centers: Centers, labels: Labels, rows: slice) -> Floats:
        costs = self.metric.own_costs(self.rows.take(rows), centers, labels[rows].copy())
        return costs if self.weights is None else costs * self.weights[rows]

    def place_weightless(self, centers: Centers, labels: Labels) -> None:
        """They cost nothing anywhere, but belong as near as the room left by the others allows."""
        if self.weights is None or self.weights.all():
            return
        rows = np.flatnonzero(self.weights == 0)
        taken = count_labels(labels[self.weights > 0], self.k)
        left = Limits((self.limits.least - taken).clip(0), self.limits.most - taken)
        places = np.empty(len(rows), np.int32)
        Transport(self.rows.take(rows), self.metric, None, centers).solve(
            left, np.zeros(self.k + 1), places
        )
        labels[rows] = places


def middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def tidied(prices: Floats, highest_cost: float) -> Floats:
    """Prices as good, about zero. A gap between them need be no wider than any row's cost."""
    order, half = prices.argsort(kind="stable"), len(prices) // 2
    gaps = np.minimum(np.diff(prices[order]), highest_cost)
    tidy = np.zeros(len(prices))
    tidy[order[half + 1 :]] = gaps[half:].cumsum()
    tidy[order[half - 1 :: -1]] = -gaps[half - 1 :: -1].cumsum()
    return tidy
