"""Lloyd's algorithm in plain Python, short enough to check by eye. The package is held to it.

Rows and centers are lists of floats. `cost(row, center)` is what a row adds to the inertia at
weight 1, and `center_of(rows, weights)` is the center of a cluster; another metric passes its own.
"""

from fractions import Fraction
from math import fsum
from typing import NamedTuple


def squared_distance(a, b):
    """The canonical one: column j goes to lane j % 8, and the lanes are folded in half."""
    lanes = [0.0] * 8
    for j, (x, y) in enumerate(zip(a, b, strict=True)):
        lanes[j % 8] += (x - y) * (x - y)
    for half in (4, 2, 1):
        lanes = [lanes[i] + lanes[i + half] for i in range(half)]
    return lanes[0]


def mean(rows, weights):
    """Exact, and then rounded once."""
    weights = [Fraction(weight) for weight in weights]
    total = sum(weights)
    return [
        float(sum(Fraction(x) * weight for x, weight in zip(column, weights, strict=True)) / total)
        for column in zip(*rows, strict=True)
    ]


def nearest(row, centers, cost=squared_distance):
    """Ties go to the lowest index."""
    costs = [cost(row, center) for center in centers]
    return costs.index(min(costs))


def label(rows, centers, cost=squared_distance):
    return [nearest(row, centers, cost) for row in rows]


class State(NamedTuple):
    centers: list
    labels: list
    inertia: float


def assign(rows, centers, weights=None, cost=squared_distance):
    """Label the rows, and leave no cluster without weight.

    Each empty cluster in turn takes the row of positive weight that is farthest from every
    center so far, the first among equals. If there is none, the used centers are repeated.
    """
    weights = weights or [1] * len(rows)
    centers = list(centers)
    while True:
        labels = label(rows, centers, cost)
        costs = [cost(row, centers[j]) for row, j in zip(rows, labels, strict=True)]
        used = {j for j, weight in zip(labels, weights, strict=True) if weight > 0}
        empty = [j for j in range(len(centers)) if j not in used]
        gaps = [gap if weight > 0 else 0 for gap, weight in zip(costs, weights, strict=True)]
        if not empty:
            break
        if max(gaps) == 0:
            real = [centers[j] for j in sorted(used)]
            centers = [real[j % len(real)] for j in range(len(centers))]
            labels = label(rows, centers, cost)
            costs = [cost(row, centers[j]) for row, j in zip(rows, labels, strict=True)]
            break
        for j in empty:
            if max(gaps) > 0:
                centers[j] = rows[gaps.index(max(gaps))]
                gaps = [min(gap, cost(r, centers[j])) for gap, r in zip(gaps, rows, strict=True)]
    return State(centers, labels, fsum(c * w for c, w in zip(costs, weights, strict=True)))


def update(rows, labels, centers, weights=None, center_of=mean):
    """A cluster without weight keeps its center."""
    weights = weights or [1] * len(rows)
    updated = []
    for j, center in enumerate(centers):
        members = [i for i, own in enumerate(labels) if own == j and weights[i] > 0]
        if members:
            center = center_of([rows[i] for i in members], [weights[i] for i in members])
        updated.append(center)
    return updated


def lloyd(rows, centers, weights=None, max_iter=300, cost=squared_distance, center_of=mean):
    """Every state, from the start until another update would change nothing."""
    states = [assign(rows, centers, weights, cost)]
    for _ in range(max_iter):
        before = states[-1]
        updated = update(rows, before.labels, before.centers, weights, center_of)
        states.append(assign(rows, updated, weights, cost))
        if states[-1].labels == before.labels and states[-1].centers == updated:
            break
    return states
