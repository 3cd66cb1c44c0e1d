from kmeans_fast._base.types import Centers, Floats, Indices
from kmeans_fast._core import DensePoints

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
