"""A start for rows that are all nearly as far from each other, as documents are.

Any other row is closer to a mean of many than to a seed on such a row, so most seeds would keep
one row for ever. Here the rows are dealt out at random instead. Lloyd iterations would then stall,
since a row's rare words hold it to the mean that it is part of; so each batch is labelled by the
means of another.
"""

from functools import lru_cache

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._starts import Problem
from kmeans_fast._types import Centers, Labels, Random

DIFFUSE = 0.75  # seeds that leave this share of the inertia about one mean have found little
ROWS_A_CLUSTER = 16  # in a batch; with fewer, their means are mostly noise
WIDEST_STRIDE = 4  # a batch is every so-manieth row. Small ones shake, and large ones settle.
STEPS_A_PASS = 4
SMALL_POOL = 1 << 20  # values; its batches are kept, since SciPy is slow to cut them
STARVING = 0.25  # of the mean size; the noise in a smaller cluster's mean drives its rows away


def is_diffuse(sample: Block, seeds: Centers) -> bool:
    if not 1 < len(seeds) <= sample.n // ROWS_A_CLUSTER:
        return False
    rows, one = sample.take(slice(None)), seeds[:1]  # The sample keeps its own labels.
    together = rows.tally(one, None, np.zeros(rows.n, np.int32), True)
    together.update(one)
    return rows.tally(seeds, None, rows.labelled(seeds), True).inertia > DIFFUSE * together.inertia


def deal(problem: Problem, pool: Block, passes: int, random: Random) -> Centers:
    k = problem.k
    stride = min(max(pool.n // (2 * ROWS_A_CLUSTER * k), 2), WIDEST_STRIDE)
    strides = [stride] * (STEPS_A_PASS * passes) + [2] * passes
    # This stands in for any centre that is dealt no weight.
    anchor = 0 if pool.pull is None else int(pool.pull.argmax())
    centers = pool.take(np.full(k, anchor)).as_centers(problem.dtype)

    @lru_cache(WIDEST_STRIDE if pool.n * pool.row_size < SMALL_POOL else 0)
    def batch_of(offset: int, stride: int) -> Block:
        return pool.take(slice(offset, None, stride))

    for step, stride in enumerate(strides):
        batch = batch_of(step % stride, stride)
        batch.forget()
        if step == 0:
            labels = (random.random(batch.n).argsort(kind="stable") % k).astype(np.int32)
        else:
            labels = batch.labelled(centers)
        labels = feed_starving(labels, k, random)
        centers = batch.tally(centers, None, labels, True).update(centers)
        if problem.clock.tick("stochastic passes"):
            break
    return centers


def feed_starving(labels: Labels, k: int, random: Random) -> Labels:
    """Each gets a random half of one of the largest clusters."""
    sizes = np.bincount(labels, minlength=k)
    order = sizes.argsort(kind="stable")
    starving = order[sizes[order] * k < STARVING * len(labels)][: k // 2]
    heirs = np.arange(k, dtype=np.int32)
    heirs[order[::-1][: len(starving)]] = starving
    return np.where(random.random(len(labels)) < 0.5, heirs[labels], labels)
