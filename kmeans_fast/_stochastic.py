"""Stochastic steps: each centre is a fading average of the batches' rows (Sculley, 2010)."""

import numpy as np

from kmeans_fast._block import Block, Tally
from kmeans_fast._clock import Clock
from kmeans_fast._tally import MeanTally
from kmeans_fast._twins import costliest_first, merge_costs, twins_of
from kmeans_fast._types import Centers, Labels, Random, frozen

# A batch is every so-manieth row, which copies nothing and suits sorted rows. Being prime, the
# stride seldom falls in step with a pattern in their order.
STRIDES = (7, 11, 13, 17, 23, 29, 37, 47, 59, 79, 101, 127)
SMALLEST_BATCH = 2048  # rows; fewer would be mostly overhead
REVIVING = 0.6  # the share of the steps, from the first, in which idle centres are moved
SPLIT_GAIN = 0.03  # the share of a cluster's cost that a split is taken to save
# Rows over their effective number (Kish). Above it, two more passes check what the steps gained.
LOPSIDED = 2
APART = 10  # a centre whose gap is this many times a row's mean cost is never idle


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
        if self.tally is not None:
            self.tally.fade(memory)
            news = self.tally.merge(news)
        self.tally = news
        if news.inertia:  # Else every row is on its centre, and fading would only add rounding.
            self.centers = news.update(self.centers)
        return inertia


def take_passes(
    block: Block, centers: Centers, passes: int, reviving: bool, random: Random, clock: Clock
) -> Centers:
    """Long steps shake the centres out of poor places, and the last pass averages the noise away.

    The sizes of batches and steps follow e-means (arXiv 2611.09501).
    """
    n, k = block.n, len(centers)
    batch = 0.035 * k**0.135 * n**0.876 * passes**0.813 / (2 if block.d <= 16 else 1)
    batch = max(round(batch), 2 * k, SMALLEST_BATCH)
    stride = next((stride for stride in STRIDES if stride * batch >= n), STRIDES[-1])
    # Rounded, since a power may differ in its last bit from one machine to another.
    rate = min(0.9, round(k**-0.46 * (n / stride) ** 0.9 * n**-0.45 * passes**-0.11, 2))
    offsets = np.argsort(random.random((passes, stride)), kind="stable").ravel().tolist()
    means = RunningMeans(centers)
    for step, offset in enumerate(offsets):
        rows, done = block.take(slice(offset, None, stride)), step / len(offsets)
        labels = rows.labelled(means.centers)
        means.learn(rows, 1 - rate * (1 - 0.9 * done) if step <= len(offsets) - stride else 1)
        if reviving and step and done < REVIVING:
            revive(means, rows, labels, random)
        if clock.tick("stochastic passes"):
            break
    if is_lopsided(block) and inertia_of(block, centers) < inertia_of(block, means.centers):
        return centers
    return means.centers


def is_lopsided(block: Block) -> bool:
    """Whether a few rows hold most weight. Batches that lack those lead their centres astray."""
    if block.pull is None:
        return False
    shares = block.pull / block.pull.sum()
    return bool(np.square(shares, out=shares).sum() * block.n > LOPSIDED)


def inertia_of(block: Block, centers: Centers) -> float:
    rows = block.take(slice(None))  # The block keeps its own labels.
    return rows.measure(centers, rows.labelled(centers))[1]


def revive(means: RunningMeans, batch: Block, labels: Labels, random: Random) -> None:
    """Move centres that are nearly free to lose into costly clusters.

    In many dimensions a centre easily gets stuck on a row or two. A random half of the centres
    is labelled by the other half, which is far cheaper than comparing all pairs.
    """
    tally, centers = means.tally, means.centers
    if not isinstance(tally, MeanTally) or len(centers) < 8:
        return
    weights, costs = tally.weights, tally.costs
    movable, staying = np.array_split(random.random(len(centers)).argsort(kind="stable"), 2)
    rows = batch.setting.space.block(centers[movable], None, batch.setting)
    partners = staying[rows.labelled(centers[staying])]
    gaps = rows.own_costs(centers, partners.astype(np.int32))
    losses = merge_costs(weights[movable], weights[partners], gaps)
    apart = gaps * weights[partners] > APART * costs[partners]
    losses[apart | (gaps * weights.sum() > APART * costs.sum())] = np.inf
    cheapest = losses.argsort(kind="stable")[: len(centers) // 8]
    hosts = staying[costliest_first(costs[staying])[: len(cheapest)]]
    worthwhile = losses[cheapest] < SPLIT_GAIN * costs[hosts]
    if worthwhile.any():
        hosts, twins = twins_of(batch, centers, labels, hosts[worthwhile], random)
        idle, centers = movable[cheapest[: len(hosts)]], centers.copy()
        centers[idle] = twins
        tally.share(hosts, idle)
        means.centers = frozen(centers)
