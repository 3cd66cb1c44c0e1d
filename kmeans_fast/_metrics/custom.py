"""The public `Metric`, which holds a user's own functions, and the metrics that call them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_fast._base.pickling import Picklable
from kmeans_fast._base.types import Array, Centers, Floats, Labels
from kmeans_fast._inputs.arrays import MAX_VALUE, numbers
from kmeans_fast._metrics.base import BaseMetric, MemberSums
from kmeans_fast._metrics.built_in import BUILT_IN, MetricName, built_in_metric
from kmeans_fast._metrics.pairwise import FullScan, PairwiseMetric
from kmeans_fast._rows.base import Assigner, Rows

VALUES_SHOWN = 8  # A message abbreviates a row or a center that has more values than this.


@dataclass(frozen=True, repr=False)
class Metric(Picklable):
    """A dissimilarity of your own, and the center that goes with it, for the `metric` option.

    Both functions get float64 copies of the rows, in the units of X, or divided by the scale if
    there is one. The inertia is the weighted sum of the dissimilarities, which are not squared. If
    the center does not minimize that sum, a run can go round in a cycle. It then stops, and returns
    the best state that it has seen.

    Parameters
    ----------
    distances : callable or {"euclidean", "cosine", "manhattan"}
        `distances(rows, centers)` returns a matrix with a row for each row and a column for each
        center. Its values must be finite, and zero or more. It is called on a block of rows at a
        time. A name stands for the distances of that built-in metric.
    center : callable, optional
        `center(rows, weights)` returns the center of one cluster, given its rows of positive
        weight. By default, the center is their weighted mean.

    Attributes
    ----------
    distances : callable or str
        The function or the name that was given. It cannot be changed.
    center : callable or None
        The function that was given. The metric can be pickled if its functions can.

    Raises
    ------
    TypeError
        If `distances` is neither a function nor a string, or `center` is not a function.
    ValueError
        If `distances` is an unknown name.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> def largest_gap(rows, centers):
    ...     return abs(rows[:, None] - centers).max(axis=2)
    >>> metric = kf.Metric(largest_gap)
    >>> kf.kmeans([[0, 0], [2, 1], [9, 9]], 2, metric=metric, random_state=0).inertia
    2.0
    """

    distances: MetricName | Callable[[Floats, Floats], ArrayLike]
    center: Callable[[Floats, Floats], ArrayLike] | None = None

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
    """Return what a message calls this function."""
    function = getattr(function, "func", function)  # This unwraps a functools.partial.
    return getattr(function, "__name__", None) or repr(function)


def brief(point: Array) -> str:
    return np.array2string(point, threshold=VALUES_SHOWN, separator=", ")


def checked_result(caller: str, result: Any, shape: tuple[int, ...], meaning: str) -> Floats:
    """Return what a user's function gave as float64, or raise if its type or shape is wrong."""
    if result is None:
        raise TypeError(f"{caller} returned None; it must return {meaning}")
    values = numbers(result, f"the result of {caller}")
    if values.shape != shape and not (shape == (1,) and values.ndim == 0):
        raise ValueError(
            f"{caller} returned shape {values.shape}; it must return {meaning}, here {shape}"
        )
    return values.astype(np.float64, copy=False)


class FunctionMetric(PairwiseMetric):
    """The metric that calls the functions of a `Metric`, and checks what they return."""

    always_descends = False

    def __str__(self) -> str:
        return "a kf.Metric"

    def costs(self, points: Floats, centers: Floats) -> Floats:
        function, shape = self.option.distances, (len(points), len(centers))
        caller = f"the distances function {name_of(function)}"
        meaning = "a row for each row and a column for each centre"
        return checked_result(caller, function(points, centers), shape, meaning)

    def piece_costs(self, piece: Rows, centers: Centers) -> Floats:
        costs = super().piece_costs(piece, centers)
        if not 0 <= costs.min() <= costs.max() < np.inf:
            row, center = np.argwhere(~((costs >= 0) & (costs < np.inf)))[0]
            cost = costs[row, center]
            fault = "NaN" if np.isnan(cost) else f"a negative value, {cost}," if cost < 0 else cost
            raise ValueError(
                f"the distances function {name_of(self.option.distances)} returned {fault} for "
                f"the row {brief(piece.data[row])} and the centre {brief(centers[center])}. "
                "Distances must be finite and zero or more; if rounding is the cause, clip them"
            )
        return costs

    def center(self, points: Floats, weights: Floats) -> Floats:
        function, (n, d) = self.option.center, points.shape
        caller = f"the center function {name_of(function)}"
        point = checked_result(caller, function(points, weights), (d,), "one value for each column")
        if not np.abs(point).max() <= MAX_VALUE:
            fault = "NaN" if np.isnan(point).any() else "a value that is infinite or too large"
            raise ValueError(f"{caller} returned {fault} for a cluster of {n} rows: {brief(point)}")
        return point

    def recenter(self, sums: MemberSums, centers: Centers) -> Centers:
        if self.option.center is None:
            return BaseMetric.recenter(self, sums, centers)
        return super().recenter(sums, centers)


class NamedMetric(FunctionMetric):
    """The metric for a `Metric` that pairs a built-in metric's distances with other centers."""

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
