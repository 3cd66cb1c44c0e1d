"""Each cluster's longest axis."""

from kmeans_fast.kernels.rows cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct AxesJob:
    RowsView* rows
    CentersView centers
    const double* weights  # or NULL
    const Py_ssize_t* order  # the rows, cluster by cluster
    const Py_ssize_t* starts  # where each cluster starts in that
    double decay  # the share that the past keeps
    double* directions  # a padded row for each cluster, of length one; or of zeros
    double* spreads  # the weighted sum of the rows' squared distances along it
    Stripes clusters
