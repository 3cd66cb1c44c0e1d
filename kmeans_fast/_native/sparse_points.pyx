"""Run the sparse kernels on a CSR matrix and on dense centers, both read where they are stored.

In the shapes, there are n rows, d columns, k centers and nnz stored values. `centers` is always (k, d),
float32 or float64, in C order. Each set of centers gets a `SparseLayout`, which lets a distance be computed
from a row's own columns alone (see kernels/sparse/canonical.pxi).
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast._native.runner cimport address_of, allocate, kernels, run
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES, LEAD_BYTES
from kmeans_fast.kernels.sparse.jobs cimport WORD, CenterStats, index_at
from kmeans_fast.kernels.task cimport ceil_div, round_up, stripes_of

import weakref

import numpy as np

from kmeans_fast._native import runner


cdef enum:
    TASK_VALUES = 8192  # A task over clusters should meet this many values, or it does not repay a thread.
    STRIPE_ROWS = 512  # Rows differ in length, so short stripes share the work more evenly.
    SLAB_BYTES = 1 << 18  # A task fills this much of the panel, which should stay in the cache.
    FILLED_COLUMNS = 512  # A task copies this many columns of the centers, which fit the nearest cache.
    MIN_VALUES_PER_COLUMN = 4  # With fewer, copying the centers by column takes too much time and memory.
    MAX_COLUMNS_PER_VALUE = 8  # With more columns than this for each value, the panel does not pay.


@cython.final
cdef class SparseLayout:
    """The supports (the columns that are not zero) and the lengths of `centers` (k, d).

    It points into the centers and the coordinates, which its user must keep alive.
    """

    def __init__(self, centers, Coordinates coordinates not None):
        """Allocate the memory, which a kernel then fills."""
        cdef SparseCenters* view = &self.view
        if centers.dtype not in (np.float32, np.float64) or not centers.flags.c_contiguous:
            raise TypeError("centres must be float32 or float64, in C order")
        self.centers, self.memory = weakref.ref(centers), []
        view.stored, view.single = <char*>address_of(centers), centers.itemsize == 4
        view.k, view.d = centers.shape
        view.words, view.unit = ceil_div(view.d, WORD), coordinates.unit
        view.divisors = <double*>address_of(coordinates.divisors)
        view.supports = <uint64_t*>allocate(self.memory, view.k * view.words, 8)
        view.stats = <CenterStats*>allocate(self.memory, view.k, sizeof(CenterStats))

    cdef remember(self, Coordinates coordinates):
        """Cache this layout on the coordinates, which keep the latest two."""
        coordinates.sparse_layouts = (self, *coordinates.sparse_layouts[:1])


cdef SparseLayout layout_for(centers, Coordinates coordinates, int n_threads):
    """Return the layout of `centers`, from the cache if possible.

    Centers are never changed in place, so the same array always has the same layout.
    """
    cdef SparseLayout layout
    for layout in coordinates.sparse_layouts:
        if layout.centers() is centers:
            return layout
    layout = SparseLayout(centers, coordinates)
    run(kernels.describe_centers, &layout.view, share_clusters(layout.view.k, centers.size / 8), n_threads)
    layout.remember(coordinates)
    return layout


cdef Stripes share_clusters(Py_ssize_t k, double values):
    """Divide k clusters, which hold `values` values in all, into tasks of about TASK_VALUES values."""
    return stripes_of(k, <Py_ssize_t>min(k, k * (TASK_VALUES / (values + 1))))


def count_descents(starts, indices):
    """Return how often a column index fails to rise within a row.

    `starts` (n + 1,) and `indices` (nnz,) are a CSR matrix's contiguous arrays, both int32 or both int64.
    The starts must be known to be in range. It counts over the whole array, and then takes back the
    descents that fall between two rows.
    """
    cdef const void* at = address_of(starts)
    cdef const void* index = address_of(indices)
    cdef bint wide = starts.itemsize == 8
    cdef Py_ssize_t n = len(starts) - 1, total = index_at(at, wide, n), count = 0
    with nogil:
        for p in range(1, total):
            count += index_at(index, wide, p) <= index_at(index, wide, p - 1)
        for i in range(1, n):
            p = index_at(at, wide, i)
            if index_at(at, wide, i - 1) < p < total:
                count -= index_at(index, wide, p) <= index_at(index, wide, p - 1)
    return count


@cython.final
cdef class SparsePoints:
    """A CSR `matrix` (n, d), read in place. `read_sparse` of _inputs/csr.py must have validated it."""

    def __init__(self, matrix, Coordinates coordinates not None, int n_threads):
        cdef Matrix* view = &self.view
        self.values = DensePoints(matrix.data[None], Coordinates(None, False), n_threads)
        self.coordinates, self.indices = coordinates, (matrix.indptr, matrix.indices)
        view.values, view.wide = self.values.view, matrix.indices.itemsize == 8
        view.values.lead, view.values.row_step = 1, LEAD_BYTES  # Reading a row prefetches this far ahead.
        view.starts, view.columns = address_of(matrix.indptr), address_of(matrix.indices)
        view.n, view.d = matrix.shape
        view.divisors, view.unit = <double*>address_of(coordinates.divisors), coordinates.unit
        if view.divisors != NULL and len(coordinates.divisors) != view.d:
            raise ValueError("the rows and the scale differ in width")
        self.row_work = 16 + <double>index_at(view.starts, view.wide, view.n) / max(view.n, 1)

    @property
    def may_be_out_of_range(self):
        """Whether a kernel has met a value that may be NaN, infinite or too large."""
        return self.view.may_be_out_of_range

    cdef SparseLayout layout(self, centers):
        """Return the layout of `centers`, after checking that they have d columns."""
        if centers.shape[1] != self.view.d:
            raise ValueError("the rows and the centres differ in width")
        return layout_for(centers, self.coordinates, self.values.n_threads)

    cdef int64_t run_on_rows(self, SparseKernel kernel, SparseJob* job, double work_per_value) except -1:
        """Run a kernel on all rows, in stripes sized by the estimated work, and return the sum of its
        results.
        """
        cdef double work = self.row_work * work_per_value
        job.rows, stripes = &self.view, self.values.share(self.view.n, work, STRIPE_ROWS)
        return run(kernel, job, stripes, self.values.threads_for(self.view.n * work))

    cdef Py_ssize_t run_filter(self, SparseKernel kernel, SparseJob* job, centers) except -1:
        """Build the 16-bit panel of `centers` if that pays, and run a kernel of int16_filter.pxi on all
        rows.

        The panel takes half as much memory as the centers in float32, so it is not kept.
        """
        cdef SparseLayout layout = self.layout(centers)
        cdef Py_ssize_t k = layout.view.k, width = round_up(k, 2 * <int>runner.table.VECTOR_LANES)
        cdef list memory = []
        job.centers, job.panel.width, job.panel.levels = layout.view, width, NULL
        if MAX_COLUMNS_PER_VALUE * self.view.n * self.row_work * k > <double>self.view.d * width:
            job.panel.steps = <double*>allocate(memory, 3 * width, 8)
            job.panel.below, job.panel.above = job.panel.steps + width, job.panel.steps + 2 * width
            if not run(kernels.size_panel, job, stripes_of(1, 1), 1):
                job.panel.levels = <short*>allocate(memory, self.view.d * width, 2)
                words = stripes_of(job.centers.words, SLAB_BYTES // (2 * WORD * width))
                run(kernels.fill_panel, job, words, self.values.n_threads)
        return self.run_on_rows(kernel, job, 64.0 * k if job.panel.levels == NULL else 64 + 4 * width)

    def label(self, centers, int32_t[::1] labels not None):
        """Write each row's nearest center into `labels` (n,) int32.

        Return how many canonical distances were computed.
        """
        cdef SparseJob job
        job.labels = &labels[0]
        return self.run_filter(kernels.sparse_labels, &job, centers)

    def capped_costs(self, centers, const double[::1] caps not None):
        """Return each row's cost at each center as (k, n) float64, limited to `caps` (n,) float64."""
        cdef SparseJob job
        out = np.empty((len(centers), self.view.n))
        job.caps, job.out = &caps[0], <double*>address_of(out)
        self.run_filter(kernels.sparse_capped_costs, &job, centers)
        return out

    def own_costs(self, centers, const int32_t[::1] labels not None, weights, bint rooted):
        """Return each row's cost at its own center as (n,) float64, and the weighted sum of those costs.

        `labels` is (n,) int32, and `weights` is (n,) float64 or None. If `rooted` is set, the array holds
        the costs' square roots, but the sum is still that of the costs.
        """
        cdef SparseLayout layout = self.layout(centers)
        cdef SparseJob job
        out = np.empty(self.view.n)
        job.centers, job.labels, job.out = layout.view, <int32_t*>&labels[0], <double*>address_of(out)
        self.run_on_rows(kernels.sparse_costs, &job, 128)
        total = float((out if weights is None else out * weights).sum())
        return np.sqrt(out, out) if rooted else out, total

    def all_costs(self, centers, bint rooted):
        """Return each row's cost at every center as (n, k) float64, or its square root if `rooted` is set."""
        cdef SparseLayout layout = self.layout(centers)
        cdef SparseJob job
        out = np.empty((self.view.n, layout.view.k))
        job.centers, job.labels, job.out = layout.view, NULL, <double*>address_of(out)
        if layout.view.k > 2 and self.view.values.d > MIN_VALUES_PER_COLUMN * self.view.d:
            self.measure_by_columns(&job)
        else:
            self.run_on_rows(kernels.sparse_costs, &job, 128.0 * layout.view.k)
        return np.sqrt(out, out) if rooted else out

    cdef measure_by_columns(self, SparseJob* job):
        """Fill `job.out` (n, k) with costs, eight centers at a time (see kernels/sparse/by_columns.pxi)."""
        cdef list memory = []
        job.columns = <double*>allocate(memory, self.view.d * CANONICAL_LANES, 8)
        for first in range(0, job.centers.k, <int>CANONICAL_LANES):
            job.first_center, stripes = first, stripes_of(self.view.d, FILLED_COLUMNS)
            run(kernels.fill_columns, job, stripes, self.values.threads_for(256.0 * self.view.d))
            self.run_on_rows(kernels.costs_by_columns, job, 256)

    def zero_rows(self):
        """Return an (n,) bool array that marks the rows of all zeros, if the coordinates normalize rows."""
        cdef SparseJob job
        out = np.empty(self.view.n, np.int32)
        job.labels, job.out = <int32_t*>address_of(out), NULL
        self.run_on_rows(kernels.read_sparse, &job, 32)
        return out != 0

    def read(self):
        """Return the stored values as (nnz,) float64, in the coordinates in which distances are measured."""
        cdef SparseJob job
        out = np.zeros(self.view.values.d)
        job.labels, job.out = NULL, <double*>address_of(out)
        self.run_on_rows(kernels.read_sparse, &job, 32)
        return out

    def extremes(self):
        """Return each column's least and greatest value as (2, d) float64, counting the implicit zeros.

        If any value is NaN, all the least values are NaN.
        """
        cdef SparseJob job
        found = np.empty((self.view.d, 3))
        least, greatest, counts = found.T
        least[:], greatest[:], counts[:] = np.inf, -np.inf, 0
        job.rows, job.out = &self.view, <double*>address_of(found)
        has_nan = run(kernels.sparse_extremes, &job, stripes_of(self.view.n, 4096), 1)
        zero = np.where(counts < self.view.n, 0, np.nan)
        return np.array([np.fmin(least, zero) + (np.nan if has_nan else 0), np.fmax(greatest, zero)])
