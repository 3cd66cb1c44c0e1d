"""Weighted samples that stand in for all rows.

Half of a sample is drawn by weight, and half by cost, so that rare far rows are in it. A drawn
row's weight is divided by its chance, which keeps every sum over the sample unbiased.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import add
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._source import Source
from kmeans_fast._stream import stacked
from kmeans_fast._survey import Survey
from kmeans_fast._types import Centers, Floats, Indices, Labels, Random

FEWEST_DRAWN = 8  # from each piece, so that a small block of strange rows is seen
PILOT_ROWS, LANDMARKS = 400, 24
# The pilot's highest cost over its median: from the central row, and from the nearest landmark.
HEAVY_TAIL, TAIL = 300, 20
CHEAP_PASS = 1 << 18  # elements; a smaller block is costed whatever the pilot says
PIECE_WIDTH = 4  # temporaries for each row


class Gauge(NamedTuple):
    """What a block's rows are costed against."""

    centers: Centers
    labels: Labels | None = None  # of all its rows, if they are known
    surcharges: Floats | None = None  # for each centre

    def costs(self, first: int, piece: Block) -> Floats:
        if self.labels is not None:
            labels = self.labels[first : first + piece.n]
        elif len(self.centers) == 1:
            labels = np.zeros(piece.n, np.int32)
        else:
            labels = piece.labelled(self.centers)
        costs = piece.own_costs(self.centers, labels)
        return costs if self.surcharges is None else costs + self.surcharges[labels]


def draw_sample(
    source: Source, size: int, random: Random, room: Callable[[Block], int] | None = None
) -> Block:
    """About `size` rows, in one pass. Costs are at landmarks that each block finds.

    `room` gives the most rows that the sample may have, were they all like those of a block.
    """
    n = source.n

    def plan(block: Block, generator: np.random.Generator) -> tuple[float, Gauge | None]:
        share = (size if room is None else min(size, room(block))) / n
        landmarks = find_landmarks(block, generator) if share < 1 else None
        return share, None if landmarks is None else Gauge(landmarks)

    return draw_as_planned(source, plan, random)


def draw_by_cost(
    source: Source, size: int, random: Random, centers: Centers, surcharges: Floats
) -> Block:
    """Costs are at the centres, for which the blocks hold labels, plus each one's surcharge."""
    share = size / source.n
    return draw_as_planned(
        source,
        lambda block, _: (share, Gauge(centers, block.labelled(centers), surcharges)),
        random,
    )


def draw_as_planned(
    source: Source,
    plan: Callable[[Block, np.random.Generator], tuple[float, Gauge | None]],
    random: Random,
) -> Block:
    """`plan` gives the share of a block to draw, and how to cost its rows, if at all."""
    entropy = int(random.random() * 2**53)

    def draw(block: Block) -> list[tuple[Any, Floats]]:
        generator = np.random.default_rng([entropy, block.start])
        share, gauge = plan(block, generator)
        parts = []
        for first, piece in block.pieces(PIECE_WIDTH):
            costs = None if gauge is None else gauge.costs(first, piece)
            rows, weights = choose_rows(piece, max(FEWEST_DRAWN, share * piece.n), costs, generator)
            parts.append((piece.take(rows).data, weights))
        return parts

    with np.errstate(all="ignore"):  # The values may not have been checked yet.
        parts, weights = zip(*source.map_reduce(draw, add), strict=True)
    setting = source.setting._replace(max_memory=None)  # Its size does not grow with the source.
    return setting.space.block(
        stacked(list(parts)).astype(source.dtype, copy=False), np.concatenate(weights), setting
    )


def find_landmarks(block: Block, generator: np.random.Generator) -> Centers | None:
    """A few rows from which some others are unusually far; or None, if a pilot sample finds none.

    One central row is the cheapest to measure from. More tell odd rows from ordinary variety.
    """
    rows = generator.integers(block.n, size=PILOT_ROWS if block.n else 0)
    pilot = block.take(rows if block.pull is None else rows[block.pull[rows] > 0])
    if pilot.n <= LANDMARKS or not Survey.of(pilot).n_pulling:
        return None
    landmarks = pilot.take(slice(LANDMARKS)).as_centers()
    costs = pilot.take(slice(LANDMARKS, None)).all_costs(landmarks)
    central = int(np.sqrt(costs[:LANDMARKS]).sum(axis=0).argmin())
    if has_tail(costs[:, central], HEAVY_TAIL):
        return landmarks[central : central + 1]
    return (
        landmarks
        if block.n * block.row_size < CHEAP_PASS or has_tail(costs.min(axis=1), TAIL)
        else None
    )


def has_tail(costs: Floats, ratio: float) -> bool:
    ranked = np.sort(costs)
    return bool(ranked[-1] > ratio * ranked[len(ranked) // 2])


def choose_rows(
    block: Block, quota: float, costs: Floats | None, generator: np.random.Generator
) -> tuple[Indices, Floats]:
    pull = block.pull
    if quota >= block.n:
        rows = np.arange(block.n) if pull is None else np.flatnonzero(pull)
        return rows, np.ones(block.n) if pull is None else pull[rows]
    if pull is None and costs is None:  # One from each of as many strata.
        edges = np.arange(int(quota) + 1) * block.n // int(quota)
        return generator.integers(edges[:-1], edges[1:]), np.diff(edges).astype(np.float64)
    uniforms = generator.random(block.n)
    quota /= 1 if costs is None else 1.6  # The two halves overlap.
    chances: Any = quota / block.n if pull is None else chances_by(pull.copy(), uniforms, quota)
    if costs is not None:
        costs = chances_by(costs if pull is None else costs * pull, uniforms, quota)
        chances = np.fmax(costs, chances, out=costs)
    rows = np.flatnonzero(uniforms < chances)
    return rows, (1.0 if pull is None else pull[rows]) / np.minimum(chances[rows], 1)


def chances_by(shares: Floats, uniforms: Floats, quota: float) -> Floats:
    """In place. What the rows that are certain cannot use goes to the rest, as in priority
    sampling (Duffield, Lund and Thorup, 2007)."""
    step = max(1, int(quota) // 256) | 1
    priorities = shares[::step] / uniforms[::step]
    rank = max(0, len(priorities) - 1 - int(quota / step))
    threshold = np.partition(priorities, rank)[rank]
    return np.multiply(shares, 1 / threshold, out=shares) if threshold > 1e-300 else np.sign(shares)
