"""Empty clusters: each one's centre moves to the row that is farthest from its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmeans_fast._types import Centers, Floats, Indices, frozen

if TYPE_CHECKING:
    from kmeans_fast._block import Block
    from kmeans_fast._source import Source

# Rows fetched for each empty cluster. With more, duplicates force fewer passes.
ROWS_FOR_EACH = 16
FEWEST_ROWS = 256
# Where the farthest rows are copies of a few, more are fetched, within this much working space.
MOST_ROWS, MOST_ELEMENTS = 1 << 18, 1 << 22


class Farthest(NamedTuple):
    """The costliest rows, by falling cost and then by rising number."""

    rows: Indices
    costs: Floats
    most: int

    @staticmethod
    def among(rows: Indices, costs: Floats, most: int) -> Farthest:
        order = np.lexsort((rows, -costs))[:most]
        return Farthest(rows[order], costs[order], most)

    def merge(self, other: Farthest) -> Farthest:
        rows, costs = np.append(self.rows, other.rows), np.append(self.costs, other.costs)
        return Farthest.among(rows, costs, self.most)


def farthest_rows(block: Block, centers: Centers, most: int) -> Farthest:
    """Of positive cost, among the rows that pull."""
    found = Farthest(np.empty(0, np.intp), np.empty(0), most)
    labels = block.labelled(centers)
    for first, piece in block.pieces(1):
        costs = piece.own_costs(centers, labels[first : first + piece.n])
        if block.pull is not None:
            costs[block.pull[first : first + piece.n] == 0] = 0
        # A regular sample's costliest bound the rest from below, which spares a selection.
        sample = np.sort(costs[:: max(1, piece.n // (64 * most))])
        floor = sample[-most] if len(sample) > most else 0.0
        rows = np.flatnonzero(costs > floor)
        if len(rows) < most and floor > 0:
            rows = np.append(rows, np.flatnonzero(costs == floor)[:most])
        found = found.merge(Farthest(block.start + first + rows, costs[rows], most))
    return found


def gather_candidates(source: Source, centers: Centers, n_empty: int) -> Farthest:
    def gather(most: int) -> Farthest:
        return source.map_reduce(lambda block: farthest_rows(block, centers, most), Farthest.merge)

    room = min(MOST_ROWS, MOST_ELEMENTS // source.d)
    found = gather(max(FEWEST_ROWS, ROWS_FOR_EACH * n_empty))
    while len(found.rows) == found.most < room:
        n_different = 1 + np.count_nonzero(np.diff(found.costs))
        if n_different >= n_empty:
            break
        found = gather(min(room, 2 * found.most * n_empty // int(n_different)))
    return found


def fill_empty_clusters(source: Source, centers: Centers, empty: list[int]) -> Centers:
    """Move as many of the empty clusters' centres, in order, as one pass over the rows can decide.

    Returns the same array if no row would be better served by a centre of its own.
    """
    rows, costs, most = gather_candidates(source, centers, len(empty))
    if not len(rows):
        return centers
    # No row that was left out comes before this one.
    last = (costs[-1], -rows[-1]) if len(rows) == most else (0.0, 0)
    by_number = rows.argsort()
    rows, costs = rows[by_number], costs[by_number]
    candidates, moved = source.take(rows), centers
    for cluster in empty:
        farthest = int(costs.argmax())
        if (costs[farthest], -rows[farthest]) < last:
            break
        center = candidates.take(slice(farthest, farthest + 1)).as_centers(centers.dtype)
        new_costs = candidates.all_costs(center)[:, 0]
        if new_costs[farthest] >= costs[farthest]:
            break
        moved = centers.copy() if moved is centers else moved
        moved[cluster] = center[0]
        np.minimum(costs, new_costs, out=costs)
    return frozen(moved)
