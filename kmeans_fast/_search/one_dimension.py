"""The exact optimum for data with one column.

In one dimension each cluster is a run of the sorted values, so the task is to cut them into k runs.
If every run is charged a penalty, the cheapest cutting into any number of runs is quick to find.
The least cost is convex in the number of runs, so at some penalty the cheapest cutting has exactly
k. Searching for that penalty takes memory that does not depend on k. This is Aggarwal, Schieber and
Tokuyama's method for k-link paths.

Where values are many, neighbors are first merged into a sketch. Solving the sketch proves that most
values cannot lie at a cut, so the exact search can leave them merged.

Values are passed around as their weights and the gaps between neighbors.
"""

from math import frexp, inf, isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Centers, Floats, Indices, frozen
from kmeans_fast._native.segmentation import Line, summarize
from kmeans_fast._rows.base import Rows
from kmeans_fast._search.problem import Problem

TOP_EXPONENT = 480  # Values are scaled up to 2**480, so that squares have the most room.
SKETCH_RUNS_PER_CLUSTER = 64  # More take longer, and fewer predict the penalty less well.
MIN_STRIDE = 16  # A sketch that merges fewer values into each run saves no time.
ROUNDING_MARGIN = 1e-9  # This share of a cost far exceeds its error. More would only cost time.
MIN_WEIGHT = np.finfo(np.float64).tiny  # It is safe to divide by this weight.


class Cutting(NamedTuple):
    """A division of the sorted values into runs, with the penalty at which it is the cheapest.

    Run i holds the values from `cuts[i]` up to `cuts[i + 1]`. The cost includes no penalties.
    """

    cuts: Indices
    cost: float
    penalty: float

    @property
    def n_runs(self) -> int:
        return len(self.cuts) - 1


class Sketch:
    """The sorted values, with each run between two of `edges` merged into its mean.

    A run's head is the distance from its first value to its mean, and its tail is the distance from
    its mean to its last value. `between` holds the gaps from the end of one run to the start of the
    next, and `gaps` holds those from mean to mean.
    """

    def __init__(self, gaps: Floats, weights: Floats, edges: Indices) -> None:
        self.weights, self.heads, self.tails = summarize(gaps, weights, edges)
        self.between = gaps[edges[1:-1] - 1]
        self.gaps = self.tails[:-1] + self.between + self.heads[1:]

    def may_be_cut(self, known: Cutting) -> NDArray[np.bool_]:
        """Return, for each run, whether a cutting as cheap as `known` could cut inside it.

        `known` is a cutting of the runs' means. A value's cost at its nearest center, less its
        square, is concave. So moving a run's weight to its two ends, about the same mean, can only
        lower that (Edmundson and Madansky's bound), while the squares gain weight * head * tail
        over those of the mean. That gives a lower bound on the cost of any cutting through the run.
        """
        lengths, ends = self.heads + self.tails, np.stack([self.tails, self.heads])
        shares = np.divide(ends, lengths, out=np.full_like(ends, 0.5), where=lengths > 0)
        weights = (shares * self.weights).T.ravel().clip(MIN_WEIGHT)
        gaps = np.stack([lengths, np.append(self.between, 0)], axis=1).ravel()[:-1]
        before = Line(gaps, weights).prefix_costs(known.penalty)
        after = Line(gaps[::-1].copy(), weights[::-1].copy()).prefix_costs(known.penalty)[::-1]
        gained = (self.weights * self.heads * self.tails).sum()
        cost = Line(self.gaps, self.weights).cost(known.cuts)
        bound = cost + known.penalty * known.n_runs + gained
        return np.asarray((before + after)[1::2] <= bound * (1 + ROUNDING_MARGIN))


def optimal_centers(problem: Problem) -> Centers:
    """Return the optimal centers in rising order, or the best at hand if time runs out.

    If there are fewer than k distinct values, the largest one is repeated.
    """
    rows, k, clock = problem.rows, problem.k, problem.clock
    values, weights = distinct_values(rows)
    if len(values) <= k:
        means = values[np.minimum(np.arange(k), len(values) - 1)]
    else:
        exponent = TOP_EXPONENT - frexp(max(-values[0], values[-1]))[1]
        values = np.ldexp(values, exponent, out=values)
        gaps = np.diff(values)
        cuts = solve(gaps, weights, k, clock).cuts if k > 1 else np.array([0, len(values)])
        _, heads, tails = summarize(gaps, weights, cuts)
        means = np.where(heads < tails, values[cuts[:-1]] + heads, values[cuts[1:] - 1] - tails)
        means = np.ldexp(means, -exponent)
    return frozen(means.astype(problem.dtype)[:, None])


def distinct_values(rows: Rows) -> tuple[Floats, Floats]:
    """Return the distinct values that have weight, in rising order, and their total weights."""
    column, row_weights = rows.dense()[:, 0].astype(np.float64), rows.significant_weights
    column += 0.0  # This turns -0.0 into 0.0, since processors sort the two differently.
    if row_weights is None:
        values, counts = np.unique(column, return_counts=True)
        return values, counts.astype(np.float64)
    has_weight = row_weights > 0
    values, places = np.unique(column[has_weight], return_inverse=True)
    weights = np.ldexp(row_weights[has_weight], -frexp(row_weights.max())[1])
    return values, np.asarray(np.bincount(places, weights), np.float64)


def solve(gaps: Floats, weights: Floats, k: int, clock: Clock) -> Cutting:
    """Return the cheapest cutting into k runs, by way of a sketch if the values are many.

    The sketch has edges at the widest gaps and at a regular stride. It is solved first. Its runs
    that may hold a cut are then opened up into single values for the exact search.
    """
    n = len(weights)
    # The stride balances some 4 * n / stride steps against k * k * stride / 2 values left in doubt.
    stride = min(max(3 * isqrt(n) // k, MIN_STRIDE), n // (SKETCH_RUNS_PER_CLUSTER * k))
    if stride < MIN_STRIDE:
        line = Line(gaps, weights)
        guess = 2 * line.cost(np.array([0, n])) / k**3  # This suits evenly spaced values.
        return search_penalty(line, k, guess, clock)
    is_edge = np.ones(n + 1, bool)
    n_runs = SKETCH_RUNS_PER_CLUSTER * k
    is_edge[1:-1] = gaps > np.partition(gaps, -n_runs)[-n_runs]
    is_edge[::stride] = True
    edges = np.flatnonzero(is_edge)
    sketch = Sketch(gaps, weights, edges)
    rough = solve(sketch.gaps, sketch.weights, k, clock)
    if clock.expired:
        return rough._replace(cuts=edges[rough.cuts])
    is_edge[:-1] |= sketch.may_be_cut(rough).repeat(np.diff(edges))
    edges = np.flatnonzero(is_edge)
    sketch = Sketch(gaps, weights, edges)
    found = search_penalty(Line(sketch.gaps, sketch.weights), k, rough.penalty, clock)
    return found._replace(cuts=edges[found.cuts])


def search_penalty(line: Line, k: int, penalty: float, clock: Clock) -> Cutting:
    """Return the cheapest cutting into k runs, starting from a guess at its penalty.

    `few` and `many` are the closest cuttings so far with too few and too many runs. When a guess
    brings nothing new, the next penalty is the one at which those two tie. That either finds a
    cutting between them, or proves that they can be spliced.
    """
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
        # The cost falls roughly as 1 / k**2, so the right penalty falls as 1 / k**3.
        ratio = found.n_runs / k
        penalty = penalty * ratio * ratio * ratio if is_new else tie


def splice(few: Indices, many: Indices, k: int) -> Indices:
    """Return the cuts of k runs, made from the start of `many` and the end of `few`.

    The changeover is where a run of `many` lies within a run of `few`. So if both cuttings are the
    cheapest at one penalty, then so is the result.
    """
    extra = k + 1 - len(few)
    place = int((many[extra + 1 : k + 1] <= few[1:]).argmax())
    return np.concatenate([many[: place + extra + 1], few[place + 1 :]])
