from typing import Protocol

from kmeans_fast._base.types import Floats, Random
from kmeans_fast._core import DensePoints

class Clock(Protocol):
    def tick(self, stage: str, /) -> bool: ...

class Seeder:
    gain: float
    def __init__(
        self, rows: DensePoints, weights: Floats | None, k: int, filtered: bool
    ) -> None: ...
    def add(
        self,
        start: int | Floats,
        floors: Floats,
        trials: int,
        batched: bool,
        random: Random,
        clock: Clock,
    ) -> list[int]: ...
