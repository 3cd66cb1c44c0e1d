"""Give the weighted cost of any row at every center, under any metric, for size limits.

Costs are computed when they are asked for, so no large (n, k) table is needed. Dense rows use the kernels
of kernels/assign/prices.pxi. Other rows and metrics supply a Python callback.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from kmeans_fast._native.runner cimport address_of, allocate, kernels, run, run_here
from kmeans_fast.kernels.distance.norms cimport L2
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES, MAX_LANES
from kmeans_fast.kernels.task cimport round_up, stripes_of

from math import frexp, ldexp

import numpy as np


cdef enum:
    KERNEL_BATCH = 1 << 11  # The kernel makes this many costs at a time, which stay in the nearest cache.
    CALLBACK_BATCH = 1 << 16  # The callback makes this many at a time, which repays the call into Python.
    CALLBACK_PIECE = 1 << 20  # In a pass over all rows, the callback makes this many at a time.
    MAX_FILTER_WIDTH = 1 << 16  # With more columns, the filter's bound is loose and its tiles are large.

MIN_FILTER_WORK = 1 << 20  # If n * k * width is less, setting up the filter costs more than it saves.
MAX_TABLE_SIZE = 1 << 22  # If there are no more costs than this, the callback is asked once for them all.


cdef pad_rows(points):
    """Return `points` (k, width) with rows of zeros added, up to a multiple of CANONICAL_LANES rows."""
    return np.concatenate([points, np.zeros((-len(points) & (CANONICAL_LANES - 1), points.shape[1]))])


cdef void* keep(list owner, array) except NULL:
    """Return an aligned copy of a contiguous array, which lives as long as the list `owner`."""
    return memcpy(allocate(owner, array.nbytes, 1), address_of(array), array.nbytes)


@cython.final
cdef class Costs:
    """The costs of n rows of d columns at `centers` (k, d), with `weights` (n,) float64 or None.

    They come from the kernels if `points` is given. Otherwise they come from `all_costs(rows)`, which takes
    a slice or an intp array of m row numbers, and returns unweighted costs as (m, k) float64.
    """

    def __init__(self, DensePoints points, all_costs, Py_ssize_t n, Py_ssize_t d, centers, weights):
        self.rows, self.all_costs, self.memory = points, all_costs, [weights]
        self.n, self.k, self.table = n, len(centers), None
        self.job.centers.k, self.job.weights = self.k, <double*>address_of(weights)
        if points is not None:
            self.batch = max(1, KERNEL_BATCH // self.k)
            self.prepare_kernel(centers)
        else:
            self.batch = max(1, CALLBACK_BATCH // max(self.k, d))
            if n * self.k <= MAX_TABLE_SIZE:
                self.table = np.ascontiguousarray(all_costs(slice(0, n)))
        self.job.costs = <double*>allocate(self.memory, self.batch * self.k, 8)

    def prepare_kernel(self, centers):
        """Lay out `centers` (k, d) for the kernels, and set up the float32 filter if it pays."""
        self.placed = self.rows.place(centers)
        cdef Py_ssize_t width = self.placed.view.width
        points = np.empty((self.k, width))
        memcpy(address_of(points), self.placed.view.values, points.nbytes)
        self.job.rows, self.job.centers = &self.rows.view, self.placed.view
        panels = pad_rows(points).reshape(-1, CANONICAL_LANES, width).transpose(0, 2, 1)
        self.job.panels = <double*>keep(self.memory, panels.copy())
        pays = self.n * self.k * width >= MIN_FILTER_WORK and width <= MAX_FILTER_WIDTH
        if pays and self.rows.view.norm == L2:  # The filter's bound is proven only for squared distances.
            self.prepare_filter(points)

    def prepare_filter(self, points):
        """Center and scale the centers, `points` (k, width) float64, for the float32 filter.

        The origin and the scale come from medians, so that one far center does not cost the others their
        precision. The filter stays off if the centers' extents are tiny, or differ too much for float32.
        """
        origin = np.sort(points, axis=0)[self.k // 2] + 0.0
        points = points - origin
        extents = np.sort(abs(points).max(axis=1))
        if not 1e-140 < extents[self.k // 2] > 1e-12 * extents[self.k - 1]:
            return
        cdef double scale = ldexp(1, -frexp(extents[self.k // 2])[1])
        points *= scale
        self.squared_lengths = (points * points).cumsum(axis=1)[:, points.shape[1] - 1]
        filter = &self.job.filter
        filter.centering.origin, filter.centering.scale = <double*>keep(self.memory, origin), scale
        filter.centering.width = round_up(self.rows.view.d, MAX_LANES)
        filter.to_cost = (0.5 if self.rows.view.unit else 1.0) / (scale * scale)
        filter.by_row = <float*>keep(self.memory, pad_rows(points)[:, :self.rows.view.d].astype("f4", "C"))

    cdef set_filter_prices(self, PriceFilter* filter, prices, list memory):
        """Give the filter `prices` (k,) in its own units, or turn it off if they are too large for float32.

        Each price is lowered by its center's slack, which `choose_by_filter` in prices.pxi explains.
        """
        if abs(prices).max() > 1e30 * filter.to_cost:
            filter.by_row = NULL
            return
        prices = prices / filter.to_cost
        slacks = 2.0**-28 * self.squared_lengths + 2.0**-20 * abs(prices) + 1e-30
        lowered = np.append(prices - slacks, [INFINITY] * CANONICAL_LANES)
        filter.prices = <float*>keep(memory, lowered.astype("f4"))
        filter.slacks = <float*>keep(memory, slacks.astype("f4"))

    def choose(self, prices, int32_t[::1] labels not None, double[::1] margins not None):
        """Write each row's cheapest cluster, prices included, into `labels` (n,) int32.

        `prices` is float64, and its first k entries are used. `margins` (n,) float64 receives a lower bound
        on how much more each row would pay in its second choice.
        """
        cdef PriceJob job = self.job
        padded = np.append(prices[:self.k], [INFINITY] * CANONICAL_LANES)
        job.prices, job.labels, job.margins = <double*>address_of(padded), &labels[0], &margins[0]
        cdef list memory = []
        if job.filter.by_row != NULL:
            self.set_filter_prices(&job.filter, prices[:self.k], memory)
        if self.rows is not None:
            stripes = self.rows.share(self.n, 4.0 * (self.k + 16) * job.centers.width)
            run(kernels.choose_cheapest, &job, stripes, self.rows.n_threads)
            return
        length = max(1, CALLBACK_PIECE // self.k if self.table is None else self.n)
        for first in range(0, self.n, length):
            rows = slice(first, first + length)
            costs = np.ascontiguousarray(self.all_costs(rows) if self.table is None else self.table)
            job.costs, job.labels, job.margins = <double*>address_of(costs), &labels[first], &margins[first]
            if self.job.weights != NULL:
                job.weights = self.job.weights + first
            run(kernels.choose_cheapest, &job, stripes_of(len(costs), len(costs)), 1)

    cdef double* of(self, const Py_ssize_t* listed, Py_ssize_t count) except NULL nogil:
        """Return the weighted costs (count, k) of the rows in `listed` (count,), valid until the next call.
        """
        cdef Py_ssize_t k = self.k
        cdef double* costs = self.job.costs
        if self.rows is not None:
            self.job.listed = listed
            run_here(kernels.listed_costs, &self.job, count)
        elif self.table is not None:
            for i in range(count):
                memcpy(costs + i * k, &self.table[listed[i], 0], 8 * k)
        elif count:
            with gil:
                self.call_back(listed, count)
        for i in range(0 if self.job.weights == NULL else count):
            weight = self.job.weights[listed[i]]
            for center in range(i * k, (i + 1) * k):
                costs[center] *= weight
        return costs

    cdef int call_back(self, const Py_ssize_t* listed, Py_ssize_t count) except -1:
        """Ask the callback for the unweighted costs of the rows in `listed` (count,), into `job.costs`."""
        rows = np.empty(count, np.intp)
        memcpy(address_of(rows), listed, count * sizeof(Py_ssize_t))
        costs = np.ascontiguousarray(self.all_costs(rows))
        memcpy(self.job.costs, address_of(costs), 8 * count * self.k)
