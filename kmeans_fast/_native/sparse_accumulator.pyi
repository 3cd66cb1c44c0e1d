from kmeans_fast._base.types import Centers, Floats, Labels
from kmeans_fast._native.accumulator import Accumulator, DenseAccumulator
from kmeans_fast._native.sparse_points import SparsePoints

class SparseAccumulator(Accumulator):
    def to_dense(self) -> DenseAccumulator: ...

def accumulate(
    points: SparsePoints,
    weights: Floats | None,
    centers: Centers,
    before: Labels | None,
    labels: Labels,
    afresh: bool,
) -> SparseAccumulator: ...
