"""The jobs that look for good centers: draws, k-means++, principal axes, and swaps.

In the shapes, n counts rows, k counts clusters, and `width` is the padded length of a row. A stripe is the
range of rows that one task covers. In k-means++, a seed is a center that has been chosen, and a trial is a
candidate for the next seed.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from kmeans_fast.kernels.assign.jobs cimport ByteCenters, ByteRows, Centering
from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView


cdef enum:
    MAX_TRIALS = 32  # Each trial takes one bit of a uint32.

cdef struct StrataJob:
    Py_ssize_t n, count  # The n rows are cut into `count` runs of nearly equal length, the strata.
    uint64_t seed  # It chooses a row of each stratum.
    Py_ssize_t turn  # The choice moves on by this many rows, and wraps around within the stratum.
    Py_ssize_t* numbers  # Out, (count,).

cdef struct ChanceJob:
    const double* weights  # In, (n,), or NULL.
    const double* costs  # In, (n,), or NULL.
    double per_weight, per_cost  # A row's chance is the greater of its weight and weighted cost, times these.
    uint64_t seed
    Py_ssize_t* places  # (n_stripes,). Out: how many rows each stripe gives. Then in: where those go.
    Py_ssize_t* numbers  # Out, (m,): the rows that were drawn; or NULL, to count them.
    double* new_weights  # Out, (m,): their weights divided by their chances.

cdef struct SeedJob:
    RowsView* rows
    const double* weights  # In, (n,), or NULL.
    CentersView seeds  # In, (seeds.k, width): the seeds chosen so far.
    CentersView trials  # In, (trials.k, width).
    double* by_column  # In and out, (width, MAX_TRIALS): the trials transposed. NULL if wide or filtered.
    uint32_t winners  # These trials have become the last seeds, in order, and have yet to take their rows.
    bint has_costs  # If it is set, `costs` come filled in, and seed 0 stands for the centers that gave them.
    double* costs  # In and out, (n,): each row's unweighted cost at its nearest seed.
    int32_t* labels  # In and out, (n,): each row's nearest seed.
    uint32_t* closer_trials  # In and out, (n,): a bit for each trial that is closer than that seed.
    double* safe_costs  # In and out, (k,): a seed's rows that cost no more cannot be closer to a trial.
    double* gains  # In and out, (n_stripes, MAX_TRIALS): the weighted cost that each trial would save.
    double* potentials  # Out, (n_stripes,): each stripe's weighted cost.
    Centering centering
    ByteRows cache  # In and out: the rows as bytes. Its `bytes` is NULL where the filter would not pay.
    ByteCenters packed  # In and out: the trials as bytes.

cdef struct AxesJob:
    RowsView* rows
    CentersView centers
    const double* weights  # In, (n,), or NULL.
    const Py_ssize_t* order  # In, (n,): the row numbers, grouped by cluster.
    const Py_ssize_t* starts  # In, (k + 1,): where each cluster starts in `order`.
    double decay  # Earlier batches keep this share of their weight.
    double* directions  # In and out, (k, width): each of length one, or all zeros if there is none yet.
    double* spreads  # In and out, (k,): the weighted sum of the rows' squared offsets along the direction.

cdef struct Cluster:
    double weight, cost
    double reach  # None of its points would save more than this by leaving, per unit of weight.
    double heaviest  # This is the largest weight among its points.
    double merge_cost  # Merging it with its best neighbor would add this much cost.
    int64_t changed, swept  # The search's clock showed these times at its last change and its last sweep.
    int32_t size

cdef struct SwapSearch:
    const double* points  # In, (n, width).
    const double* weights  # In, (n,): all positive.
    Py_ssize_t n, k, width
    int32_t* labels  # In and out, (n,).
    # In and out, (n + k,): a ring of points for each cluster, closed by entry n + cluster.
    int32_t* following
    int32_t* preceding  # In and out, (n + k,): the same rings, backwards.
    double* costs  # In and out, (n,): each point's squared distance to its center.
    double* centers  # In and out, (k, width).
    Cluster* clusters  # In and out, (k,).
    int32_t* failures  # In and out, (2, k): swaps into each cluster, then out of it, since it last improved.
    int32_t* accepted_labels  # In and out, (n,): the labels after the last accepted swap.
    Cluster* accepted_clusters  # In and out, (k,): the clusters after that swap.
    double* best_centers  # Out, (k, width): the centers that had `best_cost`.
    double best_cost
    double tolerance  # An accepted swap may leave the cost above the best by this share.
    double notable  # A swap counts as a success only if it gains more than this share.
    double precision  # A descent ends when a round of sweeps gains less than this share.
    double optimism  # It also ends if, at its present pace, it needs more rounds than this to reach its goal.
    int64_t clock, round_began  # The clock ticks at each sweep and at the end of each round of sweeps.
    int64_t work, work_limit  # Work is counted in distances.
    int64_t trials, last_success, patience  # The search ends after `patience` trials without a success.
    const double* uniforms  # In, (n_trials, 3): random numbers in [0, 1).
    Py_ssize_t n_trials


cdef inline bint goes_on(const SwapSearch* search) noexcept nogil:
    """Return whether the search still has patience, and a finite, positive cost to lower."""
    return search.trials - search.last_success < search.patience and 0 < search.best_cost < INFINITY
