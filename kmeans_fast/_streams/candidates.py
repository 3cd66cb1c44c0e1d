"""Candidates: small clusters of the rows that no center of a stream serves well."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Random, frozen
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.kmeans_plusplus import best_trial, usual_trials
from kmeans_fast._sources.sampling import draw_rows

SLOTS = 12  # This many candidates are kept, since a new cluster often starts as three or four.
MAX_NEW = 512  # One batch starts at most this many, since Ward's table grows as their square.


class Candidates(NamedTuple):
    """Each field has one entry for each candidate."""

    means: Centers
    weights: Floats  # An empty slot has weight 0.
    last_grown: Floats  # This was the stream's count of rows when the candidate last gained one.

    @staticmethod
    def none(centers: Centers) -> Candidates:
        means = np.zeros((SLOTS, centers.shape[1]), centers.dtype)
        return Candidates(means, np.zeros(SLOTS), np.zeros(SLOTS))

    def take(self, some: Array) -> Candidates:
        return Candidates(frozen(self.means[some]), self.weights[some], self.last_grown[some])

    def in_use(self) -> Candidates:
        return self.take(self.weights > 0)

    def in_slots(self) -> Candidates:
        """Return the candidates padded with empty slots, so that a stream's size never changes."""
        slots = Candidates.none(self.means)
        for padded, values in zip(slots, self, strict=True):
            padded[: len(values)] = values
        return slots

    def closest(
        self, centers: Centers, metric: BaseMetric, resources: Resources
    ) -> tuple[Indices, Floats]:
        """Return each candidate's closest center, and its cost there."""
        rows = DenseRows(self.means, None, resources)
        labels = metric.label(rows, centers)
        return labels.astype(np.intp), metric.own_costs(rows, centers, labels)

    def gather(
        self,
        batch: Rows,
        metric: MeanMetric,
        costs: Floats,
        limit: float,
        k: int,
        now: float,
        random: Random,
    ) -> tuple[Candidates, Array, Floats]:
        """Take the rows that cost less at a candidate than `costs`, their costs at the k centers.

        Rows that still cost over `limit` start new candidates. Return the candidates, a mask of
        the rows that they took, and each row's cost at its center or candidate.
        """
        means, least, labels = self.means, costs, np.zeros(batch.n, np.int32)
        if len(means):
            labels = metric.label(batch, means)
            least = np.minimum(costs, metric.own_costs(batch, means, labels))
        count = min(k + SLOTS, MAX_NEW)
        seeds = draw_seeds(batch, metric, least, limit, count, means.dtype, random)
        if len(seeds):
            means = frozen(np.vstack([means, metric.centers_on(batch.take(seeds), means.dtype)]))
            labels = metric.label(batch, means)
            least = np.minimum(costs, metric.own_costs(batch, means, labels))
        is_taken = (least < costs) & (row_weights(batch, metric) > 0)
        if not len(taken := np.flatnonzero(is_taken)):
            return self, is_taken, costs
        sums = metric.accumulate(batch.take(taken), means, labels[taken])
        weights, last_grown = (np.append(old, np.zeros(len(seeds))) for old in self[1:])
        gained = sums.weights
        if len(grown := np.flatnonzero(gained > 0)):
            means = absorbed(
                means, weights, sums.update(means)[grown], gained[grown], grown, metric
            )
        last_grown[grown] = now
        least[seeds] = limit  # A row on its own candidate says nothing of what rows usually cost.
        return Candidates(means, weights + gained, last_grown).in_use(), is_taken, least

    def surplus(self, gaps: Floats) -> Array:
        """Return a mask of the candidates that get no slot, given their closest centers' costs.

        Half of the slots go to those that would save most. The rest go to those that grew last,
        so that old outliers cannot keep a new cluster out.
        """
        best = (-self.weights / self.weights.sum() * gaps).argsort(kind="stable")
        others = best[SLOTS // 2 :]
        latest = others[(-self.last_grown[others]).argsort(kind="stable")]
        surplus = np.zeros(len(gaps), bool)
        surplus[latest[SLOTS - SLOTS // 2 :]] = True
        return surplus


def row_weights(batch: Rows, metric: BaseMetric) -> Floats:
    """Return the effective weights, as an array even if all are 1."""
    weights = metric.effective_weights(batch)
    return np.ones(batch.n) if weights is None else weights


def draw_seeds(
    batch: Rows,
    metric: BaseMetric,
    costs: Floats,
    limit: float,
    count: int,
    dtype: np.dtype[Any],
    random: Random,
) -> Indices:
    """Return up to `count` rows, by greedy k-means++ among those that cost over `limit`."""
    weights = row_weights(batch, metric)
    numbers = np.flatnonzero((costs > limit) & (weights > 0))
    if len(numbers) < 2:
        return numbers
    far, costs = batch.take(numbers), costs[numbers]
    weights = weights[numbers] / weights[numbers].sum()
    seeds: list[int] = []
    while len(seeds) < count and (shares := np.where(costs > limit, costs * weights, 0)).any():
        trials = draw_rows(shares, random.random(usual_trials(count)))
        seed, costs = best_trial(far, metric, trials, costs, weights, dtype)
        seeds.append(seed)
        costs[seed] = 0  # Rounding may leave a row a small cost at its own seed.
    return numbers[seeds]


def absorbed(
    centers: Centers,
    weights: Floats,
    rows: Centers,
    masses: Floats,
    targets: Indices,
    metric: BaseMetric,
) -> Centers:
    """Return the centers after each row, of the given mass, has joined its target cluster."""
    changed, places = np.unique(targets, return_inverse=True)
    totals = weights[changed] + np.bincount(places, masses)
    means = centers[changed] * (weights[changed] / totals)[:, None]
    np.add.at(means, places, rows * (masses / totals[places])[:, None])
    if not metric.can_be_centers(means):  # Where directions cancel, the center stays where it is.
        means = np.where(means.any(axis=1, keepdims=True), means, centers[changed])
    centers = centers.copy()
    centers[changed] = metric.centers_at(means, centers.dtype)
    return frozen(centers)
