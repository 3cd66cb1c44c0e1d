"""An order of the centers in which each of Yinyang's groups is a run of centers that lie close."""

import numpy as np

from kmeans_fast._base.types import Centers, Indices, Labels

GOLDEN_RATIO = 1.618034  # The fractions of its multiples are spread evenly.


def order_in_groups(points: Centers, group_size: int) -> Labels:
    """Return a permutation of the points, in which each run of `group_size` is one group."""
    order = neighbors_together(points, np.arange(len(points)), group_size)
    return scrambled(order, group_size).astype(np.int32)


def neighbors_together(points: Centers, order: Indices, group_size: int) -> Indices:
    """Reorder the points so that each run of `group_size` lies close together.

    They are halved again and again, each time by a few steps of 2-means.
    """
    if len(order) <= group_size:
        return order
    members, cut = points[order], -(-len(order) // (2 * group_size)) * group_size
    members -= members.mean(axis=0)
    axis = members[np.abs(members).sum(axis=1).argmax()]
    for _ in range(3):
        ranks = np.einsum("ij,j->i", members, axis / (np.abs(axis).max() or 1)).argsort()
        axis = members[ranks[cut:]].sum(axis=0)
    halves = np.split(order[ranks], [cut])
    return np.concatenate([neighbors_together(points, half, group_size) for half in halves])


def scrambled(order: Indices, group_size: int) -> Indices:
    """Return the same groups in a scattered order, with the short one last.

    In the order of space, a row would meet ever closer groups, and have to recheck each.
    """
    whole = len(order) // group_size
    groups, rest = order[: whole * group_size], order[whole * group_size :]
    places = np.argsort(np.arange(whole) * GOLDEN_RATIO % 1)
    return np.append(groups.reshape(whole, group_size)[places], rest)
