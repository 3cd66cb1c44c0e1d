"""Weighted samples that stand in for all rows.

Half of a sample is drawn by weight, and half by cost, so that rare far rows are in it. A drawn
row's weight is divided by its chance of being drawn, so sums over the sample are unbiased.
"""

from collections.abc import Callable
from operator import add
from typing import Any

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, Random
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.source import Source
from kmeans_fast._sources.validation import Ranges

MIN_DRAWN = 8  # Each piece gives at least this many, so that a small block of odd rows is seen.
PILOT_ROWS, LANDMARKS = 400, 24
# A pilot sample has a tail if its highest cost is this many times its median cost. The first
# ratio is for costs at one central row, and the second for costs at the closest landmark.
HEAVY_TAIL, TAIL = 300, 20
CHEAP_PASS = 1 << 18  # A block of fewer elements is drawn by cost, whatever the pilot says.
TEMPORARIES_PER_ROW = 4
OVERLAP = 1.6  # The two halves of a sample overlap, so each gets the quota divided by this.

# It gives the costs of one piece of a block, from the piece's place in the block and its rows.
PieceCosts = Callable[[slice, Rows], Floats]
# It gives the share of a block to draw, and the costs to draw by, if there are any.
DrawPlan = Callable[[Assignment, "np.random.Generator"], tuple[float, PieceCosts | None]]


def draw_rows(shares: Floats, uniforms: Floats) -> Indices:
    """Return a row for each uniform number, in proportion to the shares, and none of share 0."""
    return draw_from_totals(shares.cumsum(), uniforms)


def draw_from_totals(totals: Floats, uniforms: Floats) -> Indices:
    """Do as `draw_rows`, given the running totals of the shares."""
    targets: Floats = np.minimum(uniforms * totals[-1], np.nextafter(totals[-1], 0))
    return totals.searchsorted(targets, "right")


def draw_sample(
    source: Source, size: int, random: Random, room: Callable[[Rows], int] | None = None
) -> Rows:
    """Draw about `size` rows in one pass, with costs at landmarks that each block finds.

    `room` gives the most rows that the sample may have, if all were like those of a block.
    """
    n, metric = source.n, source.metric

    def plan(block: Assignment, generator: np.random.Generator) -> tuple[float, PieceCosts | None]:
        share = (size if room is None else min(size, room(block.rows))) / n
        landmarks = find_landmarks(block.rows, metric, generator) if share < 1 else None
        if landmarks is None:
            return share, None

        def costs(place: slice, piece: Rows) -> Floats:
            is_single = len(landmarks) == 1
            labels = np.zeros(piece.n, np.int32) if is_single else metric.label(piece, landmarks)
            return metric.own_costs(piece, landmarks, labels)

        return share, costs

    return draw_as_planned(source, source.sweep, plan, random)


def draw_as_planned(source: Source, sweep: Any, plan: DrawPlan, random: Random) -> Rows:
    """Draw from each block as the plan says. `sweep` is the source's own, or a partition's."""
    entropy = int(random.random() * 2**53)

    def draw(block: Assignment) -> list[tuple[Any, Floats]]:
        generator = np.random.default_rng([entropy, block.rows.start])
        (share, costs_of), parts = plan(block, generator), []
        for place, piece in block.rows.pieces(TEMPORARIES_PER_ROW):
            costs = None if costs_of is None else costs_of(place, piece)
            weights, quota = block.metric.effective_weights(piece), max(MIN_DRAWN, share * piece.n)
            chosen, weights = choose_rows(piece.n, weights, quota, costs, generator)
            parts.append((piece.take(chosen).data, weights))
        return parts

    with np.errstate(all="ignore"):  # The values may not have been validated yet.
        parts = sweep(draw, add)[0]
    # A sample does not grow with the source, so the source's budget does not apply to it.
    return source.joined(parts, source.resources._replace(max_memory=None))


def find_landmarks(
    rows: Rows, metric: BaseMetric, generator: np.random.Generator
) -> Centers | None:
    """Return a few rows from which some others are unusually far, or None if a pilot finds none.

    One central row is the cheapest to measure from. Several tell odd rows from ordinary variety.
    """
    drawn = generator.integers(rows.n, size=PILOT_ROWS if rows.n else 0)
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


def choose_rows(
    n: int,
    weights: Floats | None,
    quota: float,
    costs: Floats | None,
    generator: np.random.Generator,
) -> tuple[Indices, Floats]:
    """Return about `quota` of n rows, and the weight that each has in the sample."""
    if quota >= n:
        rows = np.arange(n) if weights is None else np.flatnonzero(weights)
        return rows, np.ones(n) if weights is None else weights[rows]
    if weights is None and costs is None:  # Equal strata each give one row.
        edges = np.arange(int(quota) + 1) * n // int(quota)
        return generator.integers(edges[:-1], edges[1:]), np.diff(edges).astype(np.float64)
    uniforms = generator.random(n)
    quota /= 1 if costs is None else OVERLAP
    chances: Any = quota / n if weights is None else chances_by(weights.copy(), uniforms, quota)
    if costs is not None:
        costs = chances_by(costs if weights is None else costs * weights, uniforms, quota)
        chances = np.fmax(costs, chances, out=costs)
    rows = np.flatnonzero(uniforms < chances)
    return rows, (1.0 if weights is None else weights[rows]) / np.minimum(chances[rows], 1)


def chances_by(shares: Floats, uniforms: Floats, quota: float) -> Floats:
    """Turn shares into chances, in place.

    A chance cannot exceed 1, and what such rows cannot use goes to the rest, as in priority
    sampling (Duffield, Lund and Thorup, 2007).
    """
    step = max(1, int(quota) // 256) | 1
    priorities = shares[::step] / uniforms[::step]
    rank = max(0, len(priorities) - 1 - int(quota / step))
    threshold = np.partition(priorities, rank)[rank]
    return np.multiply(shares, 1 / threshold, out=shares) if threshold > 1e-300 else np.sign(shares)
