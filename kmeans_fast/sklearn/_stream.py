"""Centres that follow a stream of batches, in whatever order its rows come.

Running means alone cannot follow a sorted stream: its first cluster would keep most of the
centres. So where a batch is badly served, two neighbouring clusters are merged, and the centre
that this frees goes to the batch, if it gains more there than the merge loses (Ward, 1963).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kmeans_fast._block import Block, draw_rows
from kmeans_fast._starts import usual_trials
from kmeans_fast._stochastic import RunningMeans
from kmeans_fast._types import Centers, Floats, Random, frozen

# A row counts as this power of its place in the stream, since early rows met poor centres.
# Higher forgets the start sooner, and averages fewer rows.
RECENCY = 2
SURPRISE = 4.0  # rows that cost this many times the usual are taken for a new cluster
MOST_ROUNDS = 8  # of merges for one batch; each can free up to half of the centres


class Stream:
    """It pickles, and its size does not depend on what it has seen."""

    def __init__(self, centers: Centers, random: Random, starved_share: float) -> None:
        self.means, self.random, self.starved_share = RunningMeans(centers), random, starved_share
        self.weights = np.zeros(len(centers))  # of each cluster, unfaded
        self.usual_cost = 0.0  # for each unit of weight
        self.reviewed = 0.0  # the total weight when starved centres were last looked at
        self.storage: type[Block] | None = None  # Tallies of different kinds do not merge.

    @property
    def centers(self) -> Centers:
        return self.means.centers

    def move_to(self, centers: Centers) -> None:
        """Each keeps its weight."""
        self.means, self.storage = RunningMeans(centers), None

    def rescale(self, factor: float) -> None:
        """Multiply the weight of every row so far."""
        self.weights *= factor
        self.reviewed *= factor
        self.move_to(self.centers)

    def learn(self, batch: Block) -> float:
        """Returns the batch's inertia before the step."""
        weight = batch.n if batch.pull is None else float(batch.pull.sum())
        if not weight:
            return 0.0
        seen = float(self.weights.sum())
        inertia = batch.measure(self.centers, batch.labelled(self.centers))[1]
        if inertia and self.starved_share:
            inertia = self.review(batch, inertia, weight, seen)
        if self.storage is not type(batch):
            self.restore_tally(batch)
        labels = batch.labelled(self.centers)
        self.means.learn(batch, (seen / (seen + weight)) ** RECENCY)
        self.weights += np.bincount(labels, batch.pull, len(self.weights))
        self.usual_cost += (inertia - self.usual_cost * weight) / (seen + weight)
        return inertia

    def restore_tally(self, batch: Block) -> None:
        """As if each cluster's rows had all been at its centre, and had faded as usual."""
        rows = (
            self.centers if isinstance(batch.data, np.ndarray) else type(batch.data)(self.centers)
        )
        past = type(batch)(rows, self.weights / (RECENCY + 1), batch.setting)
        self.means.tally = past.tally(self.centers, None, np.arange(past.n, dtype=np.int32), True)
        self.storage = type(batch)

    def review(self, batch: Block, inertia: float, weight: float, seen: float) -> float:
        """Move centres to the batch if it calls for that. Returns its inertia afterwards."""
        weights = self.weights
        surprised = seen and inertia > SURPRISE * self.usual_cost * weight
        if seen > 2 * self.reviewed:
            self.reviewed = seen
            due = weights.min() < self.starved_share * weights.max()
        else:
            due = not weights.all()
        if not (surprised or due) or len(weights) == 1:
            return inertia
        # However small the batch, a new cluster is expected to grow as large as the others.
        outlook = max(1, seen / len(weights) / weight) if surprised else 1
        for _ in range(MOST_ROUNDS):
            if not self.relocate(batch, outlook):
                break
            batch.forget()
        return batch.measure(self.centers, batch.labelled(self.centers))[1]

    def relocate(self, batch: Block, outlook: float) -> bool:
        """One round, in which no cluster is merged twice. Returns whether a centre moved."""
        pull = np.ones(batch.n) if batch.pull is None else batch.pull
        labels = batch.labelled(self.centers)
        costs = batch.own_costs(self.centers, labels) * pull
        weights = self.weights + outlook * np.bincount(labels, pull, len(self.weights))
        centers, moved = self.centers.copy(), False
        for loss, freed, heir in self.merges(batch, weights):
            if costs.sum() * outlook <= loss:
                break
            uniforms = self.random.random(usual_trials(len(centers)))
            trials = batch.take(draw_rows(costs, uniforms)).as_centers(centers.dtype)
            outcomes = np.minimum(batch.all_costs(trials) * pull[:, None], costs[:, None])
            best = int(outcomes.sum(axis=0).argmin())
            if (costs - outcomes[:, best]).sum() * outlook <= loss:
                break
            if weights[freed]:
                share = weights[freed] / (weights[freed] + weights[heir])
                centers[heir] += share * (centers[freed] - centers[heir])
            self.weights[heir] += self.weights[freed]
            self.weights[freed] = 0
            centers[freed], costs, moved = trials[best], outcomes[:, best], True
        if moved:
            self.move_to(frozen(batch.setting.space.tidy(centers, centers.dtype)))
        return moved

    def merges(self, batch: Block, weights: Floats) -> Iterator[tuple[float, int, int]]:
        """What a merge adds to the inertia, the cluster that goes and its heir; cheapest first."""
        unused = np.flatnonzero(weights == 0).tolist()
        if unused:
            yield from ((0.0, cluster, cluster) for cluster in unused)
            return
        space, own = batch.setting.space, np.arange(len(weights))
        found = space.block(self.centers, None, batch.setting).nearest(self.centers, 2)
        heirs = np.where(found[:, 0] == own, found[:, 1], found[:, 0]).astype(np.intp)
        gaps = found[:, 3] ** 2 if space.squared else found[:, 3]
        losses = gaps * (weights * (weights[heirs] / (weights + weights[heirs])))
        touched: set[int] = set()
        for cluster in losses.argsort(kind="stable").tolist():
            if touched.isdisjoint(pair := (cluster, int(heirs[cluster]))):
                touched.update(pair)
                yield losses[cluster], *pair
