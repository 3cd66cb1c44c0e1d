from kmeans_fast._native.costs import Costs
from kmeans_fast._types import Floats, Indices, Labels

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
