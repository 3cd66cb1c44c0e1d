"""A block: some rows in memory, under one metric, with the labels that they last had."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from kmeans_fast._clock import Clock
from kmeans_fast._core import MAX_RANKED, Coordinates, DensePoints, rank_costs
from kmeans_fast._input import SMALLEST_SPREAD, center_type
from kmeans_fast._survey import Faults
from kmeans_fast._types import Array, Centers, Floats, Indices, Labels, Ranking, frozen

if TYPE_CHECKING:
    from kmeans_fast._metrics import Space

PIECE_ELEMENTS = 1 << 20  # of a temporary array: enough to hide Python's overhead, and no more


class Assigner(Protocol):
    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        """Fill `labels`. `before` is this assigner's last answer, and may be the same array."""


class Tally(Protocol):
    """What a pass has learnt about the clusters. Tallies of blocks merge into one of all rows."""

    n_moved: int

    @property
    def holds_changes(self) -> bool:
        """Whether, unless taken afresh, it counts only the rows that moved."""

    @property
    def inertia(self) -> float: ...
    @property
    def costs(self) -> Floats:
        """The inertia of each cluster."""

    @property
    def needs_recount(self) -> bool:
        """Whether merged changes have worn it, so that every row must be counted again."""

    def merge(self, other: Any) -> Tally: ...
    def empty_clusters(self) -> list[int]:
        """Those without a row that pulls."""

    def update(self, centers: Centers) -> Centers:
        """The centres that best suit the labels. One without rows stays where it is."""

    def largest_move(self, before: Centers, after: Centers) -> float: ...
    def grand_mean(self) -> Floats:
        """The weighted mean of all rows, in their own units; for cosine, of the unit rows."""

    # The stochastic steps and the search need these too, and only where centres are means.
    @property
    def weights(self) -> Floats:
        """Of each cluster."""

    @property
    def max_row_cost(self) -> float: ...
    def decay(self, memory: float | Floats) -> None:
        """Multiply the weights of the rows so far, by one factor or by one for each cluster."""


class Setting(NamedTuple):
    """What all the blocks of one call share."""

    space: Space
    n_threads: int
    max_memory: int | None = None  # for each block; None leaves it to the block's size
    # Takes the place of the nearest-centre assigner.
    constrained: Callable[[Block], Assigner] | None = None


class Block(ABC):
    """There is one subclass for each way of measuring and storing rows.

    A cost is what a row adds to the inertia at weight 1. Costs are canonical: the same bits on
    every machine, so they may decide draws and stops.
    """

    vets_as_it_labels = False  # and measures; if so, `suspect` spares a pass over the values
    has_suspect_piece = False

    def __init__(self, data: Any, weights: Floats | None, setting: Setting, start: int = 0) -> None:
        self.data, self.weights, self.setting = data, weights, setting
        self.start = start  # the number of its first row in the source
        self.n: int = data.shape[0]
        self.d: int = data.shape[1]
        self.forget()

    @property
    def row_size(self) -> int:
        """How many numbers a typical row stores."""
        return self.d

    @abstractmethod
    def make_assigner(self, k: int, repeated: bool) -> Assigner:
        """A nearest-centre assigner, for one pass or for many."""

    @abstractmethod
    def own_costs(self, centers: Centers, labels: Labels) -> Floats: ...

    @abstractmethod
    def all_costs(self, centers: Centers) -> Floats:
        """n x k."""

    @abstractmethod
    def tally(self, centers: Centers, before: Labels | None, labels: Labels, afresh: bool) -> Tally:
        """Of the rows, each with the weight of its pull."""

    @cached_property
    def pull(self) -> Floats | None:
        return self.find_pull()

    def find_pull(self) -> Floats | None:
        """How hard each row draws its centre: its weight, unless that is too small to multiply."""
        weights = self.weights
        if weights is None or not ((weights > 0) & (weights < SMALLEST_SPREAD)).any():
            return weights
        return np.where(weights < SMALLEST_SPREAD, 0.0, weights)

    @property
    def fixed_cost(self) -> float:
        """The inertia of rows that have weight but no pull, which tallies leave out."""
        return 0.0

    @property
    def suspect(self) -> bool:
        """Whether labelling or measuring has met a value that may be out of range."""
        return self.has_suspect_piece

    def forget(self) -> None:
        """Drop what earlier passes left."""
        self.assigner: Assigner | None = None
        self.before: Labels | None = None
        self.labels: Labels | None = None
        self.distances: Floats | None = None  # to the centres, once a run is over

    def relabel(self, centers: Centers, *, advance: bool = True, repeated: bool = True) -> Labels:
        """Label the rows. If it does not advance, the last labelling is taken back."""
        if self.assigner is None:
            constrained = self.setting.constrained
            self.assigner = (
                constrained(self) if constrained else self.make_assigner(len(centers), repeated)
            )
        known = labels = self.labels
        if advance:
            self.before, labels = known, self.before
        self.labels = np.empty(self.n, np.int32) if labels is None else labels
        if self.n:
            self.assigner.assign(centers, known, self.labels)
        return self.labels

    def step(self, centers: Centers, advance: bool, afresh: bool) -> Tally:
        labels = self.relabel(centers, advance=advance)
        return self.tally(centers, self.before, labels, afresh)

    def recount(self, centers: Centers) -> Tally:
        return self.tally(centers, self.before, self.labelled(centers), True)

    def labelled(self, centers: Centers) -> Labels:
        """The labels that it last got, which were for these centres; or new ones."""
        return self.relabel(centers, repeated=False) if self.labels is None else self.labels

    def measure(self, centers: Centers, labels: Labels) -> tuple[Floats, float]:
        """Each row's distance to its centre, and the inertia."""
        costs = self.own_costs(centers, labels)
        inertia = float((costs if self.weights is None else costs * self.weights).sum())
        return self.as_distances(costs), inertia

    def all_distances(self, centers: Centers) -> Floats:
        return self.as_distances(self.all_costs(centers))

    def as_distances(self, costs: Floats) -> Floats:
        """In place."""
        return np.sqrt(costs, out=costs) if self.setting.space.squared else costs

    def nearest(self, centers: Centers, count: int) -> Ranking:
        """Each row's `count` closest centres, and their distances."""
        closest, distances = np.empty((self.n, count), np.int32), np.empty((self.n, count))
        for first, piece in self.pieces(len(centers)):
            rows, costs = slice(first, first + piece.n), piece.all_costs(centers)
            closest[rows], distances[rows] = ranked(costs, count, self.setting.n_threads)
        return closest, self.as_distances(distances)

    def spread_seeds(self, first: int, uniforms: Floats, clock: Clock) -> list[int]:
        """Greedy k-means++: after `first`, the best of the rows that each row of uniforms draws.

        It ends early once every row has a seed on it, or time is up.
        """
        pull = np.ones(self.n) if self.pull is None else self.pull
        chosen = [first]
        costs = self.all_costs(self.take(np.array(chosen)).as_centers())[:, 0]
        for draws in uniforms:
            shares = costs * pull
            if not shares.any() or clock.tick("seeding"):
                break
            trials = draw_rows(shares, draws)
            outcomes = self.capped_costs(self.take(trials).as_centers(), costs)
            best = int((outcomes if self.pull is None else outcomes * pull).sum(axis=1).argmin())
            chosen.append(int(trials[best]))
            costs = outcomes[best].copy()
        return chosen

    def capped_costs(self, centers: Centers, caps: Floats) -> Floats:
        """k x n: each row's cost at each centre, or its cap if that is less."""
        return np.minimum(self.all_costs(centers).T, caps, order="C")

    def take(self, rows: Indices | slice) -> Block:
        weights = None if self.weights is None else np.ascontiguousarray(self.weights[rows])
        return type(self)(self.select(rows), weights, self.setting)

    def packed(self) -> Block:
        """For passes that read scattered rows: itself, or a copy if it lies in columns."""
        return self

    def select(self, rows: Indices | slice) -> Any:
        return self.data[rows]

    def pieces(self, width: int) -> Iterator[tuple[int, Block]]:
        """Consecutive parts, each with its first row, for work that takes `width` numbers a row."""
        length = max(1, PIECE_ELEMENTS // width)
        for first in range(0, self.n, length):
            yield first, (piece := self.take(slice(first, first + length)))
            self.has_suspect_piece |= piece.suspect

    def dense(self) -> Array:
        data: Array = self.data
        return data

    def as_centers(self, dtype: np.dtype[Any] | None = None) -> Centers:
        """A centre on each row."""
        dtype = dtype or center_type(self.data.dtype)
        return frozen(self.setting.space.tidy(self.dense(), dtype))

    def scaled_rows(self) -> DensePoints:
        scaling = Coordinates(self.setting.space.scale, False)
        return DensePoints(self.data, scaling, self.setting.n_threads)

    def extremes(self) -> Floats:
        """The least and the greatest of each scaled column. NaN anywhere shows in the first."""
        return self.scaled_rows().extremes()

    def faults(self, test: Callable[[Floats], Array]) -> Faults:
        """Of the scaled values that fail a test."""
        faults = Faults(np.inf, np.zeros(self.d, np.intp))
        for first, piece in self.pieces(self.d):
            failed = test(piece.scaled_rows().read())
            if failed.any():
                row = self.start + first + int(failed.any(axis=1).argmax())
                faults = faults.merge(Faults(row, failed.sum(axis=0)))
        return faults


class Directions(Block):
    """For cosine. A row of zeros has no direction: it costs 1 at every centre, and pulls none."""

    rows: Any

    def find_pull(self) -> Floats | None:
        pull, blank = super().find_pull(), self.rows.zero_rows()
        return pull if not blank.any() else np.where(blank, 0.0, 1.0 if pull is None else pull)

    @property
    def fixed_cost(self) -> float:
        if self.pull is None:
            return 0.0
        idle = self.pull == 0
        return float(idle.sum() if self.weights is None else self.weights[idle].sum())


def ranked(costs: Floats, count: int, n_threads: int) -> Ranking:
    if count <= MAX_RANKED:
        return rank_costs(np.ascontiguousarray(costs), count, False, n_threads)
    closest = costs.argsort(kind="stable")[:, :count].astype(np.int32)
    return closest, np.take_along_axis(costs, closest, axis=1)


def draw_rows(shares: Floats, uniforms: Floats) -> Indices:
    """In proportion to the shares, and never one that is zero."""
    ends = shares.cumsum()
    targets: Floats = np.minimum(uniforms * ends[-1], np.nextafter(ends[-1], 0))
    return ends.searchsorted(targets, "right")
