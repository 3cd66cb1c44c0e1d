"""The user's own dissimilarity and centre."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._block import Assigner, Block
from kmeans_fast._errors import one_of
from kmeans_fast._input import LARGEST_VALUE, center_type, numbers
from kmeans_fast._members import MemberBlock
from kmeans_fast._metrics import BLOCKS, Space
from kmeans_fast._native.groups import group_by_label
from kmeans_fast._types import Array, Centers, Floats, Labels

VALUES_SHOWN = 8  # of a row or a centre, in a message
# Rows x centres x columns in one call. A function that broadcasts them makes arrays this large.
CALL_ELEMENTS = 1 << 23
NARROWEST = 32  # fewer columns count as this many, so that the matrix itself stays in the cache
FEWEST_ROWS = 64  # in one call, since a matrix product needs a few to be fast


@dataclass(frozen=True, repr=False)
class Metric:
    """A dissimilarity of your own, and the centre that goes with it.

    Both functions get float64 copies, in the units of X, or divided by the scale if there is one.
    The inertia is the weighted sum of the plain dissimilarities. If the centre does not minimise
    that, a run can go round in a cycle. It then stops, and returns the best state it has seen.

    Args:
        distances: `distances(rows, centers)` returns a matrix with a row for each row and a
            column for each centre. It is called on a block of rows at a time. It may also be the
            name "euclidean", "cosine" or "manhattan".
        center: `center(rows, weights)` returns the centre of one cluster's rows of positive
            weight. By default it is their weighted mean.

    >>> from kmeans_fast import kmeans
    >>> def largest_gap(rows, centers):
    ...     return abs(rows[:, None] - centers).max(axis=2)
    >>> kmeans([[0, 0], [2, 1], [9, 9]], 2, metric=Metric(largest_gap), random_state=0).inertia
    2.0
    """

    __module__ = "kmeans_fast"

    distances: str | Callable[[Floats, Floats], Any]
    center: Callable[[Floats, Floats], Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.distances, str):
            one_of("distances", self.distances, tuple(BLOCKS))
        elif not callable(self.distances):
            raise TypeError(
                "distances must be a function of (rows, centers) or the name of a metric, "
                f"not {self.distances!r}"
            )
        if not (self.center is None or callable(self.center)):
            raise TypeError(f"center must be a function of (rows, weights), not {self.center!r}")

    def __repr__(self) -> str:
        center = "" if self.center is None else f", center={name_of(self.center)}"
        return f"Metric({name_of(self.distances)}{center})"


def name_of(function: object) -> str:
    function = getattr(function, "func", function)  # what a partial wraps
    return getattr(function, "__name__", None) or repr(function)


def shown(point: Array) -> str:
    return np.array2string(point, threshold=VALUES_SHOWN, separator=", ")


def checked_answer(caller: str, answer: Any, shape: tuple[int, ...], meaning: str) -> Floats:
    if answer is None:
        raise TypeError(f"{caller} returned None; it must return {meaning}")
    values = numbers(answer, f"the result of {caller}")
    if values.shape != shape and not (shape == (1,) and values.ndim == 0):
        raise ValueError(
            f"{caller} returned shape {values.shape}; it must return {meaning}, here {shape}"
        )
    return values.astype(np.float64, copy=False)


def points(rows: Array, space: Space) -> Floats:
    """A copy, which the user's function is free to change."""
    return np.ascontiguousarray(space.points(rows))


def call_distances(rows: Array, centers: Centers, space: Space) -> Floats:
    function = space.metric.distances
    caller = f"the distances function {name_of(function)}"
    costs = checked_answer(
        caller,
        function(points(rows, space), points(centers, space)),
        (len(rows), len(centers)),
        "a row for each row and a column for each centre",
    )
    if not 0 <= costs.min() <= costs.max() < np.inf:
        row, center = np.argwhere(~((costs >= 0) & (costs < np.inf)))[0]
        cost = costs[row, center]
        fault = "NaN" if np.isnan(cost) else f"a negative value, {cost}," if cost < 0 else cost
        raise ValueError(
            f"{caller} returned {fault} for the row {shown(rows[row])} and the centre "
            f"{shown(centers[center])}. Distances must be finite and zero or more; "
            "if rounding is the cause, clip them"
        )
    return costs


def call_center(rows: Array, weights: Floats, space: Space) -> Floats:
    function, dtype = space.metric.center, center_type(rows.dtype)
    caller = f"the center function {name_of(function)}"
    answer = function(points(rows, space), weights)
    point = checked_answer(caller, answer, rows.shape[1:], "one value for each column")
    center, largest = space.unscaled(point), float(np.finfo(dtype).max)
    if not (np.abs(point).max() <= LARGEST_VALUE and np.abs(center).max() <= largest):
        fault = "NaN" if np.isnan(point).any() else "a value that is infinite or too large"
        raise ValueError(
            f"{caller} returned {fault} for a cluster of {len(rows)} rows: {shown(point)}"
        )
    return center


class Nearest(NamedTuple):
    centers: Centers
    labels: Labels
    costs: Floats


class FullScan:
    """An assigner that asks for every distance, since nothing is known about them."""

    def __init__(self, data: Array, distances: Callable[[Array, Centers], Floats]) -> None:
        self.data, self.distances = data, distances
        self.found: Nearest | None = None  # spares a second round of calls for the costs

    def pieces(self, centers: Centers) -> Iterator[tuple[slice, Floats]]:
        n, d = self.data.shape
        length = max(FEWEST_ROWS, CALL_ELEMENTS // (len(centers) * max(d, NARROWEST)))
        for first in range(0, n, length):
            rows = slice(first, first + length)
            yield rows, self.distances(self.data[rows], centers)

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None:
        costs = np.empty(len(labels))
        for rows, piece in self.pieces(centers):
            labels[rows] = piece.argmin(axis=1)
            costs[rows] = piece[np.arange(len(piece)), labels[rows]]
        self.found = Nearest(centers, labels.copy(), costs)

    def own_costs(self, centers: Centers, labels: Labels) -> Floats:
        found = self.found
        if found and found.centers is centers and np.array_equal(found.labels, labels):
            return found.costs.copy()
        costs = np.empty(len(labels))
        for rows, piece in self.pieces(centers):
            costs[rows] = piece[np.arange(len(piece)), labels[rows]]
        return costs


class CustomBlock(MemberBlock):
    """Rows under a `Metric`."""

    @cached_property
    def scan(self) -> FullScan:
        return FullScan(self.data, partial(call_distances, space=self.setting.space))

    def make_assigner(self, k: int, repeated: bool) -> Assigner:
        return self.scan

    def own_costs(self, centers: Centers, labels: Labels) -> Floats:
        return self.scan.own_costs(centers, labels)

    def all_costs(self, centers: Centers) -> Floats:
        costs = np.empty((self.n, len(centers)))
        for rows, piece in self.scan.pieces(centers):
            costs[rows] = piece
        return costs

    def recenter(self, centers: Centers, labels: Labels, wanted: Array) -> Centers:
        space = self.setting.space
        if space.metric.center is None:
            return self.sums(centers, labels).update(centers)
        members, starts = group_by_label(labels, len(centers), self.pull, wanted)
        moved = centers.copy()
        for cluster in np.flatnonzero(wanted):
            rows = members[starts[cluster] : starts[cluster + 1]]
            weights = np.ones(len(rows)) if self.pull is None else self.pull[rows]
            moved[cluster] = call_center(self.data[rows], weights, space)
        return moved


class NamedBlock(CustomBlock):
    """A built-in distance, on its own kernels, with another centre."""

    @cached_property
    def built_in(self) -> Block:
        space = Space(self.setting.space.metric.distances, self.setting.space.scale)
        return space.block(self.data, self.weights, self.setting._replace(space=space))

    def find_pull(self) -> Floats | None:
        return self.built_in.pull

    def all_costs(self, centers: Centers) -> Floats:
        return self.built_in.all_distances(centers)

    def own_costs(self, centers: Centers, labels: Labels) -> Floats:
        return self.built_in.measure(centers, labels)[0]

    def make_assigner(self, k: int, repeated: bool) -> Assigner:
        setting = self.built_in.setting
        if not setting.space.unit:
            return self.built_in.make_assigner(k, repeated)
        # The cosine screens cannot take a centre of zeros, which a mean may be.
        return FullScan(
            self.data,
            lambda rows, centers: setting.space.block(rows, None, setting).all_costs(centers),
        )


def block_type(metric: Any) -> type[Block]:
    if not isinstance(metric, Metric):
        names = ", ".join(map(repr, BLOCKS))
        hint = ". For a function, pass kf.Metric(function)" if callable(metric) else ""
        raise TypeError(f"metric must be one of {names} or a kf.Metric, not {metric!r}{hint}")
    return NamedBlock if isinstance(metric.distances, str) else CustomBlock
