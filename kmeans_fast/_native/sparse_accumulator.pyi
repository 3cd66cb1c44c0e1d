from kmeans_fast._native.accumulator import Accumulator, DenseAccumulator
from kmeans_fast._native.sparse_points import SparsePoints
from kmeans_fast._types import Centers, Floats, Labels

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
