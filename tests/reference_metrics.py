"""The other metrics' costs and centers, in plain Python, for `reference.lloyd`."""

from fractions import Fraction
from math import sqrt

from reference import mean, squared_distance


def manhattan(a, b):
    """The canonical one, in the lanes of the squared distance."""
    lanes = [0.0] * 8
    for j, (x, y) in enumerate(zip(a, b, strict=True)):
        lanes[j % 8] += abs(x - y)
    for half in (4, 2, 1):
        lanes = [lanes[i] + lanes[i + half] for i in range(half)]
    return lanes[0]


def median(rows, weights):
    """In each column, midway between the values where the weight reaches half and passes it."""
    half = sum(map(Fraction, weights)) / 2
    center = []
    for column in zip(*rows, strict=True):
        so_far, reached, passed = 0, [], []
        for value, weight in sorted(zip(column, weights, strict=True)):
            so_far += Fraction(weight)
            reached += [value] * (so_far >= half)
            passed += [value] * (so_far > half)
        center.append((reached[0] + passed[0]) / 2)
    return center


def unit(row):
    factor = 1 / sqrt(squared_distance(row, [0.0] * len(row)))
    return [x * factor for x in row]


def cosine(a, b):
    """1 - cos, as half the squared distance between the two at length one."""
    return squared_distance(unit(a), unit(b)) / 2 if any(a) else 1.0


def direction(rows, weights):
    return unit(mean([unit(row) for row in rows], weights))


def chebyshev(a, b):
    """A user's metric, which the mean does not minimise."""
    return max(abs(x - y) for x, y in zip(a, b, strict=True))


def until_cycle(states):
    """The states up to the first whose centers have been seen before."""
    for i, state in enumerate(states):
        if any(state.centers == earlier.centers for earlier in states[:i]):
            return states[: i + 1]
    return states
