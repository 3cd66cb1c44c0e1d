"""The job of summing the distances from every row to every cluster."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows cimport RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef enum:
    WIDEST_QUERY_TILE = 32  # rows; a stripe is best a multiple of this

cdef struct SilhouetteJob:
    RowsView* rows
    Stripes stripes  # of places in `order`
    const int32_t* order  # the rows, cluster by cluster
    const Py_ssize_t* starts  # each cluster's first place, and then n
    const double* weights  # by place
    const double* masses  # the weight of each cluster
    Py_ssize_t k
    bint manhattan
    double* own  # by place: the weighted sum of the distances to the row's own cluster
    double* other  # by place: the least mean distance to another cluster
