from kmeans_fast._core cimport DensePoints, PlacedCenters
from kmeans_fast.kernels.assign.jobs cimport PriceFilter, PriceJob


cdef class Costs:
    cdef readonly Py_ssize_t n, k
    cdef Py_ssize_t batch  # the most rows that one call of `of` takes
    cdef object all_costs
    cdef object squared_lengths  # of the filter's centres
    cdef const double[:, ::1] table
    cdef DensePoints rows
    cdef PlacedCenters placed
    cdef PriceJob job
    cdef list memory

    cdef set_filter_prices(self, PriceFilter* filter, prices, list memory)
    cdef double* of(self, const Py_ssize_t* listed, Py_ssize_t count) except NULL nogil
    cdef int call_back(self, const Py_ssize_t* listed, Py_ssize_t count) except -1
