from typing import Any

from kmeans_fast._base.types import Centers, Labels, Ranking
from kmeans_fast._core import DensePoints

class Queried:
    calls: int
    choice: Any
    doubts: float
    singles: float
    def setup_share(self, n_components: int = 0) -> float: ...

def forecast(rows: DensePoints, centers: Centers) -> Queried: ...
def set_reach_factor(factor: float) -> None: ...

class ByteQueries:
    n_components: int
    doubts: float
    singles: float
    def __init__(self, rows: DensePoints, n_components: int = 0) -> None: ...
    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None: ...
    def nearest(self, centers: Centers, count: int, rooted: bool) -> Ranking: ...
