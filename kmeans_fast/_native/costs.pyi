from collections.abc import Callable

from kmeans_fast._base.types import Centers, Floats, Indices, Labels
from kmeans_fast._core import DensePoints

class Costs:
    def __init__(
        self,
        points: DensePoints | None,
        all_costs: Callable[[slice | Indices], Floats] | None,
        n: int,
        d: int,
        centers: Centers,
        weights: Floats | None,
    ) -> None: ...
    def choose(self, prices: Floats, labels: Labels, margins: Floats) -> None: ...
