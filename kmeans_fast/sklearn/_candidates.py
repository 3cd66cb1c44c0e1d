"""Candidates: small clusters of the rows that no centre of a stream serves well."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Random, frozen
from kmeans_fast._rows.base import Block, Setting, draw_rows
from kmeans_fast._search.starts import usual_trials
from kmeans_fast.sklearn._ward import absorbed

SLOTS = 12  # Candidates kept between batches. A new cluster often starts as three or four.
MAX_NEW = 512  # Candidates that one batch may found. Ward's table grows as the square of this.


class Candidates(NamedTuple):
    means: Centers
    weights: Floats  # An empty slot has weight 0.
    last_fed: Floats  # The stream's count of rows when each last gained one.

    @staticmethod
    def none(centers: Centers) -> Candidates:
        means = np.zeros((SLOTS, centers.shape[1]), centers.dtype)
        return Candidates(means, np.zeros(SLOTS), np.zeros(SLOTS))

    def take(self, some: Array) -> Candidates:
        return Candidates(frozen(self.means[some]), self.weights[some], self.last_fed[some])

    def in_use(self) -> Candidates:
        return self.take(self.weights > 0)

    def in_slots(self) -> Candidates:
        """Return them padded with empty slots, so that a stream's size never changes."""
        slots = Candidates.none(self.means)
        for padded, values in zip(slots, self, strict=True):
            padded[: len(values)] = values
        return slots

    def hosts(self, centers: Centers, setting: Setting) -> tuple[Indices, Floats]:
        """Return each one's closest centre, and its cost there."""
        block = setting.space.block(self.means, None, setting)
        hosts = block.labelled(centers)
        return hosts.astype(np.intp), block.own_costs(centers, hosts)

    def gather(
        self, batch: Block, costs: Floats, limit: float, k: int, now: float, random: Random
    ) -> tuple[Candidates, Array, Floats]:
        """Give them the rows that are closer to them than to a centre, where they cost `costs`.

        Rows that still cost over `limit` found new candidates. Returns the candidates, a mask of
        the rows that they took, and each row's cost at its centre or candidate.
        """
        pull = np.ones(batch.n) if batch.pull is None else batch.pull
        means, least, labels = self.means, costs, np.zeros(batch.n, np.int32)
        if len(means):
            labels = batch.take(slice(None)).labelled(means)
            least = np.minimum(costs, batch.own_costs(means, labels))
        seeds = draw_seeds(batch, least, limit, min(k + SLOTS, MAX_NEW), means, random)
        if len(seeds):
            means = frozen(np.vstack([means, batch.take(seeds).as_centers(means.dtype)]))
            labels = batch.take(slice(None)).labelled(means)
            least = np.minimum(costs, batch.own_costs(means, labels))
        held = (least < costs) & (pull > 0)
        if not held.any():
            return self, held, costs
        news = batch.take(rows := np.flatnonzero(held)).tally(means, None, labels[rows], True)
        weights, last_fed = (np.append(old, np.zeros(len(seeds))) for old in self[1:])
        gained, space = news.weights, batch.setting.space
        if len(fed := np.flatnonzero(gained > 0)):
            means = absorbed(means, weights, news.update(means)[fed], gained[fed], fed, space)
        last_fed[fed] = now
        least[seeds] = limit  # A row on its own candidate says nothing of what rows usually cost.
        return Candidates(means, weights + gained, last_fed).in_use(), held, least

    def surplus(self, gaps: Floats) -> Array:
        """Return a mask of those that get no slot; `gaps` are their costs at the closest centre.

        Half of the slots go to those that would save most. The rest go to those fed last, so
        that old strays cannot keep a new cluster out.
        """
        best = (-self.weights / self.weights.sum() * gaps).argsort(kind="stable")
        others = best[SLOTS // 2 :]
        latest = others[(-self.last_fed[others]).argsort(kind="stable")]
        surplus = np.zeros(len(gaps), bool)
        surplus[latest[SLOTS - SLOTS // 2 :]] = True
        return surplus


def draw_seeds(
    batch: Block, costs: Floats, limit: float, count: int, like: Centers, random: Random
) -> Indices:
    """Return up to `count` rows, by greedy k-means++ among those that cost over `limit`."""
    pull = np.ones(batch.n) if batch.pull is None else batch.pull
    rows = np.flatnonzero((costs > limit) & (pull > 0))
    if len(rows) < 2:
        return rows
    far, costs, pull = batch.take(rows), costs[rows], pull[rows] / pull[rows].sum()
    seeds: list[int] = []
    while len(seeds) < count and (shares := np.where(costs > limit, costs * pull, 0)).any():
        trials = draw_rows(shares, random.random(usual_trials(count)))
        outcomes = far.capped_costs(far.take(trials).as_centers(like.dtype), costs)
        best = int((outcomes * pull).sum(axis=1).argmin())
        seeds.append(int(trials[best]))
        costs = outcomes[best].copy()
        costs[trials[best]] = 0  # Rounding may leave a row a small cost at its own seed.
    return rows[seeds]
