"""The global optimum for one column.

Clusters are runs of the sorted values, and the least cost is convex in their number. So there is
a penalty for each run at which the cheapest cutting has k of them, and finding it takes memory
that does not depend on k (Aggarwal, Schieber and Tokuyama's method for k-link paths).
"""

from math import frexp, inf
from typing import NamedTuple

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._clock import Clock
from kmeans_fast._input import center_type
from kmeans_fast._line import Line
from kmeans_fast._types import Centers, Floats, Indices, frozen

TOP_EXPONENT = 480  # values scaled to this leave the most room for squares, large and small
SKETCH_RUNS = 64  # for each cluster: more cost time, and fewer miss the penalty more often


class Cutting(NamedTuple):
    cuts: Indices
    cost: float
    penalty: float  # at which it is the cheapest

    @property
    def n_runs(self) -> int:
        return len(self.cuts) - 1


def optimal_centers(block: Block, k: int, clock: Clock) -> Centers:
    """In rising order. Should time run out, they are the best that the search can offer."""
    values, weights = distinct_values(block)
    if len(values) <= k:
        means = values[np.minimum(np.arange(k), len(values) - 1)]
    else:
        exponent = TOP_EXPONENT - frexp(max(-values[0], values[-1]))[1]
        values = np.ldexp(values, exponent, out=values)
        line = Line(values, weights)
        cuts = search(line, k, guess_penalty(line, values, k, clock), clock).cuts
        means = np.ldexp(line.summarise(cuts)[0], -exponent)
    return frozen(means.astype(center_type(block.data.dtype))[:, None])


def distinct_values(block: Block) -> tuple[Floats, Floats]:
    """Those that pull, in rising order, and their weights."""
    column, pull = block.dense()[:, 0].astype(np.float64), block.pull
    column += 0.0  # which of 0.0 and -0.0 a sort puts first depends on the processor
    if pull is None:
        values, counts = np.unique(column, return_counts=True)
        return values, counts.astype(np.float64)
    pulling = pull > 0
    values, places = np.unique(column[pulling], return_inverse=True)
    weights = np.ldexp(pull[pulling], -frexp(pull.max())[1])
    return values, np.asarray(np.bincount(places, weights), np.float64)


def guess_penalty(line: Line, values: Floats, k: int, clock: Clock) -> float:
    """From a sketch of the values if they are many, which mostly leaves one pass over them all."""
    stride = line.n // (SKETCH_RUNS * k)
    if stride < 8:
        return 2 * line.whole_cost() / k**3  # right for evenly spread values
    gaps = np.diff(values)
    wide = np.flatnonzero(gaps > np.partition(gaps, -SKETCH_RUNS * k)[-SKETCH_RUNS * k]) + 1
    cuts = np.union1d(np.append(wide, line.n), np.arange(0, line.n, stride))
    means, weights = line.summarise(cuts)
    sketch = Line(means, weights)
    return search(sketch, k, guess_penalty(sketch, means, k, clock), clock).penalty


def search(line: Line, k: int, penalty: float, clock: Clock) -> Cutting:
    """Close in on k runs from both sides, starting at this penalty."""
    few = Cutting(np.array([0, line.n]), line.whole_cost(), inf)
    if k == 1:
        return few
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
