"""Queries against centers that are quantized once. The algorithm is in kernels/assign/queries.pxi."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t

from kmeans_fast._core cimport DensePoints, open_ranking
from kmeans_fast._native.filters cimport make_byte_centers, make_centering, scale_centering
from kmeans_fast._native.runner cimport allocate, grain, kernels, run
from kmeans_fast.kernels.assign.jobs cimport QUERY_ROWS, ByteIndex, Components, QueryJob
from kmeans_fast.kernels.distance.jobs cimport Nearest
from kmeans_fast.kernels.rows.jobs cimport MAX_LANES
from kmeans_fast.kernels.task cimport ceil_div, stripes_of

import numpy as np

from kmeans_fast._core import rank_costs
from kmeans_fast._native import runner


cdef double DOUBT_DECAY = 0.95  # A filter that was ten times too loose is tried again after 45 queries.

cdef enum:
    BYTE_SPEEDUP = 3  # This many int8 multiply-adds make one unit of `grain`.
    FETCH_ROWS = 12  # Fetching a center from memory takes as long as its dot products with this many rows.
    RANK_PAIRS = 100  # Ranking one more center takes as long as this many int8 distances.
    SKETCHED_TOGETHER = 8  # A task sums this many components, which should stay in the L1 cache.
    MAX_COMPONENTS = 256  # The error bound of heads.pxi is proven for no more than these.

cdef float reach_factor = 1


def set_reach_factor(float factor):
    """Multiply the reaches of heads.pxi by `factor` from now on. This is only for tests."""
    global reach_factor
    reach_factor = factor


@cython.final
cdef class LeadingComponents:
    """A basis of leading principal components for some quantized centers, and the centers' heads in it."""

    cdef Components job
    cdef list memory

    cdef fit(self, const ByteIndex* index, Py_ssize_t count, DensePoints rows):
        """Find `count` components of the index's centers, with the threads of `rows`."""
        cdef Components* job = &self.job
        if not 0 < count <= MAX_COMPONENTS or count % (2 * MAX_LANES):
            raise ValueError(f"cannot filter on {count} components")
        job.centering, job.centers, job.reach_factor = &index.centering, &index.packed, reach_factor
        job.k, job.d, job.count, self.memory = index.stored.n, index.stored.d, count, []
        job.vectors = <double*>allocate(self.memory, count * index.centering.width, 8)
        make_byte_centers(&job.basis, count, job.d, self.memory)
        make_byte_centers(&job.heads, job.k, count, self.memory)
        run(kernels.sketch_components, job, stripes_of(count, SKETCHED_TOGETHER), rows.n_threads)
        run(kernels.pack_components, job, stripes_of(1, 1), 1)
        run(kernels.pack_heads, job, rows.share(job.k, <double>count * job.d), rows.n_threads)


@cython.final
cdef class PreparedCenters:
    """The quantized form of some centers, (k, d). No part changes once made, so threads may share it."""

    cdef ByteIndex index
    cdef DensePoints stored
    cdef list memory
    cdef dict components  # These are its LeadingComponents, by their number.

    def __init__(self, centers, DensePoints rows):
        cdef ByteIndex* index = &self.index
        cdef DensePoints stored = DensePoints(centers, rows.coordinates, rows.n_threads)
        cdef Py_ssize_t k = stored.view.n, d = stored.view.d
        cdef const double[:, :] extremes = stored.extremes()
        cdef double extent = 0, moved = 0
        self.stored, self.memory, self.components, index.stored = stored, [], {}, &stored.view
        make_centering(&index.centering, stored, self.memory)
        for j in range(d):
            origin = index.centering.origin[j]
            extent = max(extent, fabs(extremes[0, j] - origin), fabs(extremes[1, j] - origin))
            moved = max(moved, fabs(index.centering.float_origin[j] - origin))
        # float32 rows can be centered quickly only about an origin that float32 holds exactly.
        if moved <= extent / 16:
            for j in range(d):
                index.centering.origin[j] = index.centering.float_origin[j]
        else:
            index.centering.float_origin = NULL
        scale_centering(&index.centering, d, extent)
        make_byte_centers(&index.packed, k, d, self.memory)
        run(kernels.pack_index, index, stored.share(k, 64.0 * d), stored.n_threads)
        stored.coordinates = None  # Without this reference cycle, the memory is freed at once.

    cdef const Components* leading(self, Py_ssize_t count, DensePoints rows) except NULL:
        """Return `count` leading components, which are found on first use and last as long as this object."""
        cdef LeadingComponents found = self.components.get(count)
        if found is None:
            found = LeadingComponents.__new__(LeadingComponents)
            found.fit(&self.index, count, rows)
            found = self.components.setdefault(count, found)
        return &found.job


@cython.final
cdef class Queried:
    """Some centers, what their queries have cost so far, and their quantized form once there is one.

    `doubts` and `singles` are those of `ByteQueries`, for the last query that had any.
    """

    cdef object centers
    cdef object table  # The quantized form belongs to this instruction set.
    cdef readonly Py_ssize_t calls
    cdef readonly double doubts, singles
    cdef public object choice  # The assigners keep their last choice of a method here.
    cdef PreparedCenters prepared

    def setup_share(self, Py_ssize_t n_components=0):
        """Return a query's share of the cost of preparing the centers, or else this many components.

        Centers that have been queried many times will probably be queried as often again.
        """
        if self.prepared is not None and (not n_components or n_components in self.prepared.components):
            return 0.0
        return 1.0 / self.calls


cdef Queried record_of(DensePoints rows, centers):
    """Return the record of these centers, which replaces any other that the rows' coordinates hold.

    New centers usually come from a step of the old ones, so they are expected to leave as many doubts.
    """
    cdef Queried old = rows.coordinates.queried
    if old is not None and old.centers is centers and old.table is runner.table:
        return old
    cdef Queried record = Queried.__new__(Queried)
    record.centers, record.table = centers, runner.table
    if old is not None:
        record.doubts, record.singles, record.choice = old.doubts, old.singles, old.choice
    rows.coordinates.queried = record
    return record


def forecast(DensePoints rows not None, centers):
    """Count one more query, and return the record of `centers`.

    Its doubts and singles fade with each query, so that a filter that was loose is tried again some day.
    """
    cdef Queried record = record_of(rows, centers)
    record.calls, record.doubts = record.calls + 1, record.doubts * DOUBT_DECAY
    record.singles *= DOUBT_DECAY
    return record


@cython.final
cdef class ByteQueries:
    """Finds the nearest centers of `rows`, (n, d), with the int8 filter.

    The rows' coordinates keep the last centers in quantized form, so a model prepares them only once.
    If `n_components` is not zero, that many leading components filter first, when one center is wanted.

    For the last call, `doubts` is the number of rechecked distances per row, beyond those that it returned.
    `singles` is the number of int8 distances per row that the components left to be measured one by one.
    """

    cdef DensePoints rows
    cdef readonly Py_ssize_t n_components
    cdef readonly double doubts, singles

    def __init__(self, DensePoints rows not None, Py_ssize_t n_components=0):
        self.rows, self.n_components = rows, n_components

    def assign(self, centers, before, int32_t[::1] labels not None):
        """Write the index of each row's nearest of `centers`, (k, d), to `labels`, int32 of shape (n,).

        `before` is ignored, since no bounds are kept.
        """
        if labels.shape[0] != self.rows.view.n:
            raise ValueError("this assigner was made for another shape")
        if self.best_parts(len(centers), 1) > 1:
            np.asarray(labels)[:] = self.rank(centers, 1, False, False)[0][:, 0]
        else:
            self.answer(centers, Nearest(&labels[0], NULL, 1, False), 1, False)

    def nearest(self, centers, Py_ssize_t count, bint rooted):
        """Return each row's `count` nearest of `centers`, (k, d), as `DensePoints.nearest` does."""
        return self.rank(centers, count, self.rows.view.unit, rooted)

    cdef tuple rank(self, centers, Py_ssize_t count, bint halved, bint rooted):
        """Rank each part of the centers, and merge the rankings. See `DistanceJob` for the two flags."""
        cdef Py_ssize_t n = self.rows.view.n, n_parts = self.best_parts(len(centers), count)
        cdef Nearest ranking
        found = open_ranking(&ranking, n * n_parts, len(centers), count)
        ranking.rooted = rooted and n_parts == 1
        self.answer(centers, ranking, n_parts, halved)
        if n_parts == 1:
            return found
        merged = rank_costs(found[1].reshape(n, -1), count, rooted, 1)
        cdef int32_t[:, ::1] closest = merged[0]
        for i in range(n):
            for j in range(count):
                closest[i, j] = ranking.centers[i * n_parts * count + closest[i, j]]
        return merged

    cdef int threads_for(self, Py_ssize_t k, Py_ssize_t count) noexcept:
        """Return how many threads the work can keep busy."""
        cdef double n = self.rows.view.n, pairs = (n + FETCH_ROWS) * k + RANK_PAIRS * n * count
        return <int>max(1, min(self.rows.n_threads, pairs * self.rows.view.d / (BYTE_SPEEDUP * grain)))

    cdef Py_ssize_t best_parts(self, Py_ssize_t k, Py_ssize_t count) noexcept:
        """Return the number of parts of the centers with which each thread has least to do.

        With more parts, a thread fetches fewer centers, but must rank its part for more rows.
        """
        cdef Py_ssize_t n_threads = self.threads_for(k, count), best = 1
        cdef double least = 0
        for n_parts in range(1, 1 + max(1, min(n_threads, k // (count + 4 * MAX_LANES)))):
            n_rows = ceil_div(self.rows.view.n, n_threads // n_parts)
            pairs = <double>(n_rows + FETCH_ROWS) * k / n_parts + <double>RANK_PAIRS * n_rows * count
            if n_parts == 1 or pairs < least:
                best, least = n_parts, pairs
        return best

    cdef answer(self, centers, Nearest ranking, Py_ssize_t n_parts, bint halved):
        """Run the kernel, which fills `ranking` with one row for each row and each part of the centers."""
        cdef DensePoints rows = self.rows
        cdef Queried record = record_of(rows, centers)
        cdef PreparedCenters prepared = record.prepared or PreparedCenters(centers, rows)
        record.prepared = prepared
        cdef Py_ssize_t n = rows.view.n, k = prepared.stored.view.n
        if prepared.stored.view.d != rows.view.d:
            raise ValueError("the rows and the centres differ in width")
        cdef int n_threads = self.threads_for(k, ranking.count)
        cdef double row_work = (k + RANK_PAIRS * ranking.count) * <double>rows.view.d / BYTE_SPEEDUP
        cdef Py_ssize_t longest = max(<Py_ssize_t>QUERY_ROWS, rows.share(n, row_work, 1024).length)
        stripes = stripes_of(n, min(ceil_div(n, n_threads // n_parts), longest))
        cdef QueryJob job = QueryJob(&prepared.index, &rows.view, stripes, n_parts, ranking, halved, NULL, 0)
        if self.n_components and ranking.count == 1:
            job.components = prepared.leading(self.n_components, rows)
        tasks = stripes_of(stripes.count * n_parts, 1)
        n_threads = rows.n_threads if n_threads > 1 else 1  # OpenMP keeps its threads for a constant team.
        cdef double measured = run(kernels.answer_queries, &job, tasks, n_threads)
        if job.components != NULL:
            self.singles = record.singles = <double>job.singles / n
        self.doubts = record.doubts = measured / n - (ranking.costs != NULL) * ranking.count * n_parts
