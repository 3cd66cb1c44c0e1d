"""The user's own dissimilarity and centre."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Labels
from kmeans_fast._inputs.arrays import MAX_VALUE, numbers
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.built_in import BUILT_IN, built_in_metric
from kmeans_fast._metrics.members import MemberSums
from kmeans_fast._metrics.pairwise import FullScan, PairwiseMetric
from kmeans_fast._rows.base import Assigner, Rows

VALUES_SHOWN = 8  # of a row or a centre, in a message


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
            built_in_metric("distances", self.distances)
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
    function = getattr(function, "func", function)  # This unwraps a functools.partial.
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


class FunctionMetric(PairwiseMetric):
    """It calls the functions of a `Metric`, and checks what they return."""

    always_descends = False

    def __str__(self) -> str:
        return "a kf.Metric"

    def costs(self, points: Floats, centers: Floats) -> Floats:
        function, shape = self.option.distances, (len(points), len(centers))
        caller = f"the distances function {name_of(function)}"
        meaning = "a row for each row and a column for each centre"
        return checked_answer(caller, function(points, centers), shape, meaning)

    def piece_costs(self, piece: Rows, centers: Centers) -> Floats:
        costs = super().piece_costs(piece, centers)
        if not 0 <= costs.min() <= costs.max() < np.inf:
            row, center = np.argwhere(~((costs >= 0) & (costs < np.inf)))[0]
            cost = costs[row, center]
            fault = "NaN" if np.isnan(cost) else f"a negative value, {cost}," if cost < 0 else cost
            raise ValueError(
                f"the distances function {name_of(self.option.distances)} returned {fault} for "
                f"the row {shown(piece.data[row])} and the centre {shown(centers[center])}. "
                "Distances must be finite and zero or more; if rounding is the cause, clip them"
            )
        return costs

    def center(self, points: Floats, weights: Floats) -> Floats:
        function, (n, d) = self.option.center, points.shape
        caller = f"the center function {name_of(function)}"
        point = checked_answer(caller, function(points, weights), (d,), "one value for each column")
        if not np.abs(point).max() <= MAX_VALUE:
            fault = "NaN" if np.isnan(point).any() else "a value that is infinite or too large"
            raise ValueError(f"{caller} returned {fault} for a cluster of {n} rows: {shown(point)}")
        return point

    def recenter(self, sums: MemberSums, centers: Centers) -> Centers:
        if self.option.center is None:
            return BaseMetric.recenter(self, sums, centers)
        return super().recenter(sums, centers)


class NamedMetric(FunctionMetric):
    """A `Metric` that pairs a built-in metric's distances with other centers."""

    def __init__(self, option: Metric, scale: Floats | None) -> None:
        super().__init__(option, scale)
        self.built_in = BUILT_IN[str(option.distances)](option.distances, scale)

    def effective_weights(self, rows: Rows) -> Floats | None:
        return self.built_in.effective_weights(rows)

    def all_costs(self, rows: Rows, centers: Centers) -> Floats:
        return self.built_in.all_distances(rows, centers)

    def own_costs(self, rows: Rows, centers: Centers, labels: Labels) -> Floats:
        return self.built_in.measure(rows, centers, labels)[0]

    def assigner(self, rows: Rows, k: int, repeated: bool) -> Assigner:
        # A mean may be all zeros, and the fast assigners need centers that the metric allows.
        if not self.built_in.can_be_centers(np.zeros(1)):
            return FullScan(rows, self.all_costs)
        return self.built_in.assigner(rows, k, repeated)
