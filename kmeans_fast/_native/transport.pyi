from kmeans_fast._base.types import Floats, Indices
from kmeans_fast._native.moves import Moves

class Network:
    def __init__(
        self,
        moves: Moves,
        prices: Floats,
        least: Indices,
        most: Indices,
        sizes: Indices,
        intake: Indices,
    ) -> None: ...
    def balance(self) -> None: ...
