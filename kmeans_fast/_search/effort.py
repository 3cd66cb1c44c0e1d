"""What each effort may spend on each stage of the search."""

from typing import NamedTuple


class Effort(NamedTuple):
    sample: float  # times the usual size
    pool: float  # likewise
    wide_pool: float  # its most rows for each centre, where centres are many and wide
    seed_rows: float  # the most rows for each centre that seeds are drawn from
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
    solves_one_dimension: bool = True  # whether one dimension is solved exactly
    polish: bool = False  # whether all starts are tried on the pool, and the best breathes there


EFFORTS = {
    "fast": Effort(
        sample=0.5,
        pool=0.3,
        wide_pool=28,
        seed_rows=2,
        starts=1,
        patience=0.1,
        swap_work=0.1,
        swap_limit=2e6,
        breaths=1,
        notable=0.05,
        precision=3e-3,
        passes=2,
        final_gain=None,
        restarts=1,
        solves_one_dimension=False,
    ),
    "normal": Effort(
        sample=1,
        pool=1,
        wide_pool=1024,
        seed_rows=8,
        starts=1,
        patience=0.4,
        swap_work=0.4,
        swap_limit=8e6,
        breaths=8,
        notable=0.02,
        precision=1e-3,
        passes=4,
        final_gain=4e-4,
        restarts=3,
    ),
    "best": Effort(
        sample=16,
        pool=8,
        wide_pool=8192,
        seed_rows=32,
        starts=2,
        patience=14,
        swap_work=300,
        swap_limit=6e7,
        breaths=24,
        notable=1e-4,
        precision=1e-6,
        passes=8,
        final_gain=1e-7,
        restarts=16,
        polish=True,
    ),
}
