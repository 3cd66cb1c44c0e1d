from kmeans_fast._base.types import Floats, Indices

def stratified(n: int, count: int, seed: int, turn: int, n_threads: int) -> Indices: ...
def by_chance(
    n: int,
    weights: Floats | None,
    costs: Floats | None,
    per_weight: float,
    per_cost: float,
    seed: int,
    n_threads: int,
) -> tuple[Indices, Floats]: ...
