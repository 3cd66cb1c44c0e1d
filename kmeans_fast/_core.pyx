"""Dense rows and centers as the kernels see them, and the canonical distances between them.

`Coordinates` says how stored numbers become points. `DensePoints` wraps an array of rows and runs kernels on
it. `PlacedCenters` holds centers that have been converted for the kernels.

In the shapes below, n is the number of rows, k the number of centers and d the number of columns. `width` is
d rounded up to a multiple of eight. Centers are float32 or float64 arrays of shape (k, d), in the data's own
units. A cost is the squared distance under L2, the distance under L1, and 1 - cos between unit rows. Work is
counted in the units of `grain`; see _native/runner.pyx.
"""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from kmeans_fast._native.runner cimport address_of, allocate, grain, kernels, run
from kmeans_fast.kernels.distance.jobs cimport RankJob, ShiftJob, SortedJob
from kmeans_fast.kernels.rows cimport jobs as kinds
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES, LEAD_BYTES, GatherJob, ReadJob
from kmeans_fast.kernels.task cimport CACHE_LINE, ceil_div, round_up, stripes_of

import numpy as np

from kmeans_fast._native import runner


cdef double MAX_TASK_WORK = 1e8  # This is per vector lane. Longer tasks would make Ctrl-C slow.

cdef enum:
    TASKS_PER_THREAD = 4  # Cores differ in speed, so a fast one should be able to take a slow one's tasks.
    MIN_TASK_GRAINS = 4  # No task is split for that purpose into less work than this many grains.
    FEW_ROWS = 6  # With fewer rows than this, threads may share the centers instead of the rows.
    COLUMN_LEAD_BYTES = 192  # In an array stored by column, each column is prefetched this far ahead.
    MAX_PANEL_WIDTH = 32  # Panels avoid sums across a vector, which hardly matter on wider rows than this.

Norm, L2, L1 = int, norms.L2, norms.L1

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
    """Centers together with their padded float64 coordinates. `Coordinates.place` makes them.

    `stored` is the original (k, d) array, `rows` reads that array, and `view` holds the (k, width)
    coordinates.
    """

    cdef panels(self, Py_ssize_t n_rows):
        """Return the centers transposed in groups of eight, as float64 of shape (k // 8, width, 8).

        The last k % 8 centers are left out. Return None if the copy would not pay for `n_rows` rows.
        """
        cdef Py_ssize_t count = self.view.k // CANONICAL_LANES, width = self.view.width
        if n_rows < 128 or count == 0 or width > MAX_PANEL_WIDTH:
            return None
        values = np.asarray(<double[:count, :CANONICAL_LANES, :width]>self.view.values)
        return np.ascontiguousarray(values.transpose(0, 2, 1))


@cython.final
cdef class Coordinates:
    """The rule by which stored numbers become points, and the norm that measures between them.

    Each column is divided by its entry in `divisors`, which is float64 of shape (d,), or None. If `unit` is
    true, each row is then normalized to length one. `norm` is L2 or L1.
    """

    def __init__(self, divisors, bint unit, norms.Norm norm=norms.L2):
        self.divisors, self.unit, self.norm, self.sparse_layouts = divisors, unit, norm, ()
        if divisors is not None:
            self.padded_divisors = np.concatenate([divisors, np.ones(CANONICAL_LANES)])

    def __reduce__(self):
        return Coordinates, (self.divisors, self.unit, self.norm)

    cdef PlacedCenters allocate_centers(self, stored):
        """Wrap the (k, d) array `stored`, with room for its coordinates, which the caller must fill in."""
        cdef PlacedCenters centers = PlacedCenters.__new__(PlacedCenters)
        centers.stored, centers.rows, centers.memory = stored, DensePoints(stored, self, 1), []
        centers.rows.coordinates = None  # Without this reference cycle, the memory is freed at once.
        centers.view.k, centers.view.width = centers.rows.view.n, centers.rows.view.width
        centers.view.norm = self.norm
        centers.view.values = <double*>allocate(centers.memory, centers.view.k * centers.view.width, 8)
        return centers

    cdef PlacedCenters place(self, stored, int n_threads=1):
        """Return the centers `stored`, (k, d), converted for the kernels.

        Centers are never changed in place, so the last two results are cached. Another thread may push them
        out of the cache at any time, so the caller must hold on to the result while a kernel runs.
        """
        for centers in (self.newest, self.older):
            if centers is not None and centers.stored is stored:
                return centers
        centers = self.allocate_centers(stored)
        centers.rows.n_threads = n_threads
        centers.rows.read_into(centers.view.values)
        self.remember(centers)
        return centers

    cdef remember(self, PlacedCenters centers):
        """Put the centers in the cache of `place`, and drop the older of its two entries."""
        self.newest, self.older = centers, self.newest

    cpdef DensePoints few_rows(self, stored, array):
        """Wrap a small query for the centers `stored`, (k, d), with as little overhead as possible.

        `array` has the shape (n, d). It may also be one row, (d,), or if d is 1, one column, (n,). Return
        None if it needs the usual validation, or is large enough to repay threads or a filter. The values are
        not checked here, so the caller must look at `may_be_out_of_range` after a kernel has run.
        """
        cdef Py_ssize_t k, d
        k, d = stored.shape
        if array.ndim == 1:
            array = array[None] if d > 1 else array[:, None]
        if array.ndim != 2 or array.dtype not in NUMBERS or array.shape[1] != d:
            return None
        rows = DensePoints(array, self, 1)
        return rows if 0 < <double>rows.view.n * k * rows.view.width < grain / 16 else None

    def label_few(self, stored, array):
        """Label a small query by brute force. The arguments are those of `few_rows`.

        Return an int for one row of shape (d,), and otherwise int32 labels of shape (n,). Return None if
        `few_rows` does, or if a value may be out of range.
        """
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
        """Return the largest Euclidean distance from a center in `old` to its match in `new`, both (k, d).

        It is measured between points, that is, after dividing and normalizing.
        """
        cdef PlacedCenters start = self.place(old), end = self.place(new)
        cdef ShiftJob job = ShiftJob(start.view, end.view, 0)
        run(kernels.largest_move, &job, stripes_of(1, 1), 1)
        return sqrt(job.largest)


@cython.final
cdef class DensePoints:
    """An (n, d) NumPy array of any real numeric type and any layout, which the kernels read in place.

    `coordinates` says how the rows of `data` become points. Its methods use at most `n_threads` threads.
    """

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
        """Whether any kernel so far has met a value that may be NaN, infinite or too large."""
        return self.view.may_be_out_of_range

    cdef PlacedCenters place(self, centers):
        """Return the centers, (k, d), converted for the kernels. Raise ValueError if their d differs."""
        cdef PlacedCenters placed = self.coordinates.place(centers, self.n_threads)
        if placed.rows.view.d != self.view.d:
            raise ValueError("the rows and the centres differ in width")
        return placed

    cdef int threads_for(self, double work) noexcept:
        """Return how many threads to use for this much work: all of them, or one if it is too little."""
        return self.n_threads if work >= 2 * grain else 1

    cdef Stripes share(self, Py_ssize_t count, double work_each, Py_ssize_t longest=1 << 16) noexcept:
        """Cut `count` items, each of `work_each` work, into stripes that keep every thread busy.

        No stripe has more than `longest` items. The stripes depend on the number of threads, so use them only
        for results that do not depend on the stripes.
        """
        cdef Py_ssize_t n_threads = self.threads_for(count * work_each)
        n_threads = <Py_ssize_t>max(1, min(n_threads, count * work_each / grain))
        longest = <Py_ssize_t>max(1, min(longest, MAX_TASK_WORK * <int>runner.table.VECTOR_LANES / work_each))
        cdef Py_ssize_t n_stripes = max(1, ceil_div(count, longest))
        cdef double worthwhile = count * work_each / (MIN_TASK_GRAINS * grain)
        if n_threads > 1:
            n_stripes = max(n_stripes, <Py_ssize_t>min(TASKS_PER_THREAD * n_threads, worthwhile))
        n_stripes = round_up(n_stripes, n_threads)
        return stripes_of(count, ceil_div(count, n_stripes))

    cdef read_into(self, double* out):
        """Write all rows as padded points to `out`, (n, width)."""
        cdef double work_each = 16.0 * self.view.width
        cdef ReadJob job = ReadJob(&self.view, out)
        run(
            kernels.read_stripe, &job, self.share(self.view.n, work_each),
            self.threads_for(self.view.n * work_each),
        )

    def read(self):
        """Return all rows as points, in float64 of shape (n, d). A row that cannot be normalized is NaN."""
        out = empty((self.view.n, self.view.width), float64)
        self.read_into(<double*>address_of(out))
        return out[:, :self.view.d]

    def gather(self, numbers=None):
        """Return a copy in C order of the rows `numbers`, or of all rows. NumPy would use only one thread.

        `numbers` is contiguous intp of shape (m,). It is not checked, so each must be from 0 to n - 1.
        """
        out = empty((self.view.n if numbers is None else len(numbers), self.view.d), self.data.dtype)
        cdef GatherJob job = GatherJob(&self.view, <Py_ssize_t*>address_of(numbers), <char*>address_of(out))
        run(kernels.gather_rows, &job, self.share(len(out), 16 * (self.view.width + 16)), self.n_threads)
        return out

    def extremes(self):
        """Return each column's least and greatest value among the points, as float64 of shape (2, d).

        If there is a NaN or an infinity anywhere, the element [0, 0] is NaN.
        """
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
        """Return which rows are all zeros, as bool of shape (n,). The coordinates must be `unit`."""
        out = empty(self.view.n, bool)
        cdef ReadJob job = ReadJob(&self.view, address_of(out))
        run(kernels.find_zero_rows, &job, self.share(self.view.n, 64), self.n_threads)
        return out

    cdef DistanceJob distance_job(self, PlacedCenters centers) noexcept:
        """Return a job for these rows and centers, with all its other fields zero."""
        cdef DistanceJob job
        memset(&job, 0, sizeof(job))
        job.rows, job.centers, job.stored = &self.view, centers.view, &centers.rows.view
        return job

    cdef bint has_few_rows(self, PlacedCenters centers) noexcept:
        """Return whether the rows are so few, and the centers so many, that threads should share the centers.
        """
        return 0 < self.view.n < FEW_ROWS and 16.0 * centers.view.k * self.view.width >= grain

    def label(self, centers, int32_t[::1] labels not None):
        """Write each row's nearest center to `labels`, int32 of shape (n,), and return the distances' count.

        It uses brute force, which is fastest for a handful of rows.
        """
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

    def label_sorted(self, centers, int32_t[::1] labels not None):
        """Do as `label` by binary search, for rows of one column."""
        cdef PlacedCenters placed = self.place(centers)
        values, owners = np.unique(placed.rows.read()[:, 0], return_index=True)
        cdef SortedJob job = SortedJob(
            rows=&self.view, values=<double*>address_of(values), owners=<Py_ssize_t*>address_of(owners),
            count=len(values), labels=&labels[0],
        )
        run(kernels.search_sorted, &job, self.share(self.view.n, 1024), self.n_threads)

    def own_costs(self, centers, const int32_t[::1] labels not None, weights, bint rooted):
        """Return each row's cost at its own center, as float64 of shape (n,), and their weighted sum.

        `labels` is int32 of shape (n,). `weights` is contiguous float64 of shape (n,), or None. If `rooted`
        is true, the array holds the square roots of the costs, but the sum is still that of the costs.
        """
        cdef PlacedCenters placed = self.place(centers)
        cdef DistanceJob job = self.distance_job(placed)
        # The stripes depend only on the shape, so the number of threads cannot change the sum's order.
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
        """Return each row's cost at every center, or its root if `rooted`, as float64 of shape (n, k)."""
        return self.compare(self.place(centers), self.view.unit, rooted)

    cdef compare(self, PlacedCenters centers, bint halved, bint rooted):
        """Return all canonical costs as float64 of shape (n, k). See `DistanceJob` for the two flags."""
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
        """Return each row's `count` nearest centers, nearest first, and their costs, by brute force.

        The arrays are int32 and float64, of shape (n, count). If `rooted` is true, the second holds the
        square roots of the costs. `count` may not exceed k.
        """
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
    """Point `ranking` at new (n, count) arrays of centers and costs, and return those two arrays.

    The caller must keep them alive while a kernel fills them.
    """
    if not 0 < count <= k:
        raise ValueError(f"the kernels cannot rank {count} of {k} centres")
    centers, costs = empty((n, count), int32), empty((n, count), float64)
    ranking.centers, ranking.costs = <int32_t*>address_of(centers), <double*>address_of(costs)
    ranking.count = count
    return centers, costs


def rank_costs(const double[:, ::1] costs not None, Py_ssize_t count, bint rooted, int n_threads):
    """Return the columns of each row's `count` least costs, least first, and those costs.

    `costs` is float64 of shape (n, k), in C order. The results are as for `DensePoints.nearest`.
    """
    cdef RankJob job
    found = open_ranking(&job.ranking, costs.shape[0], costs.shape[1], count)
    job.ranking.rooted, job.distances.centers.k = rooted, costs.shape[1]
    job.distances.out = <double*>address_of(costs.base)
    run(kernels.rank_costs, &job, stripes_of(costs.shape[0], 16384 // costs.shape[1]), n_threads)
    return found
