from typing import Protocol

from kmeans_fast._base.types import Floats
from kmeans_fast._core import DensePoints

class Clock(Protocol):
    def tick(self, stage: str, /) -> bool: ...

class Seeder:
    def __init__(
        self, rows: DensePoints, weights: Floats | None, k: int, filtered: bool
    ) -> None: ...
    def seed(self, first: int, uniforms: Floats, clock: Clock) -> list[int]: ...
