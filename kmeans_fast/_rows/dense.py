"""Rows in a NumPy array of any real type and layout."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels
from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._native.accumulator import Accumulator, accumulate
from kmeans_fast._rows.assigners import choose_assigner
from kmeans_fast._rows.base import Assigner, Resources, Rows, View
from kmeans_fast._rows.moments import Moments, dense_moments

ONE_THREAD = Resources(n_threads=1)
AS_STORED = Coordinates(None, False)


def gathered(array: Array, numbers: Indices, resources: Resources) -> Array:
    """Return `array[numbers]`, on all threads. The numbers are contiguous intp, and unchecked."""
    return DensePoints(array, AS_STORED, resources.n_threads).gather(numbers)


class DenseRows(Rows):
    @classmethod
    def of(cls, points: DensePoints) -> Self:
        """Return the rows that these points read, without opening them a second time."""
        rows = cls(points.data, None, ONE_THREAD)
        rows.views[points.coordinates] = View(points)
        return rows

    def open(self, coordinates: Coordinates) -> DensePoints:
        return DensePoints(self.data, coordinates, self.resources.n_threads)

    def dense_points(self, coordinates: Coordinates) -> DensePoints:
        points: DensePoints = self.view(coordinates).points
        return points

    def gather(self, numbers: Indices) -> Array:
        return gathered(self.data, numbers, self.resources)

    def packed(self) -> Self:
        row_step, column_step = map(abs, self.data.strides)
        if self.d == 1 or row_step >= column_step:
            return self
        data = self.open(AS_STORED).gather()
        return type(self)(data, self.weights, self.resources, self.start)

    def assigner(self, coordinates: Coordinates, k: int, repeated: bool) -> Assigner:
        max_memory = self.resources.max_memory if repeated else 0
        return choose_assigner(self.dense_points(coordinates), k, max_memory)

    def accumulate(
        self,
        coordinates: Coordinates,
        weights: Floats | None,
        centers: Centers,
        before: Labels | None,
        labels: Labels,
        afresh: bool,
    ) -> Accumulator:
        return accumulate(self.dense_points(coordinates), weights, centers, before, labels, afresh)

    def dense(self) -> Array:
        return np.asarray(self.data)

    def stored_alike(self, array: Array, weights: Floats | None) -> Self:
        return type(self)(array, weights, self.resources)

    def projected(self, coordinates: Coordinates) -> Floats:
        return self.dense_points(coordinates).read()

    def relative_to(self, origin: Floats, coordinates: Coordinates) -> tuple[Floats, Floats]:
        return self.projected(coordinates) - origin, np.zeros(self.d)

    def as_centers(self, coordinates: Coordinates, dtype: np.dtype[Any]) -> Centers:
        if not coordinates.unit:  # Dividing by the scale and multiplying again would round.
            return np.array(self.data, dtype, order="C")
        centers, scale = np.empty((self.n, self.d), dtype), coordinates.divisors
        for place, piece in self.pieces(self.d):
            points = piece.projected(coordinates)
            centers[place] = points if scale is None else points * scale
        return centers

    def moments(self) -> Moments:
        pieces = (piece for _, piece in self.pieces(16 * self.d))  # Small ones stay in the cache.
        return Moments.total(self.d, (dense_moments(p.data, p.weights) for p in pieces))

    def column_minima(self, function: Callable[[Array], Floats], columns: Indices) -> Floats:
        return np.asarray(function(self.data[:, columns]).min(axis=0, initial=np.inf))

    def failures(
        self, test: Callable[[Floats], Array], scale: Floats | None
    ) -> tuple[Array, Array]:
        rows, columns = test(self.projected(Coordinates(scale, False))).nonzero()
        return rows, columns
