"""The random batches of `MiniBatchKMeans.fit`, and scikit-learn's rules for when they stop."""

from math import inf

import numpy as np

from kmeans_fast._base.types import Random
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import Rows
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._sources.sampling import draw_from_totals
from kmeans_fast._streams.stream import RECENCY, Stream
from kmeans_fast.sklearn._tolerance import squared_moves

STEP_RATIO = RECENCY + 1  # A stream's steps are this many times as long as scikit-learn's.


class Sampler:
    """It draws rows in proportion to their weights, with replacement. A draw has no weights."""

    def __init__(self, source: ArraySource, random: Random) -> None:
        self.rows, self.random = source.whole, random
        weights = source.metric.effective_weights(self.rows)
        self.totals = None if weights is None else weights.cumsum()
        self.total_weight = source.n if self.totals is None else float(self.totals[-1])

    def draw(self, count: int) -> Rows:
        rows, uniforms = self.rows, self.random.random(count)
        if self.totals is None:
            numbers = (uniforms * rows.n).astype(np.intp)
        else:
            numbers = draw_from_totals(self.totals, uniforms)
        return make_rows(rows.select(numbers), None, rows.resources)


def take_steps(
    stream: Stream,
    sampler: Sampler,
    size: int,
    max_steps: int,
    min_shift: float,
    max_no_improvement: int | None,
    verbose: int,
) -> tuple[int, float]:
    """Learn from batches of `size` rows until a rule says to stop.

    `min_shift` is the tolerance for the centers' summed squared moves, or 0 for none. Return the
    number of steps, and the smoothed cost of a row.
    """
    n = sampler.rows.n
    smoothing = min(1, 2 * size / (n + 1))
    step, smoothed, least, stalled, cause = 0, inf, inf, 0, None
    stream.is_sample = True
    while step < max_steps and not cause:
        step, before = step + 1, stream.centers
        cost = stream.learn(sampler.draw(size)) / size
        if verbose:
            print(f"Minibatch step {step}/{max_steps}: mean batch inertia: {cost}")
        # The first batch measures only the start, so the rules and the average leave it out.
        smoothed = cost if step <= 2 else smoothed + smoothing * (cost - smoothed)
        if step == 1:
            continue
        least, stalled = (smoothed, 0) if smoothed < least else (least, stalled + 1)
        if min_shift and squared_moves(stream.metric, before, stream.centers) <= min_shift:
            cause = "small centers change"
        elif max_no_improvement is not None and stalled >= max_no_improvement:
            cause = "lack of improvement in inertia"
    if verbose and cause:
        print(f"Converged ({cause}) at step {step}/{max_steps}")
    stream.is_sample = False
    # The drawn rows had no weights, but the batches of a later `partial_fit` will.
    stream.rescale(sampler.total_weight / n)
    return step, smoothed
