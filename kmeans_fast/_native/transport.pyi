from kmeans_fast._native.moves import Moves
from kmeans_fast._types import Floats, Indices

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
