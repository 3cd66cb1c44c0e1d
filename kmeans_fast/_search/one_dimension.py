"""The global optimum for one column.

Clusters are runs of the sorted values, and the least cost is convex in their number. So there is
a penalty for each run at which the cheapest cutting has k of them, and finding it takes memory
that does not depend on k (Aggarwal, Schieber and Tokuyama's method for k-link paths).

Many values are first merged into a sketch, which proves that most of them cannot lie at a cut.
"""

from math import frexp, inf, isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers, Floats, Indices, frozen
from kmeans_fast._native.segmentation import Line, summarise
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem

TOP_EXPONENT = 480  # values scaled to this leave the most room for squares, large and small
SKETCH_RUNS = 64  # for each cluster: more cost time, and fewer miss the penalty more often
SHORTEST_STRIDE = 16  # values in a run of a sketch; with fewer, it saves nothing
ROUNDING = 1e-9  # of a cost, and far more than its error; more only leaves more values to search
LIGHTEST = np.finfo(np.float64).tiny  # weight that can be divided by


class Cutting(NamedTuple):
    cuts: Indices
    cost: float
    penalty: float  # at which it is the cheapest

    @property
    def n_runs(self) -> int:
        return len(self.cuts) - 1


class Sketch:
    """Values, merged into the runs between these edges."""

    def __init__(self, gaps: Floats, weights: Floats, edges: Indices) -> None:
        self.weights, self.heads, self.tails = summarise(gaps, weights, edges)
        self.between = gaps[edges[1:-1] - 1]
        self.gaps = self.tails[:-1] + self.between + self.heads[1:]  # from mean to mean

    def may_be_cut(self, known: Cutting) -> NDArray[np.bool_]:
        """The runs within which a cutting as cheap as this one of their means could have a cut.

        A value's cost at its nearest centre, less its square, is concave. So moving a run's weight
        to its two ends, about the same mean, can only lower that (Edmundson and Madansky's bound),
        while the squares gain weight * head * tail over those of the mean.
        """
        lengths, ends = self.heads + self.tails, np.stack([self.tails, self.heads])
        shares = np.divide(ends, lengths, out=np.full_like(ends, 0.5), where=lengths > 0)
        weights = (shares * self.weights).T.ravel().clip(LIGHTEST)
        gaps = np.stack([lengths, np.append(self.between, 0)], axis=1).ravel()[:-1]
        before = Line(gaps, weights).prefix_costs(known.penalty)
        after = Line(gaps[::-1].copy(), weights[::-1].copy()).prefix_costs(known.penalty)[::-1]
        gained = (self.weights * self.heads * self.tails).sum()
        cost = Line(self.gaps, self.weights).cost(known.cuts)
        bound = cost + known.penalty * known.n_runs + gained
        return np.asarray((before + after)[1::2] <= bound * (1 + ROUNDING))


def optimal_centers(problem: Problem) -> Centers:
    """In rising order. Should time run out, they are the best that the search can offer."""
    rows, k, clock = problem.source.whole, problem.k, problem.clock
    assert rows is not None
    values, weights = distinct_values(rows)
    if len(values) <= k:
        means = values[np.minimum(np.arange(k), len(values) - 1)]
    else:
        exponent = TOP_EXPONENT - frexp(max(-values[0], values[-1]))[1]
        values = np.ldexp(values, exponent, out=values)
        gaps = np.diff(values)
        cuts = solve(gaps, weights, k, clock).cuts if k > 1 else np.array([0, len(values)])
        _, heads, tails = summarise(gaps, weights, cuts)
        means = np.where(heads < tails, values[cuts[:-1]] + heads, values[cuts[1:] - 1] - tails)
        means = np.ldexp(means, -exponent)
    return frozen(means.astype(problem.dtype)[:, None])


def distinct_values(rows: Rows) -> tuple[Floats, Floats]:
    """Those that row_weights, in rising order, and their weights."""
    column, row_weights = rows.dense()[:, 0].astype(np.float64), rows.significant_weights
    column += 0.0  # which of 0.0 and -0.0 a sort puts first depends on the processor
    if row_weights is None:
        values, counts = np.unique(column, return_counts=True)
        return values, counts.astype(np.float64)
    has_weight = row_weights > 0
    values, places = np.unique(column[has_weight], return_inverse=True)
    weights = np.ldexp(row_weights[has_weight], -frexp(row_weights.max())[1])
    return values, np.asarray(np.bincount(places, weights), np.float64)


def solve(gaps: Floats, weights: Floats, k: int, clock: Clock) -> Cutting:
    n = len(weights)
    # The sketch takes some 4 n / stride steps, and leaves about k * k * stride / 2 in doubt.
    stride = min(max(3 * isqrt(n) // k, SHORTEST_STRIDE), n // (SKETCH_RUNS * k))
    if stride < SHORTEST_STRIDE:
        line = Line(gaps, weights)
        return search(
            line, k, 2 * line.cost(np.array([0, n])) / k**3, clock
        )  # right for even spacing
    is_edge = np.ones(n + 1, bool)
    is_edge[1:-1] = gaps > np.partition(gaps, -SKETCH_RUNS * k)[-SKETCH_RUNS * k]
    is_edge[::stride] = True
    edges = np.flatnonzero(is_edge)
    sketch = Sketch(gaps, weights, edges)
    rough = solve(sketch.gaps, sketch.weights, k, clock)
    if clock.expired:
        return rough._replace(cuts=edges[rough.cuts])
    is_edge[:-1] |= sketch.may_be_cut(rough).repeat(np.diff(edges))
    edges = np.flatnonzero(is_edge)
    sketch = Sketch(gaps, weights, edges)
    found = search(Line(sketch.gaps, sketch.weights), k, rough.penalty, clock)
    return found._replace(cuts=edges[found.cuts])


def search(line: Line, k: int, penalty: float, clock: Clock) -> Cutting:
    """Close in on k runs from both sides, starting at this penalty."""
    whole = np.array([0, line.n])
    few = Cutting(whole, line.cost(whole), inf)
    many = Cutting(np.arange(line.n + 1), 0.0, 0.0)
    while True:
        tie = (few.cost - many.cost) / (many.n_runs - few.n_runs)
        if not many.penalty < penalty < few.penalty:
            penalty = tie
        found = Cutting(*line.cut(penalty), penalty)
        if found.n_runs == k:
            return found
        is_new = few.n_runs < found.n_runs < many.n_runs
        if is_new:
            few, many = (found, many) if found.n_runs < k else (few, found)
        if clock.tick("solving") or (penalty == tie and not is_new):
            return found._replace(cuts=splice(few.cuts, many.cuts, k))
        # Cost falls about as 1 / k**2. Where that misleads, the tie is sure to settle something.
        ratio = found.n_runs / k
        penalty = penalty * ratio * ratio * ratio if is_new else tie


def splice(few: Indices, many: Indices, k: int) -> Indices:
    """k runs: the start of `many`, then the end of `few`. If both are cheapest at one penalty, so
    is this, as it changes over where a run of the one lies within a run of the other."""
    extra = k + 1 - len(few)
    place = int((many[extra + 1 : k + 1] <= few[1:]).argmax())
    return np.concatenate([many[: place + extra + 1], few[place + 1 :]])
