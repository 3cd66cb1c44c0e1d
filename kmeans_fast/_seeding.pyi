from kmeans_fast._clock import Clock
from kmeans_fast._core import Rows
from kmeans_fast._types import Floats

class Seeder:
    def __init__(self, rows: Rows, weights: Floats | None, k: int, screened: bool) -> None: ...
    def seed(self, first: int, uniforms: Floats, clock: Clock) -> list[int]: ...
