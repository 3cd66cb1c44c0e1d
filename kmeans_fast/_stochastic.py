"""Stochastic steps: each centre is a fading average of the batches' rows (Sculley, 2010)."""

from typing import cast

import numpy as np

from kmeans_fast._block import Block, Tally
from kmeans_fast._clock import Clock
from kmeans_fast._dense import DenseBlock
from kmeans_fast._native.accumulator import DenseAccumulator
from kmeans_fast._revival import Revival
from kmeans_fast._types import Centers, Random

# A batch is every so-manieth row, which copies nothing and suits sorted rows. Being prime, the
# stride seldom falls in step with a pattern in their order.
STRIDES = (7, 11, 13, 17, 23, 29, 37, 47, 59, 79, 101, 127)
# Rows; fewer would be mostly overhead. It is doubled for reviving, where there are steps to spare.
SMALLEST_BATCH = 2048
REVIVING = 0.75  # the share of the steps, from the first, in which idle centres are moved
STEPS_A_REVIVAL = 3  # at most; in them the axes turn, and the halves of a split part
# Rows over their effective number. Above it, two more passes check what the steps gained.
LOPSIDED = 2


class RunningMeans:
    """For the metrics whose centres are means. It pickles, and holds no rows."""

    def __init__(self, centers: Centers) -> None:
        self.centers = centers
        self.tally: Tally | None = None

    def learn(self, batch: Block, memory: float) -> float:
        """Move towards a batch, where the past keeps the share `memory` of its weight.

        Returns the batch's inertia before the move, and leaves the batch labelled.
        """
        news = batch.tally(self.centers, None, batch.labelled(self.centers), True)
        inertia = news.inertia
        self.add(news, memory)
        return inertia

    def add(self, news: Tally, memory: float) -> None:
        """Move towards the rows of a tally that was taken about the present centres."""
        if self.tally is not None:
            self.tally.decay(memory)
            news = self.tally.merge(news)
        self.tally = news
        if news.inertia:  # Else every row is on its centre, and fading would only add rounding.
            self.centers = news.update(self.centers)


def take_passes(
    block: Block, centers: Centers, passes: int, reviving: bool, random: Random, clock: Clock
) -> Centers:
    """Long steps shake the centres out of poor places, and the last pass averages the noise away.

    The sizes of batches and steps follow e-means (arXiv 2611.09501).
    """
    n, k = block.n, len(centers)
    batch = 0.035 * k**0.135 * n**0.876 * passes**0.813 / (2 if block.d <= 16 else 1)
    batch = max(round(batch), 2 * k, SMALLEST_BATCH * (2 if reviving and passes > 2 else 1))
    stride = next((stride for stride in STRIDES if stride * batch >= n), STRIDES[-1])
    # Rounded, since a power may differ in its last bit from one machine to another.
    rate = min(0.9, round(k**-0.46 * (n / stride) ** 0.9 * n**-0.45 * passes**-0.11, 2))
    offsets = np.argsort(random.random((passes, stride)), kind="stable").ravel().tolist()
    means = RunningMeans(centers)
    revival = Revival(centers, block.setting) if reviving else None
    for step, offset in enumerate(offsets):
        rows, done = block.take(slice(offset, None, stride)), step / len(offsets)
        fall = done * done * (3 - 2 * done)  # Nearly a cosine, with the same bits everywhere.
        memory = 1 - rate * (1 - 0.9 * fall) if step <= len(offsets) - stride else 1
        if revival and done < REVIVING:
            revival.watch(cast(DenseBlock, rows), means.centers, memory)
        means.learn(rows, memory)
        if clock.tick("stochastic passes"):
            break  # Not after a revival, which leaves its centres off length one for cosine.
        if revival and done < REVIVING and (step + 1) % min(passes, STEPS_A_REVIVAL) == 0:
            means.centers = revival.revive(means.centers, cast(DenseAccumulator, means.tally))
    if is_lopsided(block) and inertia_of(block, centers) < inertia_of(block, means.centers):
        return centers
    return means.centers


def is_lopsided(block: Block) -> bool:
    """Whether a few rows hold most weight. Batches that lack those lead their centres astray."""
    return block.n > LOPSIDED * effective_rows(block)


def effective_rows(block: Block) -> float:
    """How many rows of equal weight would tell as much (Kish)."""
    if block.pull is None:
        return block.n
    shares = block.pull / block.pull.sum()
    return 1 / float(np.square(shares, out=shares).sum())


def inertia_of(block: Block, centers: Centers) -> float:
    rows = block.take(slice(None))  # The block keeps its own labels.
    return rows.measure(centers, rows.labelled(centers))[1]
