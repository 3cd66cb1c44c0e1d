"""The weighted cost of any row at every centre, under any metric, without an n x k table."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from kmeans_fast._native.runner cimport address_of, allocate, kernels, run, run_here
from kmeans_fast.kernels.distance.norms cimport L2
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES, WIDEST_VECTOR
from kmeans_fast.kernels.task cimport round_up, stripes_of

from math import frexp, ldexp

import numpy as np


cdef enum:
    # Of costs at a time. The kernel's stay in the nearest cache; the callback's must repay a call.
    KERNEL_BATCH = 1 << 11
    CALLBACK_BATCH = 1 << 16
    CALLBACK_PIECE = 1 << 20  # and in a pass over all rows
    MAX_FILTER_WIDTH = 1 << 16  # columns; beyond, its error bound is loose, and its tiles are large

MIN_FILTER_WORK = 1 << 20  # n k width; below it, setting up the filter costs more than it saves
LARGEST_TABLE = 1 << 22  # costs; if there are no more, the callback is asked once, for them all


cdef fill_up(points):
    """Return the points with rows of zeros, to a multiple of eight."""
    return np.concatenate([points, np.zeros((-len(points) & (CANONICAL_LANES - 1), points.shape[1]))])


cdef void* keep(list owner, array) except NULL:
    """An aligned copy."""
    return memcpy(allocate(owner, array.nbytes, 1), address_of(array), array.nbytes)


@cython.final
cdef class Costs:
    """The costs come from the kernels of `points`; or, if that is None, from `all_costs(rows)`."""

    def __init__(self, DensePoints points, all_costs, Py_ssize_t n, Py_ssize_t d, centers, weights):
        self.rows, self.all_costs, self.memory = points, all_costs, [weights]
        self.n, self.k, self.table = n, len(centers), None
        self.job.centers.k, self.job.weights = self.k, <double*>address_of(weights)
        if points is not None:
            self.batch = max(1, KERNEL_BATCH // self.k)
            self.prepare_kernel(centers)
        else:
            self.batch = max(1, CALLBACK_BATCH // max(self.k, d))
            if n * self.k <= LARGEST_TABLE:
                self.table = np.ascontiguousarray(all_costs(slice(0, n)))
        self.job.costs = <double*>allocate(self.memory, self.batch * self.k, 8)

    def prepare_kernel(self, centers):
        self.placed = self.rows.place(centers)
        cdef Py_ssize_t width = self.placed.view.width
        points = np.empty((self.k, width))
        memcpy(address_of(points), self.placed.view.values, points.nbytes)
        self.job.rows, self.job.centers = &self.rows.view, self.placed.view
        panels = fill_up(points).reshape(-1, CANONICAL_LANES, width).transpose(0, 2, 1)
        self.job.panels = <double*>keep(self.memory, panels.copy())
        pays = self.n * self.k * width >= MIN_FILTER_WORK and width <= MAX_FILTER_WIDTH
        if pays and self.rows.view.norm == L2:  # Its error bound is proven for squares.
            self.prepare_filter(points)

    def prepare_filter(self, points):
        """Medians keep one far centre from blurring the others."""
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
        filter.centering.width = round_up(self.rows.view.d, WIDEST_VECTOR)
        filter.to_cost = (0.5 if self.rows.view.unit else 1.0) / (scale * scale)
        filter.by_row = <float*>keep(self.memory, fill_up(points)[:, :self.rows.view.d].astype("f4", "C"))

    cdef set_filter_prices(self, PriceFilter* filter, prices, list memory):
        if abs(prices).max() > 1e30 * filter.to_cost:
            filter.by_row = NULL
            return
        prices = prices / filter.to_cost
        slacks = 2.0**-28 * self.squared_lengths + 2.0**-20 * abs(prices) + 1e-30
        lowered = np.append(prices - slacks, [INFINITY] * CANONICAL_LANES)
        filter.prices = <float*>keep(memory, lowered.astype("f4"))
        filter.slacks = <float*>keep(memory, slacks.astype("f4"))

    def choose(self, prices, int32_t[::1] labels not None, double[::1] margins not None):
        """Each row's cheapest cluster at these prices, and a margin by which the next is dearer."""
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
        """k costs for each listed row, which last until the next call."""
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
        rows = np.empty(count, np.intp)
        memcpy(address_of(rows), listed, count * sizeof(Py_ssize_t))
        costs = np.ascontiguousarray(self.all_costs(rows))
        memcpy(self.job.costs, address_of(costs), 8 * count * self.k)
