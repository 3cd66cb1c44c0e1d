from libc.stdint cimport int64_t

from kmeans_fast._core cimport Coordinates, Rows
from kmeans_fast.kernels.sparse cimport Matrix, Outlined, SparseJob
from kmeans_fast.kernels.task cimport Stripes


cdef class Outlines:
    cdef Outlined view
    cdef object divisors, watcher
    cdef object origin, squared_moves  # of an update: a weak reference to the old centres, and from those
    cdef list memory

    cdef remember(self, centers)


cdef class SparseRows:
    cdef Matrix view
    cdef Rows values
    cdef Coordinates coordinates
    cdef tuple indices
    cdef double row_work

    cdef Outlines outline(self, centers)
    cdef int64_t sweep(self, str kernel, SparseJob* job, double work_a_value) except -1
    cdef measure_by_columns(self, SparseJob* job)
    cdef Py_ssize_t screen(self, str kernel, SparseJob* job, centers) except -1


cdef Outlines blank_outlines(centers, Coordinates coordinates)
cdef Outlines outlines_of(centers, Coordinates coordinates, int n_threads)
cdef Stripes share_clusters(Py_ssize_t k, double values)
