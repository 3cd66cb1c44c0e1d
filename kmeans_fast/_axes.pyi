from kmeans_fast._core import Rows
from kmeans_fast._types import Centers, Floats, Indices

class Axes:
    def __init__(self, k: int, d: int) -> None: ...
    @property
    def directions(self) -> Floats: ...
    @property
    def spreads(self) -> Floats: ...
    def follow(
        self,
        rows: Rows,
        weights: Floats | None,
        centers: Centers,
        order: Indices,
        starts: Indices,
        memory: float,
    ) -> None: ...
