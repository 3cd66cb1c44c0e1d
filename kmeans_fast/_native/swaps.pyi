from kmeans_fast._base.types import Centers, Floats
from kmeans_fast._core import DensePoints

class SwapSearches:
    work: int
    def __init__(
        self,
        rows: DensePoints,
        weights: Floats | None,
        starts: list[Centers],
        patience: int,
        notable: float,
        precision: float,
        thorough: bool,
    ) -> None: ...
    def advance(self, uniforms: Floats, work_limit: int) -> bool: ...
    def results(self) -> list[tuple[float, Floats]]: ...
