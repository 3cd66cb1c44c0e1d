"""The jobs of size limits: measuring rows against priced centres, and a step of a path search."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct PriceScreen:
    # Points are moved to an origin, scaled, and rounded to float32.
    const double* origin
    double scale
    const float* pairs  # the centres, two at a time, column by column; NULL for no screen
    const float* prices  # each less its slack; padded with infinity
    const float* slacks  # the errors that do not depend on the row
    double to_cost  # from a squared distance here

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
    double* margins  # the second choice is dearer by at least this
    PriceScreen screen

cdef struct RelaxJob:
    # One number for each node, padded with infinity. A reached node's are infinite too.
    Py_ssize_t n_nodes
    double* distances
    const double* prices
    const double* handicaps  # zero for a node that is short, and infinity for the others
    const double* steps  # the costs of going on from the node just reached
    double distance, price  # of that node
