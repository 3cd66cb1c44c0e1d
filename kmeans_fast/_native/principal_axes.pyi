from kmeans_fast._core import DensePoints
from kmeans_fast._types import Centers, Floats, Indices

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
