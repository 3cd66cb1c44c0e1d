"""Weighted samples that stand in for all rows.

Where some rows lie far from the rest, half of a sample is drawn by weight, and half by cost, so
that those rows are in it. A drawn row's weight is divided by its chance of being drawn, so sums
over the sample are unbiased.
"""

from collections.abc import Callable
from operator import add
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._native.draws import by_chance, stratified
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.dense import gathered
from kmeans_fast._sources.source import Source
from kmeans_fast._sources.validation import Ranges

MIN_DRAWN = 8  # Each block gives at least this many, so that a small block of odd rows is seen.
PILOT_ROWS, LANDMARKS = 400, 24
# A pilot sample has a tail if its highest cost is this many times its median cost. The first
# ratio is for costs at one central row, and the second for costs at the closest landmark.
HEAVY_TAIL, TAIL = 300, 20
CHEAP_PASS = 1 << 18  # A block of fewer elements is drawn by cost, whatever the pilot says.
OVERLAP = 1.6  # The two halves of a sample overlap, so each gets the quota divided by this.
# Chances are worked out on TRIAL_ROWS rows, or on as many as would give MIN_TRIAL_QUOTA draws.
TRIAL_ROWS, MIN_TRIAL_QUOTA = 4096, 32
MAX_CHANCE_FACTOR = 1e300  # With this factor, every row that has any share is drawn.


class Sample(NamedTuple):
    """Some of `rows`, named by their numbers, so that nothing is copied until it is needed."""

    rows: Rows
    numbers: Indices | None  # With None, the sample is all the rows.
    weights: Floats | None  # With None, they are all equal.
    costs: Floats | None  # If there are any, they steer half of each draw from this sample.

    @staticmethod
    def of(rows: Rows, metric: BaseMetric, quota: float, random: Random) -> Sample:
        """Return all the rows, ready for draws of `quota` or more. They need not be valid."""
        costs = None
        with np.errstate(all="ignore"):
            if quota < rows.n and (landmarks := find_landmarks(rows, metric, random)) is not None:
                is_single = len(landmarks) == 1
                labels = np.zeros(rows.n, np.int32) if is_single else metric.label(rows, landmarks)
                costs = metric.own_costs(rows, landmarks, labels)
        return Sample(rows, None, metric.effective_weights(rows), costs)

    @property
    def n(self) -> int:
        return self.rows.n if self.numbers is None else len(self.numbers)

    def part(self, places: Indices, weights: Floats | None = None) -> Sample:
        """Return the rows at these places in the sample, with new weights if any are given."""

        def pick(values: Array) -> Array:
            return gathered(values[:, None], places, self.rows.resources).ravel()

        return Sample(
            self.rows,
            places if self.numbers is None else pick(self.numbers),
            weights if weights is not None or self.weights is None else pick(self.weights),
            None if self.costs is None else pick(self.costs),
        )

    def strata(self, count: int, seed: int, turn: int = 0) -> Sample:
        """Return a random row from each of `count` equal runs. Successive turns take them all.

        That suits sorted rows, and cannot fall in step with a pattern as a fixed stride could.
        """
        if count >= self.n:
            return self
        return self.part(stratified(self.n, count, seed, turn, self.rows.resources.n_threads))

    def thinned(self, quota: float, random: Random) -> Sample:
        """Return about `quota` of the rows that have weight."""
        n, weights, costs = self.n, self.weights, self.costs
        if (quota := max(quota, MIN_DRAWN)) >= n:
            return self if weights is None or weights.all() else self.part(np.flatnonzero(weights))
        if weights is None and costs is None:
            return self.strata(int(quota), new_seed(random))
        share = quota / n / (1 if costs is None else OVERLAP)
        trial = self.strata(int(max(TRIAL_ROWS, MIN_TRIAL_QUOTA / share)), new_seed(random))
        shares = np.ones(trial.n) if trial.weights is None else trial.weights
        with np.errstate(all="ignore"):
            per_weight = chance_factor(shares, share)
            per_cost = 0 if trial.costs is None else chance_factor(shares * trial.costs, share)
        seed, n_threads = new_seed(random), self.rows.resources.n_threads
        return self.part(*by_chance(n, weights, costs, per_weight, per_cost, seed, n_threads))

    def collect(self) -> Rows:
        """Return the sample's rows. A copy does not grow with X, so it has no memory budget."""
        if self.numbers is None:
            return self.rows
        resources = self.rows.resources._replace(max_memory=None)
        return type(self.rows)(self.rows.gather(self.numbers), self.weights, resources)


def new_seed(random: Random) -> int:
    return int(random.random() * 2**53)


def draw_rows(shares: Floats, uniforms: Floats) -> Indices:
    """Return a row for each uniform number, in proportion to the shares, and none of share 0."""
    return draw_from_totals(shares.cumsum(), uniforms)


def draw_from_totals(totals: Floats, uniforms: Floats) -> Indices:
    """Do as `draw_rows`, given the running totals of the shares."""
    targets: Floats = np.minimum(uniforms * totals[-1], np.nextafter(totals[-1], 0))
    return totals.searchsorted(targets, "right")


def draw_distinct(
    n: int, weights: Floats | None, count: int, random: Random
) -> tuple[Indices, Floats]:
    """Draw up to `count` different rows by weight (Efraimidis and Spirakis, 2006).

    Each row gets a random exponential key, divided by its weight, and the least keys win. Those are
    returned beside the rows' numbers, so that the draws from several blocks can be merged.
    """
    weights = np.ones(n) if weights is None else weights
    numbers = np.flatnonzero(weights)
    keys = random.exponential(size=len(numbers)) / weights[numbers]
    least = keys.argpartition(count)[:count] if len(numbers) > count else slice(None)
    return numbers[least], keys[least]


def draw_sample(
    source: Source, size: int, random: Random, room: Callable[[Rows], int] | None = None
) -> Rows:
    """Draw about `size` rows in one pass, each block for itself.

    `room` gives the most rows that the sample may have, if all were like those of a block.
    """
    n, metric, entropy = source.n, source.metric, new_seed(random)

    def draw(rows: Rows) -> list[tuple[Any, Floats]]:
        quota = (size if room is None else min(size, room(rows))) / n * rows.n
        generator = np.random.default_rng([entropy, rows.start])
        sample = Sample.of(rows, metric, quota, generator).thinned(quota, generator)
        weights = sample.weights
        if weights is None:
            weights = np.full(sample.n, rows.n / max(sample.n, 1))
        # Even a whole block is copied, since its reader may use the same memory for the next.
        numbers = np.arange(rows.n) if sample.numbers is None else sample.numbers
        return [(rows.gather(numbers), weights)]

    parts = source.map_reduce(draw, add)
    return source.joined(parts, source.resources._replace(max_memory=None))


def chance_factor(shares: Floats, mean_chance: float) -> float:
    """Return the factor that turns these shares into chances with this mean.

    A chance cannot exceed 1, and what such rows cannot use goes to the rest. Each guess at the
    number of those rows gives a factor that is too low, unless it is right.
    """
    totals = np.sort(shares).cumsum()[::-1]
    quotas = mean_chance * len(shares) - np.arange(len(shares))
    return float(np.fmin(np.max(quotas / totals, initial=0, where=quotas > 0), MAX_CHANCE_FACTOR))


def find_landmarks(rows: Rows, metric: BaseMetric, random: Random) -> Centers | None:
    """Return a few rows from which some others are unusually far, or None if a pilot finds none.

    One central row is the cheapest to measure from. Several tell odd rows from ordinary variety.
    """
    drawn = (random.random(PILOT_ROWS) * rows.n).astype(np.intp)
    weights = metric.effective_weights(rows)
    pilot = rows.take(drawn if weights is None else drawn[weights[drawn] > 0])
    if pilot.n <= LANDMARKS or not Ranges.if_usable(pilot, metric):
        return None
    landmarks = metric.centers_on(pilot.take(slice(LANDMARKS)))
    costs = metric.all_costs(pilot.take(slice(LANDMARKS, None)), landmarks)
    central = int(np.sqrt(costs[:LANDMARKS]).sum(axis=0).argmin())
    if has_tail(costs[:, central], HEAVY_TAIL):
        return landmarks[central : central + 1]
    is_cheap = rows.n * rows.row_size < CHEAP_PASS
    return landmarks if is_cheap or has_tail(costs.min(axis=1), TAIL) else None


def has_tail(costs: Floats, ratio: float) -> bool:
    ranked = np.sort(costs)
    return bool(ranked[-1] > ratio * ranked[len(ranked) // 2])
