"""The center of an empty cluster moves to the row that is farthest from its own center."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.types import Centers, Floats, Indices, frozen
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.source import Source

# So many rows are fetched for each empty cluster, and in all, since some may be duplicates.
ROWS_PER_CLUSTER, MIN_ROWS = 16, 256
# If the farthest rows are copies of only a few, more are fetched, up to these limits.
MAX_ROWS, MAX_ELEMENTS = 1 << 18, 1 << 22
SAMPLED_PER_ROW = 8  # A sample of this many costs for each wanted row gives a close enough floor.


class Farthest(NamedTuple):
    """Up to `limit` of the costliest rows, by falling cost and then by rising row number."""

    rows: Indices
    costs: Floats
    limit: int

    def merge(self, other: Farthest) -> Farthest:
        rows, costs = np.append(self.rows, other.rows), np.append(self.costs, other.costs)
        order = np.lexsort((rows, -costs))[: self.limit]
        return Farthest(rows[order], costs[order], self.limit)


def farthest_rows(
    block: Assignment, limit: int, centers: Centers | None = None, weighted: bool = False
) -> Farthest:
    """Return the rows that cost most at their own clusters' `centers`, by default the block's.

    Only rows with a positive cost and a positive effective weight count.
    """
    found = Farthest(np.empty(0, np.intp), np.empty(0), limit)
    weights = block.metric.effective_weights(block.rows)
    centers = block.centers if centers is None else centers
    for place, piece in block.rows.pieces(1):
        costs = block.metric.own_costs(piece, centers, block.labels[place])
        if weights is not None:
            costs *= weights[place] if weighted else weights[place] > 0
        rows = costliest(costs, limit)
        found = found.merge(Farthest(block.rows.start + place.start + rows, costs[rows], limit))
    return found


def costliest(costs: Floats, limit: int) -> Indices:
    """Return the places of the `limit` highest positive costs, and perhaps of a few more.

    A sample gives a floor, which saves a sort. Its first floor is likely to do, and its second is
    sure to.
    """
    step = max(1, len(costs) // (SAMPLED_PER_ROW * limit))
    sample = np.sort(costs[::step])
    for rank in (min(limit, 2 * (limit // step + SAMPLED_PER_ROW)), limit):
        floor = sample[-rank] if len(sample) > rank else 0.0
        rows = np.flatnonzero(costs > floor)
        if len(rows) < limit and floor > 0:
            rows = np.append(rows, np.flatnonzero(costs == floor)[:limit])
        if len(rows) >= limit:
            break
    return rows


def gather_candidates(sweep: Any, d: int, n_empty: int) -> Farthest:
    room, limit = min(MAX_ROWS, MAX_ELEMENTS // d), max(MIN_ROWS, ROWS_PER_CLUSTER * n_empty)
    while True:
        found: Farthest = sweep(partial(farthest_rows, limit=limit), Farthest.merge)[0]
        n_different = 1 + int(np.count_nonzero(np.diff(found.costs)))
        if not len(found.rows) == limit < room or n_different >= n_empty:
            return found
        limit = min(room, 2 * limit * n_empty // n_different)


def fill_empty_clusters(source: Source, sweep: Any, centers: Centers, empty: list[int]) -> Centers:
    """Move as many of the empty clusters' centers, in order, as one pass over the rows can decide.

    `sweep` is that of the partition. If no row would gain from a center of its own, the same array
    is returned.
    """
    rows, costs, limit = gather_candidates(sweep, source.d, len(empty))
    if not len(rows):
        return centers
    # Any row that was not fetched ranks after this one.
    last = (costs[-1], -rows[-1]) if len(rows) == limit else (0.0, 0)
    by_number = rows.argsort()
    rows, costs = rows[by_number], costs[by_number]
    candidates, moved = source.take(rows), centers
    for cluster in empty:
        farthest = int(costs.argmax())
        if (costs[farthest], -rows[farthest]) < last:
            break
        row = candidates.take(slice(farthest, farthest + 1))
        center = source.metric.centers_on(row, centers.dtype)
        new_costs = source.metric.all_costs(candidates, center)[:, 0]
        if new_costs[farthest] >= costs[farthest]:
            break
        moved = centers.copy() if moved is centers else moved
        moved[cluster] = center[0]
        np.minimum(costs, new_costs, out=costs)
    return frozen(moved)
