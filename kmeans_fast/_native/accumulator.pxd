"""The fields and C methods of the classes in accumulator.pyx, which documents them."""

from kmeans_fast._core cimport Coordinates
from kmeans_fast.kernels.update.jobs cimport SumsHeader


cdef class Accumulator:
    cdef object table  # float64, with one row for each cluster: a SumsHeader, then (2, width) sums.
    cdef SumsHeader* first_header
    cdef Py_ssize_t k, d, width
    cdef Coordinates coordinates
    cdef public int n_threads
    cdef public Py_ssize_t n_moved
    cdef bint is_inexact  # It is true if rows that were removed may have left rounding errors in the sums.
    cdef double max_inertia  # This is the highest inertia that any update has started from.

    cdef prepare(self, table, Py_ssize_t d, Coordinates coordinates, int n_threads)
    cdef SumsHeader* header(self, Py_ssize_t cluster) noexcept
    cdef headers(self)
    cdef load_headers(self, arrays)
    cdef check_shape(self, Py_ssize_t k, Py_ssize_t d)


cdef class DenseAccumulator(Accumulator):
    cdef add(self, SumsHeader* sources, Py_ssize_t n_sources)
    cdef column_sums(self)
