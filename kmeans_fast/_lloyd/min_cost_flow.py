"""The assignment of rows to centers at the least cost, within limits on the clusters' sizes.

This is a minimum-cost flow problem, and it is solved through its dual. Each cluster has a price,
and a row goes where its weighted cost plus that price is least. Raising a cluster's price drives
rows away, and lowering it draws them in. The solver looks for prices at which every size is
allowed.

An array of prices has k + 1 entries. The last is the neutral price, which a cluster has if neither
of its limits binds. A cluster with a higher price must be at its upper limit, and one with a lower
price at its lower limit. Labels that have such prices are optimal. The prices of one Lloyd
iteration are the first guess for the next.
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

ROWS_PER_MOVE = 400  # Moving one excess row takes about as long as scanning this many narrow rows.
MIN_SAMPLED = 500  # Fewer excess rows than this are moved in less time than a sample takes.
MAX_PRICE_RATIO = 1e4  # Prices this many times the costs round too many of the costs' digits away.


class Limits(NamedTuple):
    """The fewest and the most rows that each cluster may have."""

    least: Indices
    most: Indices

    def assigner(self, rows: Rows, metric: BaseMetric) -> Assigner:
        """Return the assigner that keeps these limits."""
        return SizeLimited(self, rows, metric)

    def admit(self, sizes: Indices) -> bool:
        """Whether every size is within its limits."""
        return bool(((self.least <= sizes) & (sizes <= self.most)).all())

    def target_sizes(self, sizes: Indices, prices: Floats) -> Indices:
        """Return the allowed sizes that agree with the prices and are closest to `sizes`."""
        clusters, neutral = prices[:-1], prices[-1]
        least = np.where(clusters > neutral, self.most, self.least)
        return sizes.clip(least, np.where(clusters < neutral, self.least, self.most))

    def excess(self, sizes: Indices, prices: Floats) -> int:
        """Return about how many rows must move for the sizes to reach their targets."""
        return int(abs(sizes - self.target_sizes(sizes, prices)).sum()) // 2


class Transport:
    """One transportation problem: to match these rows with these centers at the least cost."""

    def __init__(
        self, rows: Rows, metric: BaseMetric, weights: Floats | None, centers: Centers
    ) -> None:
        self.rows, self.metric, self.weights, self.centers = rows, metric, weights, centers

        def all_costs(some: slice | Indices) -> Floats:
            return metric.all_costs(rows.take(some), centers)

        self.costs = Costs(metric.dense_points(rows), all_costs, rows.n, rows.d, centers, weights)
        self.margins = np.empty(rows.n)

    def choose(self, prices: Floats, labels: Labels) -> Indices:
        """Fill `labels` with each row's cheapest cluster at these prices, and return the sizes.

        It also notes each row's margin: its second choice costs at least that much more.
        """
        self.costs.choose(prices, labels, self.margins)
        return count_labels(labels, len(self.centers))

    def solve(self, limits: Limits, prices: Floats, labels: Labels) -> Floats:
        """Fill `labels` with the optimum, and return its prices. Any first prices will do.

        While many rows are in excess, better prices are estimated from a sample, for as long as
        that halves the excess. The remaining rows are then moved exactly.
        """
        sizes, before = self.choose(prices, labels), np.inf
        few = max(MIN_SAMPLED, self.rows.n * (self.rows.d + 8) / (8 * ROWS_PER_MOVE))
        while few < (excess := limits.excess(sizes, prices)) < before / 2:
            stride = int(6 * sqrt(excess / few)) | 1
            prices = self.estimate_prices(limits, prices, sizes, stride)
            sizes, before = self.choose(prices, labels), excess
        return self.balance(limits, prices, labels, sizes)

    def balance(self, limits: Limits, prices: Floats, labels: Labels, sizes: Indices) -> Floats:
        """Move the excess rows along the cheapest paths, and return the prices that result.

        `labels` and `sizes` must come from `choose` at these prices. The labels change in place.
        """
        prices, targets = prices.copy(), limits.target_sizes(sizes, prices)
        moves = Moves(self.costs, prices, labels, self.margins, sizes, limits.excess(sizes, prices))
        Network(moves, prices, *limits, sizes, targets).balance()
        # Rounding must not make a cluster with room look full, or the reverse.
        floor = np.where(targets > limits.least, prices[-1], -np.inf)
        prices[:-1] = prices[:-1].clip(floor, np.where(targets < limits.most, prices[-1], np.inf))
        return prices

    def estimate_prices(
        self, limits: Limits, prices: Floats, sizes: Indices, stride: int
    ) -> Floats:
        """Return better prices, by solving the problem on the rows at this stride.

        The sample's limits ask for its share of the change that each size needs. That is far less
        noisy than asking for its share of the size itself.
        """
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
    """The assigner that keeps the limits. It carries its prices from one call to the next."""

    def __init__(self, limits: Limits, rows: Rows, metric: BaseMetric) -> None:
        self.limits, self.rows, self.metric = limits, rows, metric
        self.k, self.weights = len(limits.least), rows.weights
        if self.weights is not None and rows.n:
            # The weights are brought under 1, so that weighted costs cannot overflow.
            self.weights = np.ldexp(self.weights, -frexp(self.weights.max())[1])
        self.prices = np.zeros(self.k + 1)
        self.centers: Centers | None = None
        self.nearest: Assigner | None = None

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        """Fill `labels` at the least cost within the limits. `before` holds the last labels."""
        last, self.centers = self.centers, centers
        if before is not None and last is not None and np.array_equal(centers, last):
            labels[:] = before  # Equal rows could otherwise change places for ever.
        elif self.prices.any() or not self.try_nearest(centers, before, labels):
            self.nearest = None
            self.solve(centers, labels)
            self.place_weightless(centers, labels)

    def try_nearest(self, centers: Centers, before: Labels | None, labels: Labels) -> bool:
        """Label each row by its nearest center, and return whether that keeps the limits."""
        if self.nearest is None:
            self.nearest, before = self.metric.assigner(self.rows, self.k, repeated=True), None
        self.nearest.assign(centers, before, labels)
        return self.limits.admit(count_labels(labels, self.k))

    def solve(self, centers: Centers, labels: Labels) -> None:
        """Fill `labels` with the optimum, and keep its prices for the next call.

        A far center can make prices very high, or the last iteration can leave them so. Adding them
        to small costs then rounds those costs away. In that case the problem is solved again from
        compressed prices, until they are small enough or stop shrinking.
        """
        transport = Transport(self.rows, self.metric, self.weights, centers)
        first, magnitude = self.prices, np.inf
        found = transport.solve(self.limits, first, labels)
        while True:
            used, self.prices = np.maximum(abs(first), abs(found)), found - upper_median(found)
            sampled = self.own_costs(centers, labels, slice(None, None, 1 + self.rows.n // 256))
            if used.max() <= MAX_PRICE_RATIO * upper_median(sampled) or not used.max() < magnitude:
                return
            costs = self.own_costs(centers, labels, slice(None))
            first = self.prices = compressed(found, costs.max())
            norms = (upper_median, np.max)
            if not any(f(used) > MAX_PRICE_RATIO * (f(abs(first)) + f(costs)) for f in norms):
                return
            magnitude = used.max()
            found = transport.balance(self.limits, first, labels, transport.choose(first, labels))

    def own_costs(self, centers: Centers, labels: Labels, rows: slice) -> Floats:
        """Return these rows' weighted costs at their own centers, without zeros if any are not.

        Rounding takes nothing from a zero, and where most rows are equal, most costs are zero.
        """
        costs = self.metric.own_costs(self.rows.take(rows), centers, labels[rows].copy())
        costs = costs if self.weights is None else costs * self.weights[rows]
        return costs[costs > 0] if costs.any() else costs

    def place_weightless(self, centers: Centers, labels: Labels) -> None:
        """Put the rows of weight zero as near to centers as the remaining room allows.

        They cost nothing anywhere, so the main problem leaves their labels arbitrary.
        """
        if self.weights is None or self.weights.all():
            return
        rows = np.flatnonzero(self.weights == 0)
        taken = count_labels(labels[self.weights > 0], self.k)
        left = Limits((self.limits.least - taken).clip(0), self.limits.most - taken)
        places = np.empty(len(rows), np.int32)
        transport = Transport(self.rows.take(rows), self.metric, None, centers)
        transport.solve(left, np.zeros(self.k + 1), places)
        labels[rows] = places


def upper_median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def compressed(prices: Floats, highest_cost: float) -> Floats:
    """Return equivalent prices that are centered on zero and have no needlessly wide gaps.

    No row crosses a gap between prices that is wider than the highest cost, so a gap can be
    narrowed to that.
    """
    order, half = prices.argsort(kind="stable"), len(prices) // 2
    gaps = np.minimum(np.diff(prices[order]), highest_cost)
    result = np.zeros(len(prices))
    result[order[half + 1 :]] = gaps[half:].cumsum()
    result[order[half - 1 :: -1]] = -gaps[half - 1 :: -1].cumsum()
    return result
