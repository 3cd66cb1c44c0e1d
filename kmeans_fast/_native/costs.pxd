"""The fields of `Costs`, which costs.pyx describes."""

from kmeans_fast._core cimport DensePoints, PlacedCenters
from kmeans_fast.kernels.assign.jobs cimport PriceFilter, PriceJob


cdef class Costs:
    cdef readonly Py_ssize_t n, k
    cdef Py_ssize_t batch  # One call of `of` takes at most this many rows.
    cdef object all_costs
    cdef object squared_lengths  # (k,): of the centers, in the filter's coordinates.
    cdef const double[:, ::1] table  # (n, k): the callback's unweighted costs, or None if they are not kept.
    cdef DensePoints rows
    cdef PlacedCenters placed
    cdef PriceJob job
    cdef list memory

    cdef set_filter_prices(self, PriceFilter* filter, prices, list memory)
    cdef double* of(self, const Py_ssize_t* listed, Py_ssize_t count) except NULL nogil
    cdef int call_back(self, const Py_ssize_t* listed, Py_ssize_t count) except -1
