"""The fields and C methods of the classes in _core.pyx, which documents them."""

from kmeans_fast.kernels.distance cimport norms
from kmeans_fast.kernels.distance.jobs cimport DistanceJob, Nearest
from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef class PlacedCenters:
    cdef readonly object stored
    cdef CentersView view
    cdef DensePoints rows
    cdef list memory  # This keeps `view.values` alive.

    cdef panels(self, Py_ssize_t n_rows)


cdef class Coordinates:
    cdef readonly object divisors
    cdef readonly bint unit
    cdef readonly norms.Norm norm
    cdef const double[::1] padded_divisors
    cdef PlacedCenters newest, older  # These are the last two sets of centers that were placed.
    cdef object queried  # queries.pyx remembers here the centers that it was last asked about.
    cdef tuple sparse_layouts  # sparse_points.pyx caches its last two layouts of centers here.

    cdef PlacedCenters allocate_centers(self, stored)
    cdef PlacedCenters place(self, stored, int n_threads=*)
    cdef remember(self, PlacedCenters centers)
    cpdef DensePoints few_rows(self, stored, array)


cdef class DensePoints:
    cdef readonly object data
    cdef readonly Coordinates coordinates
    cdef readonly int n_threads
    cdef RowsView view
    cdef Py_buffer buffer

    cdef PlacedCenters place(self, centers)
    cdef int threads_for(self, double work) noexcept
    cdef Stripes share(self, Py_ssize_t count, double work_each, Py_ssize_t longest=*) noexcept
    cdef read_into(self, double* out)
    cdef DistanceJob distance_job(self, PlacedCenters centers) noexcept
    cdef bint has_few_rows(self, PlacedCenters centers) noexcept
    cdef compare(self, PlacedCenters centers, bint halved, bint rooted)


cdef tuple open_ranking(Nearest* ranking, Py_ssize_t n, Py_ssize_t k, Py_ssize_t count)
