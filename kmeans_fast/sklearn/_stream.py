"""Centres that follow a stream of batches, in whatever order its rows come.

Running means alone cannot follow a sorted stream: its first cluster would keep most of the
centres. So where a batch is badly served, two neighbouring clusters are merged, and the centre
that this frees goes to the batch, if it gains more there than the merge loses (Ward, 1963).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kmeans_fast._block import Block, Tally, draw_rows
from kmeans_fast._starts import usual_trials
from kmeans_fast._stochastic import RunningMeans
from kmeans_fast._twins import nearest_others
from kmeans_fast._types import Centers, Floats, Random, frozen
from kmeans_fast._weights import ORDINARY, rescaled

# A row counts as this power of its place in the stream, since early rows met poor centres.
# Higher forgets the start sooner, and averages fewer rows.
RECENCY = 1
SURPRISE = 4.0  # rows that cost this many times the usual are taken for a new cluster
REVIEW_GROWTH = 1.5  # starved centres are looked at each time the stream has grown this much
GLANCED_ELEMENTS, FEWEST_GLANCED = 32_768, 64  # enough of a batch, and of its rows, to see that
SPLIT_GAIN = 0.1  # the share of a cluster's inertia that a second centre is expected to save
SPLIT_STEP = 0.2  # of the way to one of its rows; all the way, it would win that row alone
TINY = np.finfo(float).tiny
PATIENCE = 8.0  # no merge is made while one that loses this many times less is waiting
MOST_ROUNDS = 16  # of merges for one batch; each can free up to half of the centres


class Stream:
    """It pickles, and its size does not depend on what it has seen."""

    weight_unit = 1.0  # A power of two. All that it keeps of weights is in this unit.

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
        """Returns the batch's inertia before the step, in the stream's unit of weight."""
        batch = self.in_own_unit(batch)
        weight = batch.n if batch.pull is None else float(batch.pull.sum())
        if not weight:
            return 0.0
        seen = float(self.weights.sum())
        if self.starved_share and len(self.weights) > 1:
            self.review(batch, weight, seen)
        if self.storage is not type(batch):
            self.restore_tally(batch)
        inertia = self.means.learn(batch, (seen / (seen + weight)) ** RECENCY)
        self.weights += np.bincount(batch.labelled(self.centers), batch.pull, len(self.weights))
        self.usual_cost += (inertia - self.usual_cost * weight) / (seen + weight)
        return inertia

    def in_own_unit(self, batch: Block) -> Block:
        """The first weights set the unit, and only far heavier ones change it."""
        if batch.weights is None or batch.weights.any():
            unit = rescaled(batch.weights)[1]
            if unit != self.weight_unit and not self.weights.any():
                self.weight_unit = unit
            elif unit >= ORDINARY * self.weight_unit:
                self.rescale(self.weight_unit / unit)
                self.weight_unit = unit
        if self.weight_unit == 1:
            return batch
        weights = np.ones(batch.n) if batch.weights is None else batch.weights
        return type(batch)(batch.data, weights / self.weight_unit, batch.setting)

    def restore_tally(self, batch: Block) -> None:
        """As if each cluster's rows had all been at its centre, and had faded as usual."""
        rows = (
            self.centers if isinstance(batch.data, np.ndarray) else type(batch.data)(self.centers)
        )
        past = type(batch)(rows, self.weights / (RECENCY + 1), batch.setting)
        self.means.tally = past.tally(self.centers, None, np.arange(past.n, dtype=np.int32), True)
        self.storage = type(batch)

    def review(self, batch: Block, weight: float, seen: float) -> None:
        """Move centres to the batch, if it calls for that."""
        surprised = seen and self.glance(batch) > SURPRISE * self.usual_cost * weight
        if surprised or not self.weights.all():
            # However small the batch, a new cluster is expected to grow as large as the others.
            outlook = max(1, seen / len(self.weights) / weight) if surprised else 1
            for _ in range(MOST_ROUNDS if seen else 0):
                if not self.relocate(batch, outlook):
                    break
        elif seen > REVIEW_GROWTH * self.reviewed and self.means.tally is not None:
            self.reviewed = seen
            self.replace_starved(batch, self.means.tally)

    def glance(self, batch: Block) -> float:
        """The batch's inertia; if it is large, estimated from evenly spaced rows."""
        labels = batch.labelled(self.centers)
        step = min(batch.n * batch.d // GLANCED_ELEMENTS, batch.n // FEWEST_GLANCED)
        if step < 2:
            return batch.measure(self.centers, labels)[1]
        rows = slice(step - 1, None, step)
        return step * batch.take(rows).measure(self.centers, labels[rows].copy())[1]

    def replace_starved(self, batch: Block, tally: Tally) -> None:
        """Starved centres go to split the costliest clusters, unless they are well apart."""
        weights, labels = self.weights, batch.labelled(self.centers)
        starved = np.flatnonzero(weights < self.starved_share * weights.max())
        if not len(starved):
            return
        rows = np.arange(batch.n) if batch.pull is None else np.flatnonzero(batch.pull)
        clusters, first = np.unique(labels[rows], return_index=True)
        costs = (tally.costs / np.maximum(tally.weights, TINY) * weights)[clusters]
        hosts = (-costs).argsort(kind="stable")[: len(starved)]
        starved = starved[: len(hosts)]
        losses = weights[starved] * nearest_others(self.centers, starved, batch.setting)[1]
        worthwhile = losses < SPLIT_GAIN * costs[hosts]
        if not worthwhile.any():
            return
        starved, hosts = starved[worthwhile], hosts[worthwhile]
        centers = self.centers.copy()
        origins = centers[clusters[hosts]]
        towards = batch.take(rows[first[hosts]]).as_centers(centers.dtype) - origins
        centers[starved] = batch.setting.space.tidy(origins + SPLIT_STEP * towards, centers.dtype)
        # The host shares its weight, which gives the newcomer time to settle.
        weights[clusters[hosts]] /= 2
        weights[starved] = weights[clusters[hosts]]
        memory = np.ones(len(weights))
        memory[starved] = 0
        tally.decay(memory)
        self.means.centers = frozen(centers)
        batch.forget()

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
            drawn = draw_rows(costs, uniforms)
            trials = batch.take(drawn).as_centers(centers.dtype)
            outcomes = np.minimum(batch.all_costs(trials) * pull[:, None], costs[:, None])
            gains = (costs[:, None] - outcomes).sum(axis=0)
            best = int(gains.argmax())
            if gains[best] * outlook <= loss:
                break
            if weights[freed]:
                share = weights[freed] / (weights[freed] + weights[heir])
                centers[heir] += share * (centers[freed] - centers[heir])
            self.weights[heir] += self.weights[freed]
            self.weights[freed] = 0
            centers[freed], costs, moved = trials[best], outcomes[:, best], True
        if moved:
            self.move_to(frozen(batch.setting.space.tidy(centers, centers.dtype)))
            batch.forget()
        return moved

    def merges(self, batch: Block, weights: Floats) -> Iterator[tuple[float, int, int]]:
        """What a merge adds to the inertia, the cluster that goes and its heir; cheapest first."""
        unused = np.flatnonzero(weights == 0).tolist()
        if unused:
            yield from ((0.0, cluster, cluster) for cluster in unused)
            return
        heirs, gaps = nearest_others(self.centers, np.arange(len(weights)), batch.setting)
        losses = gaps * (weights * (weights[heirs] / (weights + weights[heirs])))
        partners: dict[int, int] = {}
        postponed = np.inf  # the least loss of a merge that must wait for the next round
        for cluster in losses.argsort(kind="stable").tolist():
            loss, heir = losses[cluster], int(heirs[cluster])
            if loss > PATIENCE * postponed:
                return
            if cluster not in partners and heir not in partners:
                partners[cluster], partners[heir] = heir, cluster
                yield loss, cluster, heir
            elif partners.get(cluster) != heir:
                postponed = min(postponed, loss)
