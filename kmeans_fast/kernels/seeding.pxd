"""The jobs of greedy k-means++."""

from libc.stdint cimport int32_t, uint32_t

from kmeans_fast.kernels.rows cimport CentersView, RowsView
from kmeans_fast.kernels.screens cimport ByteCenters, ByteRows, Frame
from kmeans_fast.kernels.task cimport Stripes


cdef enum:
    MAX_TRIALS = 32  # one bit each

cdef struct SeedJob:
    RowsView* rows
    const double* weights  # or NULL
    Stripes stripes
    CentersView seeds  # those chosen so far
    CentersView trials
    double* by_column  # the trials again, MAX_TRIALS to a column; NULL for wide rows
    Py_ssize_t winner  # the trial that has become the last seed, and has yet to take its rows
    double* costs  # for each row, at its nearest seed
    int32_t* labels
    uint32_t* wooers  # for each row, the trials that are closer
    double* safe_costs  # for each seed: none of its rows that costs less can be closer to a trial
    double* gains  # for each stripe, MAX_TRIALS
    double* potentials  # for each stripe, its weighted cost
    Frame frame
    ByteRows cache  # no bytes where they would not pay
    ByteCenters packed
