"""The job of finding each cluster's weighted median."""

from kmeans_fast.kernels.rows cimport RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct MedianJob:
    RowsView* rows
    const double* weights  # or NULL
    const Py_ssize_t* members  # row numbers, cluster after cluster
    const Py_ssize_t* starts  # k + 1 places in `members`
    Stripes columns  # a task is one of these stripes, in one cluster
    double* medians  # k rows of d, which come in as guesses; a cluster without members keeps its own
