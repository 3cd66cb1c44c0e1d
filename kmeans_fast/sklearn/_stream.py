"""Centres that follow a stream of batches, in whatever order its rows come.

Running means alone cannot follow a sorted stream: its first cluster would keep most of the
centres. But a row far from every centre may as well be a stray as the start of a new cluster. So
such rows wait in candidates, which gather evidence over batches. A candidate gets a centre once
that saves more inertia, on the rows seen so far, than merging two other clusters adds.
"""

from __future__ import annotations

from copy import deepcopy
from math import frexp, ldexp
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Random, frozen
from kmeans_fast._inputs.weights import ORDINARY, rescaled
from kmeans_fast._metrics.base import Space
from kmeans_fast._rows.base import Block, Setting, Tally
from kmeans_fast._search.mini_batch import RunningMeans
from kmeans_fast.sklearn._candidates import SLOTS, Candidates, draw_seeds
from kmeans_fast.sklearn._promotion import promoted
from kmeans_fast.sklearn._starved import split_with_starved
from kmeans_fast.sklearn._ward import absorbed

# A row counts as this power of its place in the stream, since early rows met poor centres.
# Higher forgets the start sooner, and averages fewer rows.
RECENCY = 1
# A row is far if it costs this many times the usual. A new cluster 8 spreads away in 20 columns
# costs 4 times the usual, and few ordinary rows cost 3 times.
FAR = 3.0
# Far rows are sought only in a batch that costs this many times the usual. A sum of m squares has
# a relative variance of 2 / m, and the factor is raised by that share for a batch of m numbers.
SURPRISE = 2.0
USUAL_ROWS = 200  # The usual cost averages about this many rows, so that a bad estimate heals.
# However far away they lie, fewer rows than this are strays, and take no centre...
MIN_ROWS = 2.5
SIZEABLE = 0.05  # ...unless they weigh this share of an average cluster, as early in a stream.
REVIEW_GROWTH = 1.5  # Starved centres and idle candidates are reviewed at each such growth.
RETRY_GROWTH = 1.02  # A review that lacked the rows for a split is repeated after this growth.
MAX_INERTIA = 1e300  # Past this the unit of weight is raised, so that no sum overflows.


class Stream:
    """It pickles, and its size does not depend on what it has seen."""

    weight_unit = 1.0  # A power of two. All that it keeps of weights is in this unit.
    # Whether the batches are random draws from rows whose inertia is the goal, strays included.
    is_sample = False

    def __init__(self, centers: Centers, random: Random, starved_share: float) -> None:
        self.means, self.random, self.starved_share = RunningMeans(centers), random, starved_share
        self.centers = centers  # These are the running means, with sizeable candidates counted in.
        self.weights = np.zeros(len(centers))  # of each cluster, unfaded
        self.candidates = Candidates.none(centers)
        self.has_sizeable = False  # whether any candidate is counted in `centers`
        self.n_rows = 0.0  # of those that had weight
        self.usual_cost = 0.0  # for each unit of weight; 0 until it is known
        self.reviewed = 0.0  # the total weight at the last review
        self.storage: type[Block] | None = None  # Tallies of different kinds do not merge.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"candidates": tuple(self.candidates)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copy every array, since it may be read-only or mapped from a file."""
        means = RunningMeans(frozen(np.array(state["means"].centers)))
        means.tally = deepcopy(state["means"].tally)
        # Older pickles lack the candidates and the count of rows.
        vars(self).update({"has_sizeable": False, "n_rows": float(state["weights"].sum())} | state)
        self.means, self.weights = means, np.array(state["weights"])
        self.centers = frozen(np.array(state.get("centers", means.centers)))
        candidates = state.get("candidates", Candidates.none(means.centers))
        self.candidates = Candidates(*map(np.array, candidates))

    def move_to(self, centers: Centers) -> None:
        """Each keeps its weight."""
        self.means, self.centers, self.storage = RunningMeans(centers), centers, None

    def drop_candidates(self) -> None:
        self.candidates, self.has_sizeable = Candidates.none(self.centers), False

    def convert(self, space: Space, dtype: np.dtype[Any]) -> None:
        """Carry on under another scale, or with centres of another type."""
        held = self.candidates.in_use()
        if len(held.means):
            held = held._replace(means=space.tidy(held.means, dtype))
        self.candidates = held._replace(means=held.means.astype(dtype)).in_slots()
        self.move_to(frozen(space.tidy(self.means.centers, dtype)))

    def rescale(self, factor: float) -> None:
        """Multiply the weight of every row so far."""
        self.weights *= factor
        self.candidates.weights[:] *= factor
        self.reviewed *= factor
        self.means, self.storage = RunningMeans(self.means.centers), None

    def learn(self, batch: Block) -> float:
        """Return the batch's inertia before the step. Any labels must be for `means.centers`."""
        batch = self.in_own_unit(batch)
        weight = batch.n if batch.pull is None else float(batch.pull.sum())
        if not weight:
            return 0.0
        seen, news = float(self.weights.sum()), self.tally_of(batch)
        if max(news.max_row_cost, self.usual_cost) > MAX_INERTIA / (seen + weight):
            batch = self.raise_unit(batch, seen + weight)
            weight = batch.n if batch.pull is None else float(batch.pull.sum())
            seen, news = float(self.weights.sum()), self.tally_of(batch)
        inertia = news.inertia * self.weight_unit
        self.n_rows += batch.n if batch.pull is None else np.count_nonzero(batch.pull)
        may_move = bool(seen and self.starved_share) and len(self.weights) > 1
        if may_move and not self.weights.all() and self.fill_unused(batch, news):
            news = self.tally_of(batch)
        cost = news.inertia / weight
        if not seen:
            cost = self.first_usual_cost(batch)
        is_surprising = cost > SURPRISE * (1 + 2 / (batch.n * batch.d)) * self.usual_cost
        if may_move and is_surprising and float(news.max_row_cost) > FAR * self.usual_cost:
            cost = self.learn_with_candidates(batch, weight, seen)
        else:
            self.add(batch, news, (seen / (seen + weight)) ** RECENCY)
        past = min(seen, USUAL_ROWS * (seen + weight) / self.n_rows)
        self.usual_cost += (cost - self.usual_cost) * (weight / (past + weight))
        if may_move and seen > REVIEW_GROWTH * self.reviewed:
            self.review(batch)
        self.publish(batch.setting)
        return inertia

    def tally_of(self, batch: Block) -> Tally:
        return batch.tally(self.means.centers, None, batch.labelled(self.means.centers), True)

    def in_own_unit(self, batch: Block) -> Block:
        """The first weights set the unit, and only far heavier ones change it."""
        if batch.weights is None or batch.weights.any():
            unit = rescaled(batch.weights)[1]
            if unit != self.weight_unit and not self.weights.any():
                self.weight_unit = unit
            elif unit >= ORDINARY * self.weight_unit:
                self.rescale(self.weight_unit / unit)
                self.weight_unit = unit
        return batch if self.weight_unit == 1 else in_unit(batch, self.weight_unit)

    def raise_unit(self, batch: Block, total: float) -> Block:
        """Bring the total weight under 1. The inertia is then no more than one row can cost."""
        unit = ldexp(1, frexp(total)[1])
        if unit <= 1:
            return batch
        self.rescale(1 / unit)
        self.weight_unit *= unit
        return in_unit(batch, unit)

    def first_usual_cost(self, batch: Block) -> float:
        """Return the batch's mean cost, where a stray counts as no more than a far row."""
        costs = batch.own_costs(self.means.centers, batch.labelled(self.means.centers))
        typical = np.median(costs if batch.pull is None else costs[batch.pull > 0])
        return mean_cost(batch, np.minimum(costs, FAR * FAR * typical))

    def add(self, batch: Block, news: Tally, memory: float) -> None:
        """Move the running means by a tally of the batch's kind."""
        if self.storage is not type(batch):
            # Start as if each cluster's rows had all been at its centre, and had faded as usual.
            clusters = np.arange(len(self.weights))
            faded = self.weights / (RECENCY + 1)
            self.means.tally = self.tally_like(batch, self.means.centers, faded, clusters)
            self.storage = type(batch)
        self.weights += news.weights
        self.means.add(news, memory)

    def tally_like(self, batch: Block, rows: Centers, weights: Floats, labels: Indices) -> Tally:
        """Return a tally of dense rows that merges with those of the batch."""
        data = rows if isinstance(batch.data, np.ndarray) else type(batch.data)(rows)
        block = type(batch)(data, weights, batch.setting)
        return block.tally(self.means.centers, None, labels.astype(np.int32), True)

    def fill_unused(self, batch: Block, news: Tally) -> bool:
        """Put centres that never had a row on rows of the batch. Returns whether any moved."""
        centers, unused = self.means.centers, np.flatnonzero(self.weights + news.weights == 0)
        if not len(unused) or not news.inertia:
            return False
        costs = batch.own_costs(centers, batch.labelled(centers))
        if not len(seeds := draw_seeds(batch, costs, 0, len(unused), centers, self.random)):
            return False
        centers = centers.copy()
        centers[unused[: len(seeds)]] = batch.take(seeds).as_centers(centers.dtype)
        self.move_to(frozen(centers))
        batch.forget()
        return True

    def learn_with_candidates(self, batch: Block, weight: float, seen: float) -> float:
        """Take a step on a batch that has far rows. Returns what its rows usually cost."""
        centers, limit, setting = self.means.centers, FAR * self.usual_cost, batch.setting
        labels = batch.labelled(centers)
        candidates, held, costs = self.candidates.in_use().gather(
            batch, batch.own_costs(centers, labels), limit, len(centers), self.n_rows, self.random
        )
        if len(rest := np.flatnonzero(~held)):
            news = batch.take(rest).tally(centers, None, labels[rest], True)
            self.add(batch, news, (seen / (seen + weight)) ** RECENCY)
        if len(candidates.weights):
            candidates = self.promote(candidates, setting)
        if len(candidates.weights) > SLOTS:
            hosts, gaps = candidates.hosts(self.means.centers, setting)
            self.usual_cost = self.usual_cost or float(gaps.min())
            surplus = candidates.surplus(gaps)
            # With no slot left, an extreme stray is dropped: it would wreck its host's centre.
            leaving = surplus & ~self.are_extreme(candidates, gaps)
            self.release(batch, candidates.take(leaving), hosts[leaving])
            candidates = candidates.take(~surplus)
        self.keep(candidates)
        if not limit:  # Where most rows lie on a centre or a seed, the cost is still unknown.
            limit = self.usual_cost or FAR * float(np.median(costs))
        # The candidates are left out here. Otherwise ordinary rows would go on looking far.
        batch.forget()
        costs = batch.own_costs(self.means.centers, batch.labelled(self.means.centers))
        return min(mean_cost(batch, costs), limit)

    def keep(self, candidates: Candidates) -> None:
        self.candidates = candidates.in_slots()
        self.has_sizeable = bool(self.are_sizeable(candidates).any())

    def stray_weight(self) -> float:
        """Return the weight under which a group of rows is too little evidence for a centre."""
        total = 0.0 if self.is_sample else float(self.weights.sum())
        return total * min(MIN_ROWS / self.n_rows, SIZEABLE / len(self.weights))

    def are_sizeable(self, candidates: Candidates) -> Array:
        share = max(MIN_ROWS / self.n_rows, SIZEABLE / len(self.weights))
        return candidates.weights > share * float(self.weights.sum())

    def are_extreme(self, candidates: Candidates, gaps: Floats) -> Array:
        """Return a mask of the strays that would pull an average centre off its own rows."""
        shares = candidates.weights / (candidates.weights + float(self.weights.mean()))
        is_stray = candidates.weights < self.stray_weight()
        return is_stray & (shares * shares * gaps > self.usual_cost)

    def promote(self, candidates: Candidates, setting: Setting) -> Candidates:
        """Give centres to the candidates that are worth a merge, and return the others."""
        floor = self.stray_weight()
        if candidates.weights.sum() < floor:
            return candidates
        outcome = promoted(self.means.centers, self.weights, candidates, floor, setting)
        if outcome is None:
            return candidates
        centers, self.weights, others = outcome
        self.move_to(centers)
        return others

    def release(self, batch: Block, candidates: Candidates, hosts: Indices) -> None:
        """Hand their rows to their closest centres."""
        if len(hosts):
            self.add(batch, self.tally_like(batch, candidates.means, candidates.weights, hosts), 1)

    def review(self, batch: Block) -> None:
        """Release the candidates that have stopped growing, and move the starved centres."""
        self.reviewed = float(self.weights.sum())
        if len((candidates := self.candidates.in_use()).weights):
            candidates = self.promote(candidates, batch.setting)
        if len(candidates.weights):
            hosts, gaps = candidates.hosts(self.means.centers, batch.setting)
            idle = candidates.last_fed * REVIEW_GROWTH < self.n_rows
            idle &= ~self.are_extreme(candidates, gaps)
            self.release(batch, candidates.take(idle), hosts[idle])
            candidates = candidates.take(~idle)
        self.keep(candidates)
        if not split_with_starved(self.means, self.weights, self.starved_share, batch):
            self.reviewed *= RETRY_GROWTH / REVIEW_GROWTH

    def publish(self, setting: Setting) -> None:
        """Count sizeable candidates in their hosts' centres, as the stream may end at any step."""
        self.centers = self.means.centers
        if self.has_sizeable:
            some = self.candidates.take(self.are_sizeable(self.candidates))
            self.has_sizeable = bool(len(some.weights))
            if self.has_sizeable:
                hosts = some.hosts(self.means.centers, setting)[0]
                self.centers = absorbed(
                    self.centers, self.weights, some.means, some.weights, hosts, setting.space
                )


def in_unit(batch: Block, unit: float) -> Block:
    weights = np.ones(batch.n) if batch.weights is None else batch.weights
    return type(batch)(batch.data, weights / unit, batch.setting)


def mean_cost(batch: Block, costs: Floats) -> float:
    shares = 1 / batch.n if batch.pull is None else batch.pull / batch.pull.sum()
    return float((costs * shares).sum())
