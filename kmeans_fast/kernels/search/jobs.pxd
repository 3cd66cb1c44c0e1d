"""The jobs that look for good centres: k-means++, principal axes, and swaps."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from kmeans_fast.kernels.assign.jobs cimport ByteCenters, ByteRows, Centering
from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView


cdef enum:
    MAX_TRIALS = 32  # one bit each

cdef struct SeedJob:
    RowsView* rows
    const double* weights  # or NULL
    CentersView seeds  # those chosen so far
    CentersView trials
    double* by_column  # the trials again, MAX_TRIALS to a column; NULL for wide rows
    Py_ssize_t winner  # the trial that has become the last seed, and has yet to take its rows
    double* costs  # for each row, at its nearest seed
    int32_t* labels
    uint32_t* closer_trials  # for each row, the trials that are closer
    double* safe_costs  # for each seed: none of its rows that costs less can be closer to a trial
    double* gains  # for each stripe, MAX_TRIALS
    double* potentials  # for each stripe, its weighted cost
    Centering centering
    ByteRows cache  # no bytes where they would not pay
    ByteCenters packed

cdef struct AxesJob:
    RowsView* rows
    CentersView centers
    const double* weights  # or NULL
    const Py_ssize_t* order  # the rows, cluster by cluster
    const Py_ssize_t* starts  # where each cluster starts in that
    double decay  # the share that the past keeps
    double* directions  # a padded row for each cluster, of length one; or of zeros
    double* spreads  # the weighted sum of the rows' squared distances along it

cdef struct Cluster:
    double weight, cost
    double reach  # the most that one of its points would save by leaving, at weight 1
    double heaviest  # of its points
    double merge_cost  # of joining its best neighbour
    int64_t changed, swept  # when, by the search's clock
    int32_t size

cdef struct SwapSearch:
    const double* points  # n rows of `width`
    const double* weights
    Py_ssize_t n, k, width
    int32_t* labels
    int32_t* following  # each cluster is a ring of points, closed by the entry n + cluster
    int32_t* preceding
    double* costs  # of each point at its centre
    double* centers
    Cluster* clusters
    int32_t* failures  # for each cluster: swaps into it, then swaps out of it, since it last changed
    int32_t* accepted_labels
    Cluster* accepted_clusters
    double* best_centers
    double best_cost
    double tolerance  # a swap may leave the cost this share above the best
    double notable  # and one that gains less than this share is no success
    double precision  # a round of sweeps that gains less than this share ends a descent
    double optimism  # and so does one that would need more rounds than this to reach the goal
    int64_t clock, round_began
    int64_t work, work_limit  # in distances
    int64_t trials, last_success, patience
    const double* uniforms  # three for each trial
    Py_ssize_t n_trials


cdef inline bint goes_on(const SwapSearch* search) noexcept nogil:
    return search.trials - search.last_success < search.patience and 0 < search.best_cost < INFINITY
