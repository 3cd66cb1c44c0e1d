from kmeans_fast._core import DensePoints
from kmeans_fast._types import Centers, Floats, Indices

class PrincipalAxes:
    def __init__(self, k: int, d: int) -> None: ...
    @property
    def directions(self) -> Floats: ...
    @property
    def spreads(self) -> Floats: ...
    def follow(
        self,
        rows: DensePoints,
        weights: Floats | None,
        centers: Centers,
        order: Indices,
        starts: Indices,
        decay: float,
    ) -> None: ...
