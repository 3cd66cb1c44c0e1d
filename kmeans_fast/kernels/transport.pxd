"""The job of measuring rows against centres that each charge a price."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct PriceJob:
    RowsView* rows  # or NULL, if the costs are given
    CentersView centers
    const double* panels  # the centres again: eight at a time, column by column
    double* costs  # k for each row: given to `choose_cheapest`, or made by `listed_costs`
    Stripes stripes
    const Py_ssize_t* listed
    const double* weights  # or NULL
    const double* prices  # padded with infinity
    int32_t* labels
    double* margins  # by how much the second choice is dearer
