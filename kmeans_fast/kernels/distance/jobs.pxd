"""The jobs that measure canonical distances: to centres, and between all pairs of rows."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView


cdef struct DistanceJob:
    RowsView* rows
    CentersView centers
    int32_t* labels
    double* out
    const double* weights  # or NULL
    double* totals  # for each stripe
    bint halved, rooted  # what is done to all squared distances
    RowsView* stored  # the centres as they are stored
    const double* panels  # the centres again, eight at a time and column by column; or NULL

cdef struct ShiftJob:
    CentersView old, new
    double largest  # squared

cdef struct Nearest:
    # Each row's `count` nearest centres, and their costs or the roots of those.
    int32_t* centers
    double* costs
    Py_ssize_t count
    bint rooted

cdef struct RankJob:
    DistanceJob distances
    Nearest ranking

cdef enum:
    WIDEST_QUERY_TILE = 32  # rows; a stripe or a part is best a multiple of this

cdef struct PairsJob:
    RowsView* rows
    const int32_t* order  # the rows, cluster by cluster; a place is an index of this
    const double* weights  # by place
    const Py_ssize_t* starts  # the first place of each cluster, or of each part of one; then n
    Py_ssize_t count  # of those

    # For stripes of places, each against every cluster:
    const double* masses  # the weight of each cluster
    double* own  # by place: the weighted sum of the distances to the row's own cluster
    double* other  # by place: the least mean distance to another cluster

    # For the two parts whose numbers add up to `round`, modulo `count`:
    Py_ssize_t round
    const Py_ssize_t* clusters  # of each part
    double* sums  # for each cluster, by place
