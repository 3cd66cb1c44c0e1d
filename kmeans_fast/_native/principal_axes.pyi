from kmeans_fast._base.types import Centers, Floats, Indices
from kmeans_fast._core import DensePoints

class PrincipalAxes:
    directions: Floats
    spreads: Floats
    def __init__(self, k: int, d: int) -> None: ...
    def follow(
        self,
        rows: DensePoints,
        weights: Floats | None,
        centers: Centers,
        order: Indices,
        starts: Indices,
        decay: float,
    ) -> None: ...
