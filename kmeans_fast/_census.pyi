from kmeans_fast._core import Rows
from kmeans_fast._types import Array, Centers, Floats, Indices, Labels

class Census:
    labels: Labels
    pull: Floats | None
    costs: Floats
    sizes: Indices
    changed: Array
    n_moved: int
    def __init__(
        self,
        k: int,
        before: Labels | None,
        labels: Labels,
        pull: Floats | None,
        weighted_costs: Floats,
    ) -> None: ...
    def group(self, wanted: Array) -> tuple[Indices, Indices]: ...
    def medians(self, rows: Rows, centers: Centers, wanted: Array) -> Centers: ...
