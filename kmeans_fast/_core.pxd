from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows cimport CentersView, DistanceJob, Nearest, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef class Centers:
    cdef readonly object stored
    cdef CentersView view
    cdef Rows rows
    cdef list memory

    cdef panels(self, Py_ssize_t n_rows)


cdef class Coordinates:
    cdef readonly object divisors
    cdef readonly bint unit, manhattan
    cdef const double[::1] padded_divisors
    cdef Centers newest, older

    cdef Centers blank(self, stored)
    cdef Centers place(self, stored, int n_threads=*)
    cdef remember(self, Centers centers)
    cpdef Rows few_rows(self, stored, array)


cdef class Rows:
    cdef readonly object data
    cdef readonly Coordinates coordinates
    cdef readonly int n_threads
    cdef RowsView view
    cdef Py_buffer buffer

    cdef Centers place(self, centers)
    cdef int threads_for(self, double work) noexcept
    cdef Stripes share(self, Py_ssize_t count, double work_each, Py_ssize_t longest=*) noexcept
    cdef read_into(self, double* out)
    cdef DistanceJob distance_job(self, Centers centers, double work_each) noexcept
    cdef bint is_outnumbered(self, Centers centers) noexcept
    cdef compare(self, Centers centers, bint halved, bint rooted)


cdef tuple open_ranking(Nearest* ranking, Py_ssize_t n, Py_ssize_t k, Py_ssize_t count)
