"""Dense rows and centres as the kernels see them, and the canonical distances between them."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from kmeans_fast._native.runner cimport address_of, allocate, grain, kernels, run
from kmeans_fast.kernels.distance.jobs cimport RankJob, ShiftJob
from kmeans_fast.kernels.rows cimport jobs as kinds
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES, LEAD_BYTES, MAX_INSERTED, ReadJob
from kmeans_fast.kernels.task cimport CACHE_LINE, ceil_div, round_up, stripes_of

import numpy as np

from kmeans_fast._native import runner


cdef double LONGEST_TASK = 1e8  # for each vector lane; keeps Ctrl-C prompt

cdef enum:
    FEW_ROWS = 6  # fewer do not repay laying the centres out anew
    COLUMN_LEAD_BYTES = 192  # each column is fetched this far ahead, where they lie apart
    WIDEST_PANEL = 32  # columns; on wider rows the sums across a vector no longer matter

Norm, L2, L1 = int, norms.L2, norms.L1
MAX_RANKED = MAX_INSERTED

cdef object empty = np.empty
cdef object float64 = np.dtype(np.float64)
cdef object int32 = np.dtype(np.int32)
cdef dict NUMBERS = {
    np.dtype(name).newbyteorder(order): (number, not np.dtype(name).newbyteorder(order).isnative)
    for order in "<>"
    for name, number in {
        "longdouble": kinds.LONG_DOUBLE, "f2": kinds.FLOAT16, "f4": kinds.FLOAT32, "f8": kinds.FLOAT64,
        "i1": kinds.INT8, "i2": kinds.INT16, "i4": kinds.INT32, "i8": kinds.INT64, "?": kinds.BOOL,
        "u1": kinds.UINT8, "u2": kinds.UINT16, "u4": kinds.UINT32, "u8": kinds.UINT64,
    }.items()
}


@cython.final
cdef class PlacedCenters:
    """Stored centres, with their padded float64 coordinates."""

    cdef panels(self, Py_ssize_t n_rows):
        """Eight centres at a time, column by column, if that pays. A last few are left out."""
        cdef Py_ssize_t count = self.view.k // CANONICAL_LANES, width = self.view.width
        if n_rows < 128 or count == 0 or width > WIDEST_PANEL:
            return None
        values = np.asarray(<double[:count, :CANONICAL_LANES, :width]>self.view.values)
        return np.ascontiguousarray(values.transpose(0, 2, 1))


@cython.final
cdef class Coordinates:
    """How stored numbers become points: divided column by column, then perhaps normalised."""

    def __init__(self, divisors, bint unit, norms.Norm norm=norms.L2):
        self.divisors, self.unit, self.norm, self.sparse_layouts = divisors, unit, norm, ()
        if divisors is not None:
            self.padded_divisors = np.concatenate([divisors, np.ones(CANONICAL_LANES)])

    def __reduce__(self):
        return Coordinates, (self.divisors, self.unit, self.norm)

    cdef PlacedCenters allocate_centers(self, stored):
        cdef PlacedCenters centers = PlacedCenters.__new__(PlacedCenters)
        centers.stored, centers.rows, centers.memory = stored, DensePoints(stored, self, 1), []
        centers.rows.coordinates = None  # No cycle, so that memory is freed at once.
        centers.view.k, centers.view.width = centers.rows.view.n, centers.rows.view.width
        centers.view.norm = self.norm
        centers.view.values = <double*>allocate(centers.memory, centers.view.k * centers.view.width, 8)
        return centers

    cdef PlacedCenters place(self, stored, int n_threads=1):
        """Centres are never changed in place, so the last two are remembered. Another thread may
        displace them at any time, so the caller must hold them while a kernel runs."""
        for centers in (self.newest, self.older):
            if centers is not None and centers.stored is stored:
                return centers
        centers = self.allocate_centers(stored)
        centers.rows.n_threads = n_threads
        centers.rows.read_into(centers.view.values)
        self.remember(centers)
        return centers

    cdef remember(self, PlacedCenters centers):
        self.newest, self.older = centers, self.newest

    cpdef DensePoints few_rows(self, stored, array):
        """The shortest way in, for a query or a few. None for input that needs more care, or
        repays threads or a filter. The caller must see whether they prove out of range."""
        cdef Py_ssize_t k, d
        k, d = stored.shape
        if array.ndim == 1:
            array = array[None] if d > 1 else array[:, None]
        if array.ndim != 2 or array.dtype not in NUMBERS or array.shape[1] != d:
            return None
        rows = DensePoints(array, self, 1)
        return rows if 0 < <double>rows.view.n * k * rows.view.width < grain / 16 else None

    def label_few(self, stored, array):
        """An int for one query, labels for a few, and otherwise None."""
        cdef DensePoints rows = self.few_rows(stored, array)
        cdef int32_t label
        if rows is None:
            return None
        cdef bint single = array.ndim == 1 and rows.view.d > 1
        labels = None if single else empty(rows.view.n, int32)
        cdef PlacedCenters centers = self.place(stored)
        cdef DistanceJob job = rows.distance_job(centers)
        job.labels = &label if single else <int32_t*>address_of(labels)
        run(kernels.exact_scan, &job, rows.share(rows.view.n, 1), 1)
        return None if rows.view.may_be_out_of_range else label if single else labels

    def largest_move(self, old, new):
        cdef PlacedCenters start = self.place(old), end = self.place(new)
        cdef ShiftJob job = ShiftJob(start.view, end.view, 0)
        run(kernels.largest_move, &job, stripes_of(1, 1), 1)
        return sqrt(job.largest)


@cython.final
cdef class DensePoints:
    """A two-dimensional array of any numeric type and layout, read in place."""

    def __init__(self, data, Coordinates coordinates not None, int n_threads):
        PyObject_GetBuffer(data, &self.buffer, PyBUF_STRIDES)
        self.data, self.coordinates, self.n_threads = data, coordinates, n_threads
        self.view.data, self.view.itemsize = <const char*>self.buffer.buf, self.buffer.itemsize
        self.view.n, self.view.d = self.buffer.shape[0], self.buffer.shape[1]
        if max(self.view.n, 1) * <double>self.view.d > 1e16:  # Sizes in bytes must not overflow.
            raise MemoryError(f"an array of shape {data.shape} is too large to work on")
        self.view.width = round_up(self.view.d, CANONICAL_LANES)
        self.view.row_step = self.buffer.strides[0]
        self.view.column_step = self.buffer.strides[1] if self.view.d > 1 else self.view.itemsize
        self.view.lead = 1 + LEAD_BYTES // max(CACHE_LINE, self.view.d * self.view.itemsize)
        self.view.in_columns = self.view.row_step == self.view.itemsize < self.view.column_step
        if self.view.in_columns:
            self.view.lead = COLUMN_LEAD_BYTES // self.view.itemsize
        self.view.number, self.view.swapped = NUMBERS[data.dtype]
        self.view.unit, self.view.norm = coordinates.unit, coordinates.norm
        if coordinates.divisors is not None:
            if len(coordinates.divisors) != self.view.d:
                raise ValueError("the rows and the scale differ in width")
            self.view.divisors = &coordinates.padded_divisors[0]

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)

    @property
    def may_be_out_of_range(self):
        """Whether a kernel has met a value that may be NaN, infinite or too large."""
        return self.view.may_be_out_of_range

    cdef PlacedCenters place(self, centers):
        cdef PlacedCenters placed = self.coordinates.place(centers, self.n_threads)
        if placed.rows.view.d != self.view.d:
            raise ValueError("the rows and the centres differ in width")
        return placed

    cdef int threads_for(self, double work) noexcept:
        return self.n_threads if work >= 2 * grain else 1

    cdef Stripes share(self, Py_ssize_t count, double work_each, Py_ssize_t longest=1 << 16) noexcept:
        """Stripes that keep every thread busy. Only for results that do not depend on them."""
        cdef Py_ssize_t n_threads = self.threads_for(count * work_each)
        n_threads = <Py_ssize_t>max(1, min(n_threads, count * work_each / grain))
        longest = <Py_ssize_t>max(1, min(longest, LONGEST_TASK * <int>runner.table.VECTOR_LANES / work_each))
        n_stripes = round_up(max(1, ceil_div(count, longest)), n_threads)
        return stripes_of(count, ceil_div(count, n_stripes))

    cdef read_into(self, double* out):
        cdef double work_each = 16.0 * self.view.width
        cdef ReadJob job = ReadJob(&self.view, out)
        run(
            kernels.read_stripe, &job, self.share(self.view.n, work_each),
            self.threads_for(self.view.n * work_each),
        )

    def read(self):
        """All rows as points, in float64. One that has no direction to normalise is NaN."""
        out = empty((self.view.n, self.view.width), float64)
        self.read_into(<double*>address_of(out))
        return out[:, :self.view.d]

    def packed(self):
        """A copy in C order. NumPy takes several times as long to turn columns into rows."""
        out = empty(self.data.shape, self.data.dtype)
        cdef ReadJob job = ReadJob(&self.view, address_of(out))
        run(kernels.pack_stripe, &job, self.share(self.view.n, 16 * self.view.width), self.n_threads)
        return out

    def extremes(self):
        """Each column's least and greatest value. A NaN or an infinity leaves NaN in the first."""
        cdef Stripes stripes = self.share(self.view.n, 16 * self.view.width, 1 << 18)
        cdef double[:, :, ::1] found = empty((stripes.count, 2, self.view.width), float64)
        cdef ReadJob job = ReadJob(&self.view, &found[0, 0, 0])
        run(kernels.find_extremes, &job, stripes, self.n_threads)
        for stripe in range(1, stripes.count):
            for j in range(self.view.d):
                if found[stripe, 0, j] < found[0, 0, j] or found[stripe, 0, j] != found[stripe, 0, j]:
                    found[0, 0, j] = found[stripe, 0, j]
                found[0, 1, j] = max(found[0, 1, j], found[stripe, 1, j])
        return found.base[0, :, :self.view.d]

    def zero_rows(self):
        """Which rows are all zeros."""
        out = empty(self.view.n, bool)
        cdef ReadJob job = ReadJob(&self.view, address_of(out))
        run(kernels.find_zero_rows, &job, self.share(self.view.n, 64), self.n_threads)
        return out

    cdef DistanceJob distance_job(self, PlacedCenters centers) noexcept:
        cdef DistanceJob job
        memset(&job, 0, sizeof(job))
        job.rows, job.centers, job.stored = &self.view, centers.view, &centers.rows.view
        return job

    cdef bint has_few_rows(self, PlacedCenters centers) noexcept:
        """Whether threads should share the centres, and not the rows."""
        return 0 < self.view.n < FEW_ROWS and 16.0 * centers.view.k * self.view.width >= grain

    def label(self, centers, int32_t[::1] labels not None):
        """By brute force, which is quickest for a handful of rows."""
        cdef PlacedCenters placed = self.place(centers)
        cdef DistanceJob job = self.distance_job(placed)
        if self.has_few_rows(placed):
            np.asarray(labels)[:] = self.compare(placed, False, False).argmin(axis=1)
            return self.view.n * placed.view.k
        job.labels = &labels[0]
        return run(
            kernels.exact_scan, &job, self.share(self.view.n, 8.0 * placed.view.k * self.view.width),
            self.n_threads,
        )

    def own_costs(self, centers, const int32_t[::1] labels not None, weights, bint rooted):
        """Each row's cost at its own centre (or its root), and their weighted sum."""
        cdef PlacedCenters placed = self.place(centers)
        cdef DistanceJob job = self.distance_job(placed)
        # The shape alone fixes the stripes, and so the order of the sum.
        cdef Stripes stripes = stripes_of(self.view.n, max(64, (1 << 16) // self.view.width))
        cdef double total = 0
        out, totals = empty(self.view.n, float64), empty(stripes.count, float64)
        job.labels, job.weights, job.rooted = <int32_t*>&labels[0], <double*>address_of(weights), rooted
        job.out, job.totals = <double*>address_of(out), <double*>address_of(totals)
        run(kernels.own_costs, &job, stripes, self.threads_for(16.0 * self.view.n * self.view.width))
        for stripe in range(stripes.count):
            total += job.totals[stripe]
        return out, total

    def all_costs(self, centers, bint rooted):
        """Each row's cost at every centre (or its root)."""
        return self.compare(self.place(centers), self.view.unit, rooted)

    cdef compare(self, PlacedCenters centers, bint halved, bint rooted):
        cdef DistanceJob job = self.distance_job(centers)
        cdef Py_ssize_t n = self.view.n, k = centers.view.k
        out, panels = empty((n, k), float64), centers.panels(n)
        job.out, job.panels = <double*>address_of(out), <double*>address_of(panels)
        job.halved, job.rooted = halved, rooted
        if self.has_few_rows(centers):
            run(kernels.costs_of_few, &job, self.share(k, 16.0 * n * self.view.width), self.n_threads)
        else:
            run(kernels.all_costs, &job, self.share(n, 16.0 * k * self.view.width), self.n_threads)
        return out

    def nearest(self, centers, Py_ssize_t count, bint rooted):
        """Each row's `count` closest centres and their costs (or the roots), by brute force."""
        cdef PlacedCenters placed = self.place(centers)
        cdef RankJob job
        if self.has_few_rows(placed):
            return rank_costs(self.compare(placed, self.view.unit, False), count, rooted, self.n_threads)
        found = open_ranking(&job.ranking, self.view.n, placed.view.k, count)
        panels = placed.panels(self.view.n)
        job.distances, job.ranking.rooted = self.distance_job(placed), rooted
        job.distances.panels, job.distances.halved = <double*>address_of(panels), self.view.unit
        stripes = self.share(self.view.n, 16.0 * placed.view.k * (self.view.width + 8))
        run(kernels.rank_exactly, &job, stripes, self.n_threads)
        return found


cdef tuple open_ranking(Nearest* ranking, Py_ssize_t n, Py_ssize_t k, Py_ssize_t count):
    """The arrays that it will fill."""
    if not 0 < count <= min(k, MAX_INSERTED):
        raise ValueError(f"the kernels cannot rank {count} of {k} centres")
    centers, costs = empty((n, count), int32), empty((n, count), float64)
    ranking.centers, ranking.costs = <int32_t*>address_of(centers), <double*>address_of(costs)
    ranking.count = count
    return centers, costs


def rank_costs(const double[:, ::1] costs not None, Py_ssize_t count, bint rooted, int n_threads):
    """The columns of each row's `count` least costs, and those costs (or their roots)."""
    cdef RankJob job
    found = open_ranking(&job.ranking, costs.shape[0], costs.shape[1], count)
    job.ranking.rooted, job.distances.centers.k = rooted, costs.shape[1]
    job.distances.out = <double*>address_of(costs.base)
    run(kernels.rank_costs, &job, stripes_of(costs.shape[0], 16384 // costs.shape[1]), n_threads)
    return found
