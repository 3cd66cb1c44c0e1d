"""The two halves of moving a centre: splitting a cluster, and the price of joining two."""

import numpy as np

from kmeans_fast._block import Block, Setting
from kmeans_fast._types import Centers, Floats, Indices, Labels, Random

# A twin starts this share of the way to one of its host's rows, and so halves the cluster.
# On the row itself, in many dimensions, it would stay alone.
NUDGE = 1 / 32


def twins_of(
    block: Block, centers: Centers, labels: Labels, hosts: Indices, random: Random
) -> tuple[Indices, Centers]:
    """The hosts that can be split, and for each a second centre, towards a costly row."""
    rows = np.flatnonzero(np.isin(labels, hosts, kind="table"))
    if not len(rows):
        return rows, centers[:0]
    members, labels = block.take(rows), labels[rows]
    odds = members.own_costs(centers, labels) / (1 - random.random(len(rows)))
    odds *= 1.0 if members.pull is None else members.pull
    highest = np.zeros(len(centers))
    np.maximum.at(highest, labels, odds)
    drawn = np.flatnonzero((odds == highest[labels]) & (odds > 0))
    if not len(drawn):
        return drawn, centers[:0]
    hosts, first = np.unique(labels[drawn], return_index=True)
    towards = members.take(drawn[first]).as_centers(centers.dtype)
    return hosts, centers[hosts] * (1 - NUDGE) + towards * NUDGE


def nearest_others(centers: Centers, some: Indices, setting: Setting) -> tuple[Indices, Floats]:
    """For some of the centres, the closest other one, and the cost between the two."""
    closest, distances = setting.space.block(centers[some], None, setting).nearest(centers, 2)
    others = np.where(closest[:, 0] == some, closest[:, 1], closest[:, 0]).astype(np.intp)
    return others, distances[:, 1] ** 2 if setting.space.squared else distances[:, 1]


def merge_costs(weights: Floats, partners_weights: Floats, gaps: Floats) -> Floats:
    """What joining clusters adds to the inertia (Ward, 1963); gaps are costs between centres."""
    together = weights + partners_weights
    with np.errstate(over="ignore"):  # An infinite cost sorts last.
        return weights * (partners_weights / np.where(together > 0, together, 1)) * gaps


def costliest_first(costs: Floats) -> Indices:
    return np.argsort(-costs, kind="stable")
