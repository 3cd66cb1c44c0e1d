"""The pool: the rows that the search works on. It is all of X, or a large sample."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Floats, Random
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.plan import MIN_THINNING, Survey, at_most, pool_size, sample_size
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources.sampling import Sample, draw_sample, new_seed
from kmeans_fast._sources.source import Source
from kmeans_fast._sources.validation import Ranges

MAX_POOL_BYTES = 192 << 20
MIN_ROWS_PER_CENTER = 8  # The pool may have this many, however wide they are.
SURVEYED_ROWS = 32  # This many show how much of a row is zero.


class Pool(NamedTuple):
    """A sample of a source. It hands out its rows dense if the survey says that suits them."""

    source: Source
    sample: Sample
    survey: Survey

    def thinned(self, size: int, random: Random) -> Pool:
        return self._replace(sample=self.sample.thinned(at_most(size, self.sample.n), random))

    def rows(self) -> Rows:
        """Return all its rows. If they have a bad value, the source says where."""
        rows = self.collect(self.sample)
        if self.source.ranges is None and not Ranges.if_usable(rows, self.source.metric):
            self.source.validate()
        return rows

    def batches(self, count: int, random: Random) -> Callable[[int], Rows]:
        """Cut the pool into `count` random batches, and return a function that fetches one.

        The batches are not validated. They are kept for later passes if `max_memory` has room.
        """
        sample, seed = self.sample._replace(costs=None), new_seed(random)
        budget = self.source.resources.max_memory
        budget = MAX_POOL_BYTES if budget is None else min(budget, MAX_POOL_BYTES)

        @lru_cache(count if sample.n * sample.rows.row_bytes <= budget else 0)
        def batch(number: int) -> Rows:
            return self.collect(sample.strata(max(1, sample.n // count), seed, number))

        return batch

    def collect(self, sample: Sample) -> Rows:
        rows = sample.collect()
        if self.survey.suits_dense_kernels and self.source.metric.dense_points(rows) is None:
            return DenseRows(rows.dense(), rows.weights, rows.resources)
        return rows


def draw_pool(problem: Problem, effort: Effort, random: Random) -> Pool:
    """Return the pool. Rows in memory are only chosen, and those of a stream are copied."""
    source, k = problem.source, problem.k
    size, room = pool_size(source.n, source.d, k, effort), partial(max_pool_rows, k=k)
    rows = source.whole or draw_sample(source, size, random, room)
    sample = Sample.of(rows, source.metric, MIN_THINNING * sample_size(k, effort), random)
    sample = sample.thinned(at_most(min(size, room(rows)), rows.n), random)
    some = sample.strata(SURVEYED_ROWS, new_seed(random)).collect()
    nonzeros = int((some.data != 0).sum()) / max(some.n, 1)
    effective = sample.n if sample.weights is None else effective_rows(sample.weights)
    return Pool(source, sample, Survey(source.n, source.d, k, sample.n, effective, nonzeros))


def max_pool_rows(rows: Rows, k: int) -> int:
    """Return how many rows like these the pool may have.

    It takes actual rows, since only those show how many values a sparse row stores.
    """
    return max(MAX_POOL_BYTES // rows.row_bytes, MIN_ROWS_PER_CENTER * k)


def effective_rows(weights: Floats) -> float:
    """Return how many rows of equal weight would give as precise a mean (Kish, 1965)."""
    shares = weights / weights.sum()
    return 1 / float(np.square(shares, out=shares).sum())
