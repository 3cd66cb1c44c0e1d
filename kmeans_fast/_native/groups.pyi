from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels
from kmeans_fast._core import DensePoints

class ClusterCounts:
    costs: Floats
    sizes: Indices
    changed: Array
    n_moved: int
    def __init__(
        self,
        k: int,
        before: Labels | None,
        labels: Labels,
        weights: Floats | None,
        weighted_costs: Floats,
    ) -> None: ...

def count_labels(labels: Labels, k: int) -> Indices: ...
def group_by_label(
    labels: Labels,
    k: int,
    weights: Floats | None = None,
    wanted: Array | None = None,
    before: Labels | None = None,
) -> tuple[Indices, Indices]: ...
def medians(
    points: DensePoints, centers: Centers, weights: Floats | None, order: Indices, starts: Indices
) -> Centers: ...
