"""Weighted samples that stand in for all rows.

Half of a sample is drawn by weight, and half by cost, so that rare far rows are in it. A drawn
row's weight is divided by its chance, which keeps every sum over the sample unbiased.
"""

from __future__ import annotations

from operator import add
from typing import Any

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._input import is_sparse
from kmeans_fast._source import Source
from kmeans_fast._types import Centers, Floats, Indices, Random

FEWEST_DRAWN = 8  # from each piece, so that a small block of strange rows is seen
PILOT_ROWS = 512
# Costing every row is skipped in a larger block whose pilot rows' costs stay within this ratio.
CHEAP_PASS, LIGHT_TAIL = 1 << 21, 20
PIECE_WIDTH = 4  # temporaries for each row


def draw_sample(source: Source, size: int, random: Random, centers: Centers | None = None) -> Block:
    """About `size` rows, in one pass. Costs are at the centres, or else at a central row."""
    entropy, share = int(random.random() * 2**53), size / source.n

    def draw(block: Block) -> list[tuple[Any, Floats]]:
        generator = np.random.default_rng([entropy, block.start])
        labels = None if centers is None else block.labelled(centers)
        landmarks = central_row(block, generator) if centers is None else centers
        parts = []
        for first, piece in block.pieces(PIECE_WIDTH):
            costs = None
            if landmarks is not None:
                own = np.zeros(piece.n, np.int32) if labels is None else labels[first:][: piece.n]
                costs = piece.own_costs(landmarks, own)
            rows, weights = draw_rows(piece, max(FEWEST_DRAWN, share * piece.n), costs, generator)
            parts.append((piece.take(rows).data, weights))
        return parts

    with np.errstate(all="ignore"):  # The values may not have been checked yet.
        parts, weights = zip(*source.map_reduce(draw, add), strict=True)
    return source.setting.space.block(stack(parts), np.concatenate(weights), source.setting)


def central_row(block: Block, generator: np.random.Generator) -> Centers | None:
    """The medoid of a few rows; or None, where no row seems to be far from it."""
    rows = generator.integers(block.n, size=PILOT_ROWS * bool(block.n))
    pilot = block.take(rows if block.pull is None else rows[block.pull[rows] > 0])
    if not pilot.n:
        return None
    costs = pilot.all_costs(few := pilot.take(slice(5)).as_centers())
    central = int(np.minimum(costs, costs[:5].max()).sum(axis=0).argmin())
    costs = np.sort(costs[:, central])
    if block.n * block.d > CHEAP_PASS and costs[-1] < LIGHT_TAIL * costs[pilot.n // 2]:
        return None
    return few[central : central + 1]


def draw_rows(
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


def stack(parts: tuple[Any, ...]) -> Any:
    if not any(map(is_sparse, parts)):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
