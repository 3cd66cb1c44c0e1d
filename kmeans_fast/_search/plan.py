"""The plan of the default search: how much each stage may do, and on how many rows.

Every budget is worked out here, from the shape of the problem, the effort, and what a first look at
the rows shows. Nothing is timed, so one seed gives one result. Work is counted in multiply-adds, of
which a core does roughly five million in a millisecond. `pipeline` explains the stages.
"""

from math import sqrt
from typing import NamedTuple

from kmeans_fast._search.effort import Effort

DISTANCE_OVERHEAD = 24  # A distance is reckoned at this many multiply-adds, plus one per column.
MIN_THINNING = 1.5  # Rows are sampled only if there are this many times too many.
# Rows are mostly zeros if they have this many columns for each nonzero value. Otherwise, or if they
# would have at most MIN_DENSE_VALUES values, sparse ones are made dense for the search.
MOSTLY_ZEROS, MIN_DENSE_VALUES = 16, 1 << 20

# A mean of m rows costs 1/m more than the true mean. So this many rows per center place centers to
# within 3% of the inertia, which is enough to tell a good arrangement from a bad one.
SAMPLE_ROWS, MIN_SAMPLE_ROWS = 32, 1024
SEED_ROWS, MIN_SEED_ROWS = 8, 128  # Seeds need only fall in every group, so fewer rows will do.
NET_ROWS, MIN_NET_ROWS = 8, 256  # A group that has more rows than these is seldom missed.
NET_TRIALS = 32  # The net gives up when none of this many trial rows would pay as a center.
# Rival starts are compared on this many times the rows that they were fitted to.
JUDGING_FACTOR = 8
FINALISTS = 3  # Only this many are compared, since their costs on the sample rank them roughly.

# A swap search runs on one thread, which matters more as X grows. Smallness is one half at this
# many rows. It scales the search's sample and its longest sweep, the latter down to this share.
HALF_SMALL_ROWS, LARGE_SWEEP_SHARE = 100_000, 0.15
MIN_SWEEPS = 8  # The work of this many sweeps over the sample is enough to mend plain faults.
MAX_SWAP_WORK = 4.8e8  # Beyond this, a swap search finds too little for a tenth of a second.
# With few centers a swap is a drastic change, and fresh starts explore as well while they use more
# threads. So the work is shared among START_CENTERS / k starts.
START_CENTERS = 72
MIN_PATIENCE = 4  # A swap search goes on through at least this many failed swaps in a row.
# Breathing copes with uneven density, which matters less as centers grow many and wide, while its
# cost grows. Centers with this many values in all get half of the effort's breaths.
HALF_BREATHS_VALUES = 12_000
# Breathing is fast enough for this share of X, up to this many rows per center.
BREATHING_SHARE, BREATHING_ROWS = 1 / 64, 256
# A breath soon shows whether it will pay. Close rivals take longer, and a thorough search waits.
BREATH_ITERATIONS, JUDGING_ITERATIONS, MAX_ITERATIONS = 4, 8, 100

# In few columns centers creep towards their places, and rows are cheap. Narrowness is one half at
# this many columns. It adds steps, passes and momentum, and lessens the worth of reassignment.
HALF_NARROW_COLUMNS = 24
MIN_STEPS, WIDE_STEPS = 8, 40  # The narrowest rows get twice WIDE_STEPS.
WIDE_PASSES, NARROW_PASSES = 4, 10
WIDE_MOMENTUM, NARROW_MOMENTUM = 0.3, 0.7
# Plain k-means needs more iterations as k grows, so the steps can afford more passes over X. They
# get half of their most at this k. Few centers still get FEW_CENTERS_ROWS each, for precision.
HALF_PASSES_CENTERS, FEW_CENTERS_ROWS = 80, 4000
MIN_BATCHED_ROWS = 48  # Fewer rows per center leave too few steps in which to reassign centers.
MAX_BATCHED_ROWS = 20_000  # More rows per center than this would gain under 0.01%.
POOL_PASSES = 3  # Reading fewer rows this many times is nearly as good, and saves memory traffic.
STEP_WORK = 4e6  # A step with less work than this spends too much of its time on one thread.
HALF_RATE_ROWS = 4  # With this many rows per center, a batch is noisy enough to halve the step.
MEMORY_VALUES = 160  # A mean of fewer values than this is too noisy, so decay leaves this many.
MIN_EFFECTIVE_ROWS = 5  # With fewer rows per center than this, reassignment would follow noise.
UNEVEN_RATIO = 4  # Weights are uneven if there are this many times more rows than effective rows.
MAX_HARTIGAN_STEPS = 24  # More steps of annealing find little more in documents.
MAX_LIMITED_BREATHS = 100  # Each of these takes milliseconds, however few the rows.
LIMITED_BREATH_PASSES = 10  # A breath under size limits costs about this many passes.


class Survey(NamedTuple):
    """The shape of the problem, and what a first look at the pool shows."""

    n: int
    d: int
    k: int
    pool_rows: int
    effective_rows: float  # This many rows of equal weight would be worth as much as the pool.
    nonzeros: float  # A typical row has this many.

    @property
    def is_mostly_zeros(self) -> bool:
        return self.d > MOSTLY_ZEROS * self.nonzeros

    @property
    def suits_dense_kernels(self) -> bool:
        return not self.is_mostly_zeros or self.pool_rows * self.d <= MIN_DENSE_VALUES


class Descent(NamedTuple):
    """Lloyd iterations within the search. They end once one gains less than the share `gain`."""

    gain: float
    max_iter: int


class Swapping(NamedTuple):
    """The swap search. `work` is for each start, and the rest is as in `Effort`."""

    starts: int
    work: float
    patience: int
    min_gain: float
    tolerance: float
    is_thorough: bool


class Breathing(NamedTuple):
    """Breathing k-means. It ends early after `patience` failures in a row to move one center."""

    breaths: int
    patience: int
    min_gain: float
    descent: Descent


class Batching(NamedTuple):
    """The mini-batch steps.

    Attributes
    ----------
    steps, batches
        The number of steps, and that of the batches into which the pool is cut.
    rate
        At first, a step forgets this share of the earlier rows.
    memory
        A center forgets none while its weight is that of no more than this many rows.
    momentum
        Rows are labeled as if each center had already gone on by this share of its last move.
    reassigns
        If true, centers that do little are moved between steps.
    is_checked
        If true, the result is kept only if it lowers the inertia of the pool.
    """

    steps: int
    batches: int
    rate: float
    memory: float
    momentum: float
    reassigns: bool
    is_checked: bool


class Checking(NamedTuple):
    """The safety net."""

    rows: int  # It looks at this many of the worst-served rows.
    unsampled_rows: int  # A group of more rows than this is all but sure to have one in the pool.
    gain: float  # See `Effort.net_gain`.


class SearchPlan(NamedTuple):
    """The budgets of all stages, in their order. A stage whose budget is None is left out."""

    sample_rows: int
    seed_rows: int
    hartigan_steps: int | None  # These follow a random partition, if seeds explain too little.
    swapping: Swapping | None
    breathing: Breathing | None
    judging_rows: int
    judging: Descent
    batching: Batching | None
    polishing: Breathing | None
    net: Checking


def make_plan(survey: Survey, effort: Effort) -> SearchPlan:
    n, d, k, pool = survey[:4]
    can_move = k > 1 and survey.suits_dense_kernels
    # A small input gets a larger sample, up to all rows, so that close optima can be told apart.
    spare, row_work = effort.allowance * smallness(n), survey.nonzeros + DISTANCE_OVERHEAD
    affordable = int(spare / (MIN_SWEEPS * sweep_work(1, d, k)))
    sample = at_most(max(sample_size(k, effort), affordable), pool)
    if not (swapping := plan_swaps(n, sample, d, k, effort) if can_move else None):
        affordable = int(effort.sample_factor * min(BREATHING_SHARE * n, BREATHING_ROWS * k))
        sample = at_most(max(sample, affordable), pool)
    breaths = round(effort.breaths * HALF_BREATHS_VALUES / (HALF_BREATHS_VALUES + k * d))
    is_done = swapping is not None and sample == n
    breathes = can_move and breaths and not swapping
    hartigan_steps = int(effort.allowance * MIN_SWEEPS / (pool * k * row_work))
    polishes = effort.is_thorough and can_move and not is_done
    return SearchPlan(
        sample_rows=sample,
        seed_rows=seed_size(n, k, effort) if can_move else sample,  # No stage mends those.
        hartigan_steps=min(hartigan_steps, MAX_HARTIGAN_STEPS) if survey.is_mostly_zeros else None,
        swapping=swapping,
        breathing=plan_breaths(breaths, k, effort) if breathes else None,
        judging_rows=at_most(JUDGING_FACTOR * sample, pool),
        judging=plan_descent(effort.tolerance, JUDGING_ITERATIONS, effort),
        batching=None if is_done else plan_batches(survey, effort, can_move and not swapping),
        polishing=plan_breaths(effort.breaths, k, effort) if polishes else None,
        net=Checking(
            rows=max(NET_ROWS * k + MIN_NET_ROWS, int(spare / (NET_TRIALS * row_work))),
            unsampled_rows=NET_ROWS * n // pool,
            gain=effort.net_gain,
        ),
    )


def at_most(size: int, available: int) -> int:
    """Return the size of a sample, which takes all the available rows if they are not many more."""
    return size if available > MIN_THINNING * size else available


def sample_size(k: int, effort: Effort) -> int:
    return int(effort.sample_factor * (SAMPLE_ROWS * k + MIN_SAMPLE_ROWS))


def seed_size(n: int, k: int, effort: Effort) -> int:
    """Return how many rows to seed from. They stay a small part of X, as each one is slow."""
    most = effort.sample_factor**2 * SEED_ROWS * k
    return int(MIN_SEED_ROWS + max(2 * k, min(most, effort.sample_factor * n / SAMPLE_ROWS)))


def batched_rows(n: int, d: int, k: int, effort: Effort) -> float:
    """Return how many rows all the mini-batch steps label."""
    most = n * (WIDE_PASSES + (NARROW_PASSES - WIDE_PASSES) * narrowness(d))
    wanted = most * (k**3 / (k**3 + HALF_PASSES_CENTERS**3)) + FEW_CENTERS_ROWS * k
    usual = effort.batch_factor * min(wanted, most, MAX_BATCHED_ROWS * k)
    return max(usual, min(most, MIN_BATCHED_ROWS * k))


def pool_size(n: int, d: int, k: int, effort: Effort) -> int:
    """Return how many rows the pool should have. Cheap searches read each row only once."""
    passes = max(1, min(POOL_PASSES, POOL_PASSES * effort.batch_factor))
    return int(max(batched_rows(n, d, k, effort) / passes, sample_size(k, effort)))


def smallness(n: int) -> float:
    return HALF_SMALL_ROWS / (HALF_SMALL_ROWS + n)


def narrowness(d: int) -> float:
    return HALF_NARROW_COLUMNS / (HALF_NARROW_COLUMNS + d)


def sweep_work(n: int, d: int, k: int) -> float:
    """Estimate the work of one sweep of the swap search over n rows.

    In few dimensions a cluster has few neighbors, so a row is compared with few of the centers.
    """
    return n * (min(k, 10 + 3 * d) + k / 8) * (d + DISTANCE_OVERHEAD)


def plan_swaps(n: int, sample: int, d: int, k: int, effort: Effort) -> Swapping | None:
    """Return the swap search for a sample of n rows, or None if it would be too slow."""
    share = 1 if effort.is_thorough else max(smallness(n), LARGE_SWEEP_SHARE)
    if (sweep := sweep_work(sample, d, k)) > share * effort.max_sweep_work:
        return None
    work = effort.allowance + effort.swap_work * n * k
    starts = max(1, int(min(effort.max_starts, START_CENTERS / k, work / (MIN_SWEEPS * sweep))))
    work = min(MIN_SWEEPS * sweep + work / starts, MAX_SWAP_WORK)
    patience = int(MIN_PATIENCE + effort.patience * (k + MIN_PATIENCE) / starts)
    if effort.is_thorough:  # A second start guards against a poor first one.
        starts *= 2
    return Swapping(starts, work, patience, effort.min_gain, effort.tolerance, effort.is_thorough)


def plan_descent(gain: float, max_iter: int, effort: Effort) -> Descent:
    return Descent(gain, MAX_ITERATIONS if effort.is_thorough else max_iter)


def plan_breaths(breaths: int, k: int, effort: Effort) -> Breathing:
    """A breath needs only to show its worth, so its iterations may end sooner than others."""
    patience = min(k, max(2, breaths // 3))
    descent = plan_descent(3 * effort.tolerance, BREATH_ITERATIONS, effort)
    return Breathing(breaths, patience, effort.min_gain, descent)


def plan_batches(survey: Survey, effort: Effort, may_reassign: bool) -> Batching:
    n, d, k, pool, effective = survey[:5]
    total, narrow = batched_rows(n, d, k, effort), narrowness(d)
    # More rows are spent half on more steps, and half on larger ones.
    steps = WIDE_STEPS * (1 + narrow) * sqrt(effort.batch_factor)
    least = STEP_WORK / ((k + DISTANCE_OVERHEAD) * (survey.nonzeros + DISTANCE_OVERHEAD))
    batches = max(1, int(pool / max(total / steps, least, 2 * k)))
    rows = pool / batches
    momentum = WIDE_MOMENTUM + (NARROW_MOMENTUM - WIDE_MOMENTUM) * narrow
    return Batching(
        steps=max(MIN_STEPS, round(total / rows)),
        batches=batches,
        rate=rows / (rows + HALF_RATE_ROWS * k),
        memory=MEMORY_VALUES / d,
        momentum=momentum if survey.suits_dense_kernels else 0,  # It would copy huge centers.
        reassigns=may_reassign and narrow < 0.5 and effective >= MIN_EFFECTIVE_ROWS * k,
        is_checked=pool > UNEVEN_RATIO * effective,
    )


def plan_within_limits(n: int, d: int, k: int, effort: Effort) -> tuple[int, Breathing]:
    """Return the size of the sample on which centers breathe under size limits, and the breaths.

    No swap search can help there, so breathing gets its allowance.
    """
    size = at_most(sample_size(k, effort), n)
    breath_work = LIMITED_BREATH_PASSES * (STEP_WORK / 2 + size * k * (d + DISTANCE_OVERHEAD))
    affordable = (effort.allowance + effort.swap_work * n * k) * MIN_SWEEPS / breath_work
    breaths = min(int(affordable), MAX_LIMITED_BREATHS) + effort.breaths // 2
    return size, plan_breaths(breaths, k, effort)
