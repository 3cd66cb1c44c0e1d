"""The fields of `SparseLayout` and `SparsePoints`, which sparse_points.pyx describes."""

from libc.stdint cimport int64_t

from kmeans_fast._core cimport Coordinates, DensePoints
from kmeans_fast.kernels.sparse.jobs cimport Matrix, SparseCenters, SparseJob
from kmeans_fast.kernels.task cimport Stripes, Task


ctypedef int64_t (*SparseKernel)(SparseJob*, Task*) noexcept nogil

cdef class SparseLayout:
    cdef SparseCenters view
    cdef object centers  # This is a weak reference, because the centers may be huge.
    cdef object moved_from, squared_moves  # After an update: the old centers (weakly), and (k,) moves.
    cdef list memory

    cdef remember(self, Coordinates coordinates)


cdef class SparsePoints:
    cdef Matrix view
    cdef DensePoints values  # (1, nnz): the stored values, as one long row.
    cdef Coordinates coordinates
    cdef tuple indices  # This keeps the matrix's `indptr` and `indices` alive.
    cdef double row_work  # This is the mean number of values in a row, plus a fixed overhead.

    cdef SparseLayout layout(self, centers)
    cdef int64_t run_on_rows(self, SparseKernel kernel, SparseJob* job, double work_per_value) except -1
    cdef measure_by_columns(self, SparseJob* job)
    cdef Py_ssize_t run_filter(self, SparseKernel kernel, SparseJob* job, centers) except -1


cdef SparseLayout layout_for(centers, Coordinates coordinates, int n_threads)
cdef Stripes share_clusters(Py_ssize_t k, double values)
