from kmeans_fast._core import Rows
from kmeans_fast._types import Floats, Indices, Labels

def cluster_distances(
    rows: Rows, order: Labels, starts: Indices, weights: Floats, masses: Floats, manhattan: bool
) -> tuple[Floats, Floats]: ...
