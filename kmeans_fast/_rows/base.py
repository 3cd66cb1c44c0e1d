"""What dense and sparse rows have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels
from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._inputs.arrays import MAX_VALUE, MIN_SPREAD
from kmeans_fast._native.accumulator import Accumulator
from kmeans_fast._rows.moments import Moments

# A temporary array of this many elements hides Python's overhead, and takes little memory.
PIECE_ELEMENTS = 1 << 20


class Resources(NamedTuple):
    """What the kernels may use on some rows. Neither changes any result."""

    n_threads: int = 1
    max_memory: int | None = None  # With None, the budget follows from the size of the rows.


class Assigner(Protocol):
    """A way to label rows, which may keep bounds from one call to the next."""

    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> Floats | None:
        """Fill `labels`. `before` is this assigner's last answer, and may be the same array.

        An assigner that had to compute each row's cost returns those, to save doing it again.
        """


class OutOfRange(ValueError):
    """Some value is NaN, infinite or too large. The source catches this, and says where."""


@dataclass(slots=True)
class View:
    """Some rows in one system of coordinates, and what has been learnt about them there."""

    points: Any  # These are the compiled DensePoints or SparsePoints.
    is_in_range: bool = False
    effective_weights: tuple[Floats | None] | None = None  # A metric may cache its own here.


class Rows(ABC):
    """Rows of numbers with their weights. `start` is the number of the first in its source."""

    # Size limits, and centers that are not means, need dense rows in memory. Any other storage
    # gives its name here, for the message that refuses them.
    restriction: str | None = None

    def __init__(
        self, data: Any, weights: Floats | None, resources: Resources, start: int = 0
    ) -> None:
        self.data, self.weights, self.resources, self.start = data, weights, resources, start
        self.n: int = data.shape[0]
        self.d: int = data.shape[1]
        self.views: dict[Coordinates, View] = {}

    @property
    def row_size(self) -> int:
        """How many numbers a typical row stores."""
        return self.d

    @property
    def row_bytes(self) -> int:
        """About how much memory a row takes in a sample, with its weight and its number."""
        return int(16 + self.data.dtype.itemsize * self.row_size)

    @cached_property
    def significant_weights(self) -> Floats | None:
        """The weights, with zero for those so small that their products would underflow."""
        weights = self.weights
        if weights is None or not ((weights > 0) & (weights < MIN_SPREAD)).any():
            return weights
        return np.where(weights < MIN_SPREAD, 0.0, weights)

    def with_weights(self, weights: Floats | None) -> Self:
        return type(self)(self.data, weights, self.resources, self.start)

    def take(self, selection: Indices | slice) -> Self:
        weights = None if self.weights is None else np.ascontiguousarray(self.weights[selection])
        return type(self)(self.select(selection), weights, self.resources)

    def gather(self, numbers: Indices) -> Any:
        """Return a copy of these rows' data. The numbers are contiguous intp, and unchecked."""
        return self.select(numbers)

    def pieces(self, width: int) -> Iterator[tuple[slice, Self]]:
        """Yield consecutive parts and their places, for work that takes `width` numbers a row."""
        length = max(1, PIECE_ELEMENTS // width)
        for first in range(0, self.n, length):
            place = slice(first, min(first + length, self.n))
            yield place, self.take(place)

    def view(self, coordinates: Coordinates) -> View:
        if (view := self.views.get(coordinates)) is None:
            view = self.views[coordinates] = View(self.open(coordinates))
        return view

    def extremes(self, scale: Floats | None) -> Floats:
        """Return the least and the greatest of each scaled column, or raise `OutOfRange`."""
        extremes: Floats = self.open(Coordinates(scale, False)).extremes()
        if not -MAX_VALUE <= extremes[0].min() <= extremes[1].max() <= MAX_VALUE:
            raise OutOfRange
        return extremes

    def check_range(self, coordinates: Coordinates) -> None:
        """Raise `OutOfRange` if any value is. The rows are read only the first time."""
        if self.n and not (view := self.view(coordinates)).is_in_range:
            self.extremes(coordinates.divisors)
            view.is_in_range = True

    def select(self, selection: Indices | slice) -> Any:
        return self.data[selection]

    def packed(self) -> Self:
        """Return the rows in a layout that suits passes which read scattered rows."""
        return self

    def dense_points(self, coordinates: Coordinates) -> DensePoints | None:
        """Return the rows as the dense kernels read them, or None if those cannot."""
        return None

    def capped_costs(self, coordinates: Coordinates, centers: Centers, caps: Floats) -> Floats:
        """Return k x n costs: each row's at each center, or the row's cap if that is less."""
        costs: Floats = self.view(coordinates).points.all_costs(centers, False)
        return np.minimum(costs.T, caps, order="C")

    @abstractmethod
    def open(self, coordinates: Coordinates) -> Any:
        """Return a new compiled object that reads the rows in these coordinates."""

    @abstractmethod
    def assigner(self, coordinates: Coordinates, k: int, repeated: bool) -> Assigner:
        """Return the fastest way to find each row's closest center, for one pass or for many."""

    @abstractmethod
    def accumulate(
        self,
        coordinates: Coordinates,
        weights: Floats | None,
        centers: Centers,
        before: Labels | None,
        labels: Labels,
        afresh: bool,
    ) -> Accumulator:
        """Return each cluster's weighted sum of rows, or unless `afresh` only its last change."""

    @abstractmethod
    def dense(self) -> Array:
        """Return the rows as an array, which the caller must not change."""

    @abstractmethod
    def stored_alike(self, array: Array, weights: Floats | None) -> Self:
        """Return an array as rows that are stored as these are, so that their sums can merge."""

    @abstractmethod
    def projected(self, coordinates: Coordinates) -> Any:
        """Return the rows in these coordinates, in float64. Sparse rows stay sparse."""

    @abstractmethod
    def relative_to(self, origin: Floats, coordinates: Coordinates) -> tuple[Any, Floats]:
        """Return a matrix and a vector whose difference is the projected rows less the origin."""

    @abstractmethod
    def as_centers(self, coordinates: Coordinates, dtype: np.dtype[Any]) -> Centers:
        """Return a center on each row, in the units of the data."""

    @abstractmethod
    def moments(self) -> Moments:
        """Return the weighted mean and deviation of each column, before any scaling."""

    @abstractmethod
    def column_minima(self, function: Callable[[Array], Floats], columns: Indices) -> Floats:
        """Return the least value of a function in these columns. It must be infinite at zero."""

    @abstractmethod
    def failures(
        self, test: Callable[[Floats], Array], scale: Floats | None
    ) -> tuple[Array, Array]:
        """Return the row and the column of each scaled value for which a test is true."""
