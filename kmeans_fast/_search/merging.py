"""Which clusters are cheapest to merge, and the centers that merging them leaves.

Merging two clusters adds the cost between their means, times a b / (a + b) for their weights a and
b (Ward, 1963). That is what it costs to free a center.
"""

from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import PIECE_ELEMENTS, Resources, Rows
from kmeans_fast._rows.dense import DenseRows

TEMPORARY_COPIES = 4  # Work on some centers takes about this many times their memory.


class Merges(NamedTuple):
    """Each cluster in `freed` would join its partner, at some loss. The least loss comes first."""

    freed: Indices
    partners: Indices
    losses: Floats

    def take(self, some: slice | Array) -> Merges:
        return Merges(self.freed[some], self.partners[some], self.losses[some])

    def apply(self, centers: Centers, weights: Floats, metric: BaseMetric) -> Centers:
        """Return a writable copy of the centers, in which each partner serves both clusters."""
        merged, gone = centers.copy(), weights[self.freed]
        shares = np.divide(gone, gone + weights[self.partners], out=0 * gone, where=gone > 0)
        for part in in_pieces(np.arange(len(gone)), centers):
            kept, freed = centers[self.partners[part]], centers[self.freed[part]]
            middles = metric.merged_centers(kept, freed, shares[part, None])
            merged[self.partners[part]] = metric.centers_at(middles, centers.dtype)
        return merged


def in_pieces(clusters: Indices, centers: Centers) -> list[Indices]:
    """Cut a list of clusters so that copies of their centers stay small, however wide those are."""
    length = max(1, PIECE_ELEMENTS // (TEMPORARY_COPIES * centers.shape[1]))
    return [clusters[first : first + length] for first in range(0, len(clusters), length)]


def cheapest_merges(
    centers: Centers, weights: Floats, some: Indices, metric: BaseMetric, like: Rows
) -> Merges:
    """Return merges of `some` clusters into their closest neighbors, which can all be made at once.

    No cluster both leaves and receives. One may receive several, as a large one among strays does.
    """
    partners, gaps = nearest_others(centers, some, metric, like)
    merges = Merges(some, partners, merge_costs(weights[some], weights[partners], gaps))
    # Of two that are each other's neighbors, the lighter goes.
    merges = merges.take(np.lexsort((weights[some], merges.losses)))
    is_possible = np.zeros(len(some), bool)
    freed: set[int] = set()
    receivers: set[int] = set()
    for place, (cluster, partner) in enumerate(np.stack(merges[:2], axis=1).tolist()):
        if cluster not in receivers and partner not in freed:
            is_possible[place] = True
            freed.add(cluster)
            receivers.add(partner)
    return merges.take(is_possible)


def nearest_others(
    centers: Centers, some: Indices, metric: BaseMetric, like: Rows
) -> tuple[Indices, Floats]:
    """Return the closest other center to each of `centers[some]`, and the cost between the two.

    They are measured as if stored `like` some rows, since the dense kernels would copy them all.
    """
    parts = in_pieces(some, centers)
    found = [metric.nearest(like.stored_alike(centers[part], None), centers, 2) for part in parts]
    closest, distances = map(np.concatenate, zip(*found, strict=True))
    others = np.where(closest[:, 0] == some, closest[:, 1], closest[:, 0]).astype(np.intp)
    return others, metric.as_costs(distances[:, 1])


def merge_costs(weights: Floats, partners_weights: Floats, gaps: Floats) -> Floats:
    """Return what merging each pair of clusters adds to the inertia.

    `gaps` holds the cost between the two centers of each pair.
    """
    together = weights + partners_weights
    with np.errstate(over="ignore"):  # An infinite cost sorts last.
        heavier = np.maximum(weights, partners_weights) / np.where(together > 0, together, 1)
        return np.minimum(weights, partners_weights) * heavier * gaps


def ward_merge(
    centers: Centers, weights: Floats, count: int, metric: BaseMetric, resources: Resources
) -> tuple[Centers, Indices]:
    """Merge the cheapest pair until `count` clusters are left. The weights must be positive.

    Return their centers, and for each old cluster the number of the old one that now holds it. Each
    cluster remembers its cheapest partner. After a merge, only the merged cluster and those whose
    partner took part need to look for a new one.
    """
    centers, weights, groups = centers.copy(), weights.copy(), np.arange(len(centers))
    alive = np.ones(len(centers), bool)
    partners, losses = np.empty(len(centers), np.intp), np.empty(len(centers))

    def find_partners(these: Indices) -> None:
        now = centers.copy()  # The kernels assume that an array of centers never changes.
        for place, piece in DenseRows(now[these], None, resources).pieces(len(now)):
            some = these[place]
            costs = merge_costs(weights[some, None], weights, metric.all_costs(piece, now))
            costs[:, ~alive] = costs[np.arange(piece.n), some] = np.inf
            partners[some], losses[some] = costs.argmin(axis=1), costs.min(axis=1)

    find_partners(np.arange(len(centers)))
    for _ in range(len(centers) - count):
        cheapest = int(losses.argmin())
        gone, kept = sorted((cheapest, int(partners[cheapest])), key=weights.__getitem__)
        weights[kept] += weights[gone]
        share = weights[gone] / weights[kept]
        centers[kept] = metric.merged_centers(centers[kept], centers[gone], share)
        alive[gone], losses[gone], groups[groups == gone] = False, np.inf, kept
        changed = (partners == gone) | (partners == kept)
        changed[kept] = True
        find_partners(np.flatnonzero(alive & changed))
    return metric.centers_at(centers[alive], centers.dtype), groups
