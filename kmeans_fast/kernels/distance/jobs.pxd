"""The jobs that measure exact distances, from rows to centers and between all pairs of rows."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView


cdef struct DistanceJob:
    RowsView* rows
    CentersView centers
    int32_t* labels  # (n,). Out for `exact_scan`, in for `own_costs`.
    double* out  # Out, (n,) for `own_costs`, otherwise (n, k). In for `rank_costs`.
    const double* weights  # In, (n,), or NULL.
    double* totals  # Out, (n_stripes,): each stripe's weighted sum of costs.
    bint halved, rooted  # These ask for `cost_of` unit rows, and then for square roots.
    RowsView* stored  # In, (k, d): the centers as they are stored.
    const double* panels  # In, (k // 8, width, 8), or NULL: the centers, transposed in groups of eight.

cdef struct SortedJob:
    RowsView* rows  # They have one column.
    const double* values  # In, (count,): the centers' distinct coordinates, in rising order.
    const Py_ssize_t* owners  # In, (count,): the first center that has each of them.
    Py_ssize_t count
    int32_t* labels  # Out, (n,).

cdef struct ShiftJob:
    CentersView old, new
    double largest  # In and out: the largest squared distance that a center moved.

cdef struct Nearest:
    int32_t* centers  # Out, (n, count): each row's nearest centers, the nearest first.
    double* costs  # Out, (n, count): their costs, or the square roots of those if `rooted` is set.
    Py_ssize_t count
    bint rooted

cdef struct RankJob:
    DistanceJob distances
    Nearest ranking

cdef enum:
    MAX_QUERY_TILE = 32  # A stripe or a part wastes no lanes if it has a multiple of this many rows.

cdef struct PairsJob:
    RowsView* rows
    const int32_t* order  # In, (n,): the row numbers, cluster by cluster. A place is an index into this.
    const double* weights  # In, (n,), by place.
    const Py_ssize_t* starts  # In, (count + 1,): the first place of each cluster or part, and then n.
    Py_ssize_t count  # This counts clusters for `pair_stripe`, and parts for `pair_parts`.

    # Only `pair_stripe` uses these.
    const double* masses  # In, (k,): each cluster's total weight.
    double* own  # Out, (n,), by place: the weighted sum of the distances to the row's own cluster.
    double* other  # Out, (n,), by place: the least mean distance to another cluster.

    # Only `pair_parts` uses these. It pairs the parts whose numbers add up to `round`, modulo `count`.
    Py_ssize_t round
    const Py_ssize_t* clusters  # In, (count,): the cluster that each part belongs to.
    double* sums  # In and out, (k, n), by place: the weighted sums of the distances to each cluster.
