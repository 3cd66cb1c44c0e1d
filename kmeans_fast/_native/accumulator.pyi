from collections.abc import Mapping
from typing import Self

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels
from kmeans_fast._core import Coordinates, DensePoints

class Accumulator:
    n_moved: int
    n_threads: int
    needs_recount: bool
    inertia: float
    costs: Floats
    weights: Floats
    max_row_cost: float
    def merge(self, other: Accumulator) -> Accumulator: ...
    def decay(self, factor: float | Floats) -> None: ...
    def grand_mean(self) -> Floats: ...
    def empty_clusters(self) -> list[int]: ...
    def update(self, centers: Centers) -> Centers: ...
    def largest_move(self, before: Centers, after: Centers) -> float: ...
    def to_arrays(self) -> dict[str, Array]: ...
    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], d: int, coordinates: Coordinates, n_threads: int = 1
    ) -> Self: ...

class DenseAccumulator(Accumulator):
    def merge(self, other: Accumulator) -> Self: ...
    def split(self, sources: Indices, targets: Indices) -> None: ...

def accumulate(
    points: DensePoints,
    weights: Floats | None,
    centers: Centers,
    before: Labels | None,
    labels: Labels,
    afresh: bool,
) -> DenseAccumulator: ...
