"""The state of a local search on a few thousand points."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t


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
