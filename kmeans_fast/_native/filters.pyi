from kmeans_fast._base.types import Centers, Labels, Ranking
from kmeans_fast._core import DensePoints

def set_error_factor(factor: float) -> None: ...

class Filter:
    passes: int
    filtered: int
    examined: int
    rechecked: int
    def assign(self, centers: Centers, before: Labels | None, labels: Labels) -> None: ...

class FloatFilter(Filter):
    def __init__(self, rows: DensePoints, k: int, bounded: bool) -> None: ...
    def nearest(self, centers: Centers, count: int, rooted: bool) -> Ranking: ...

class ByteFilter(Filter):
    def __init__(self, rows: DensePoints, order: Labels, max_groups: int, cached: bool) -> None: ...
