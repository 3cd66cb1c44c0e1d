"""What each effort may spend. `plan` turns that into budgets for one problem."""

from typing import Any, NamedTuple


class Effort(NamedTuple):
    """How hard to search. Work is counted in multiply-adds.

    Attributes
    ----------
    sample_factor, batch_factor
        These multiply the usual size of the sample, and the rows of all mini-batch steps.
    allowance
        Any input may have this much work in the swap search, since a few milliseconds cost nothing.
    swap_work
        The swap search may also do this much work for each row of X and each center.
    patience
        A swap search ends after about this many failed swaps in a row, per center.
    max_starts
        Its work is shared among at most this many starts.
    max_sweep_work
        If one sweep of the swap search would take more work, breathing is used instead.
    breaths
        Breathing splits and merges clusters at most this many times.
    min_gain
        Moving a center counts as a success if it saves this share of an average cluster's cost.
    tolerance
        Iterations within the search end when one gains less than this share of the inertia.
    net_gain
        The safety net labels all rows again only to gain more than this share of the inertia.
    final_gain
        The iterations on all rows end when one gains less than this share of the inertia. With
        None, there are no such iterations.
    restarts
        A metric whose centers are not means gets this many plain runs in place of the search.
    is_thorough
        If true, iterations run to the end, and the centers finally breathe on the whole pool.
    """

    sample_factor: float
    batch_factor: float
    allowance: float
    swap_work: float
    patience: float
    max_starts: int
    max_sweep_work: float
    breaths: int
    min_gain: float
    tolerance: float
    net_gain: float
    final_gain: float | None
    restarts: int
    is_thorough: bool


# Each field has its values for "fast", "normal" and "best", in that order.
BUDGETS: dict[str, tuple[Any, Any, Any]] = {
    "sample_factor": (0.5, 1, 16),
    "batch_factor": (0.2, 1, 4),
    "allowance": (2e6, 2e7, 1e8),
    "swap_work": (0.5, 1, 10_000),
    "patience": (0.1, 3, 14),
    "max_starts": (1, 4, 1),
    "max_sweep_work": (2e6, 8e6, 6e7),
    "breaths": (1, 5, 24),
    "min_gain": (0.05, 0.02, 1e-4),
    "tolerance": (3e-3, 1e-3, 1e-6),
    "net_gain": (0.03, 2e-3, 1e-5),
    "final_gain": (None, 4e-4, 1e-7),
    "restarts": (1, 3, 16),
    "is_thorough": (False, False, True),
}
EFFORTS = {
    name: Effort(**{field: values[column] for field, values in BUDGETS.items()})
    for column, name in enumerate(("fast", "normal", "best"))
}
