"""Dense rows under the Euclidean metric, or under cosine, which is Euclidean on unit rows."""

from kmeans_fast._assigners import nearest_center_assigner, ranker, seeding_suits_bytes
from kmeans_fast._block import Assigner, Block, Directions, Setting, Tally
from kmeans_fast._clock import Clock
from kmeans_fast._core import MAX_RANKED, DensePoints
from kmeans_fast._native.accumulator import accumulate
from kmeans_fast._native.seeding import Seeder
from kmeans_fast._types import Array, Centers, Floats, Labels, Ranking


class DenseBlock(Block):
    rows: DensePoints

    def __init__(
        self, data: Array, weights: Floats | None, setting: Setting, start: int = 0
    ) -> None:
        self.rows = DensePoints(data, setting.space.coordinates, setting.n_threads)
        self.vets_as_it_labels = setting.constrained is None
        super().__init__(data, weights, setting, start)

    def make_assigner(self, k: int, repeated: bool) -> Assigner:
        return nearest_center_assigner(self.rows, k, self.setting.max_memory if repeated else 0)

    def own_costs(self, centers: Centers, labels: Labels) -> Floats:
        return self.rows.own_costs(centers, labels, None, False)[0]

    def measure(self, centers: Centers, labels: Labels) -> tuple[Floats, float]:
        return self.rows.own_costs(centers, labels, self.weights, self.setting.space.squared)

    def all_costs(self, centers: Centers) -> Floats:
        return self.rows.all_costs(centers, False)

    def all_distances(self, centers: Centers) -> Floats:
        return self.rows.all_costs(centers, self.setting.space.squared)

    def nearest(self, centers: Centers, count: int) -> Ranking:
        if count <= MAX_RANKED:
            method = ranker(self.rows, len(centers), count)
            return method.nearest(centers, count, self.setting.space.squared)
        return super().nearest(centers, count)

    def tally(self, centers: Centers, before: Labels | None, labels: Labels, afresh: bool) -> Tally:
        return accumulate(self.rows, self.pull, centers, before, labels, afresh)

    def packed(self) -> Block:
        row_step, column_step = map(abs, self.data.strides)
        if self.d == 1 or row_step >= column_step:
            return self
        return type(self)(self.rows.packed(), self.weights, self.setting, self.start)

    def spread_seeds(self, first: int, uniforms: Floats, clock: Clock) -> list[int]:
        rounds, trials = uniforms.shape
        screened = seeding_suits_bytes(self.n, self.d, rounds, trials, self.setting.max_memory)
        return Seeder(self.rows, self.pull, len(uniforms) + 1, screened).seed(
            first, uniforms, clock
        )

    @property
    def suspect(self) -> bool:
        return self.rows.may_be_out_of_range or self.has_suspect_piece


class DirectionBlock(Directions, DenseBlock):
    """Dense rows under cosine."""
