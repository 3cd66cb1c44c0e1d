"""What each effort may spend on each stage of the search."""

from typing import NamedTuple


class Effort(NamedTuple):
    sample: float  # times the usual size
    pool: float  # likewise
    starts: int  # seedings, each relocated on its own
    patience: float  # failed swaps in a row that end a search, for each centre
    swap_work: float  # distances that a search may compute, for each row and centre of X
    swap_limit: float  # the most work in one sweep, above which centres breathe instead
    breaths: int
    notable: float  # the least gain, as a share of one cluster's cost, that counts as a success
    precision: float  # the gain, as a share of the inertia, at which a descent on the sample ends
    passes: int
    final_gain: float | None  # the same for the Lloyd stage; None leaves out its updates
    restarts: int  # in place of all that, for the metrics whose centres are not means
    solves_lines: bool = True  # whether one dimension is solved exactly
    polish: bool = False  # whether all starts are tried on the pool, and the best breathes there


EFFORTS = {
    "fast": Effort(0.5, 0.3, 1, 0.1, 0.1, 2e6, 2, 0.05, 3e-3, 2, None, 1, solves_lines=False),
    "normal": Effort(1, 1, 1, 0.4, 0.4, 8e6, 8, 0.02, 1e-3, 4, 4e-4, 3),
    "best": Effort(16, 8, 4, 30, 1000, 6e7, 40, 1e-4, 1e-6, 8, 1e-7, 16, polish=True),
}
