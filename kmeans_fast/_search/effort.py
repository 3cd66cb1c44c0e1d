"""What each effort may spend on each stage of the search."""

from typing import Any, NamedTuple


class Effort(NamedTuple):
    """The budget for each stage of the search. The module `pipeline` explains the stages.

    Attributes
    ----------
    sample_factor, pool_factor
        These multiply the usual sizes of the sample and of the pool.
    wide_pool_rows
        Where centers are many and wide, the pool is held to about this many rows per center, or
        to a fixed share of X if that is more.
    seed_rows
        k-means++ draws from at most this many rows per center, plus a fixed allowance.
    starts
        The swap search improves this many seedings, each on its own.
    patience
        A swap search ends after about this many failed swaps in a row, per center.
    swap_work
        A swap search may compute about this many distances for each row of X and each center.
    max_sweep_work
        If one sweep of the swap search would take more multiply-adds, breathing is used instead.
    breaths
        Breathing splits and merges clusters at most this many times.
    min_gain
        Moving a center counts as a success if it saves this share of an average cluster's cost.
    tolerance
        Iterations within the search end when one gains less than this share of the inertia.
    passes
        The mini-batch stage makes this many passes over the pool, or more if centers are many.
    final_gain
        The iterations on all rows end when one gains less than this share of the inertia. With
        None, the rows are labeled and the centers stay where the search left them.
    restarts
        A metric whose centers are not means gets this many plain runs in place of the search.
    solves_one_dimension
        If true, a single column is solved exactly instead of being searched.
    polish
        If true, every start is iterated on the pool, and the best one then breathes there.
    """

    sample_factor: float
    pool_factor: float
    wide_pool_rows: float
    seed_rows: float
    starts: int
    patience: float
    swap_work: float
    max_sweep_work: float
    breaths: int
    min_gain: float
    tolerance: float
    passes: int
    final_gain: float | None
    restarts: int
    solves_one_dimension: bool
    polish: bool


# Each field has its values for "fast", "normal" and "best", in that order.
BUDGETS: dict[str, tuple[Any, Any, Any]] = {
    "sample_factor": (0.5, 1, 16),
    "pool_factor": (0.3, 1, 8),
    "wide_pool_rows": (28, 1024, 8192),
    "seed_rows": (2, 8, 32),
    "starts": (1, 1, 2),
    "patience": (0.1, 0.4, 14),
    "swap_work": (0.1, 0.4, 300),
    "max_sweep_work": (2e6, 8e6, 6e7),
    "breaths": (1, 8, 24),
    "min_gain": (0.05, 0.02, 1e-4),
    "tolerance": (3e-3, 1e-3, 1e-6),
    "passes": (2, 4, 8),
    "final_gain": (None, 4e-4, 1e-7),
    "restarts": (1, 3, 16),
    "solves_one_dimension": (False, True, True),
    "polish": (False, False, True),
}
EFFORTS = {
    name: Effort(**{field: values[column] for field, values in BUDGETS.items()})
    for column, name in enumerate(("fast", "normal", "best"))
}
