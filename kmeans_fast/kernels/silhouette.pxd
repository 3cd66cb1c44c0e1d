"""The job of summing the distances from every row to every cluster."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows cimport RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef enum:
    WIDEST_QUERY_TILE = 32  # rows; a stripe or a part is best a multiple of this

cdef struct PairsJob:
    RowsView* rows
    const int32_t* order  # the rows, cluster by cluster; a place is an index of this
    const double* weights  # by place
    bint manhattan
    const Py_ssize_t* starts  # the first place of each cluster, or of each part of one; then n
    Py_ssize_t count  # of those

    # For stripes of places, each against every cluster:
    Stripes stripes
    const double* masses  # the weight of each cluster
    double* own  # by place: the weighted sum of the distances to the row's own cluster
    double* other  # by place: the least mean distance to another cluster

    # For the two parts whose numbers add up to `round`, modulo `count`:
    Py_ssize_t round
    const Py_ssize_t* clusters  # of each part
    double* sums  # for each cluster, by place
