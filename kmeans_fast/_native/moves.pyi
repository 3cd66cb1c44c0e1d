from kmeans_fast._base.types import Floats, Indices, Labels
from kmeans_fast._native.costs import Costs

class Moves:
    def __init__(
        self,
        costs: Costs,
        prices: Floats,
        labels: Labels,
        margins: Floats,
        sizes: Indices,
        excess: int,
    ) -> None: ...
