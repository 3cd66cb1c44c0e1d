"""The canonical distance of a sparse row in plain Python. `reference.lloyd` takes it as its cost.

Rows are lists, as there; only their values that are not zero count as stored.
"""

import reference


def squared_distance(row, center):
    """The center's squared length, corrected at the stored columns."""
    values = [c for c in center if c]
    stored, met = [x for x in row if x], [c for x, c in zip(row, center, strict=True) if x]
    grid = 2 * in_lanes([c * c for c in values])

    def split_squares(values):
        """Their high parts, whose sum is exact, and their low parts."""
        highs = [(c * c + grid) - grid for c in values]
        return highs, [c * c - high for c, high in zip(values, highs, strict=True)]

    (highs, lows), (highs_met, lows_met) = split_squares(values), split_squares(met)
    here = reference.squared_distance(stored, met)
    total = here + ((sum(highs) - sum(highs_met)) + (in_lanes(lows) - in_lanes(lows_met)))
    if total >= in_lanes(map(abs, lows)) / 16:
        return total
    return here + in_order(c * c for x, c in zip(row, center, strict=True) if not x)


def in_lanes(terms):
    """Term j goes to lane j % 8, and the lanes are folded in half."""
    terms = list(terms)
    a, b, c, d, e, f, g, h = (in_order(terms[lane::8]) for lane in range(8))
    return ((a + e) + (c + g)) + ((b + f) + (d + h))


def in_order(terms):
    """The built-in sum compensates on some versions of Python."""
    total = 0.0
    for term in terms:
        total += term
    return total
