"""The weighted cost of any row at every centre, under any metric, without an n x k table."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uintptr_t
from libc.string cimport memcpy

from kmeans_fast._runner cimport address_of, allocate, run
from kmeans_fast.kernels.rows cimport CANONICAL_LANES
from kmeans_fast.kernels.task cimport Scratch, give_back, round_up, stripes_of

from math import frexp, ldexp

import numpy as np

from kmeans_fast import _runner
from kmeans_fast._dense import DenseBlock


cdef enum:
    # Of costs at a time. The kernel's stay in the nearest cache; a block's must repay a call.
    KERNEL_BATCH = 1 << 11
    BLOCK_BATCH = 1 << 16
    WIDEST_SCREEN = 1 << 16  # columns; beyond, its error bound is loose, and its tiles are large

SCREEN_WORK = 1 << 20  # n k width; below it, setting up the screen costs more than it saves
LARGEST_TABLE = 1 << 22  # costs; a block that has no more is asked once, for them all


cdef in_panels(points, Py_ssize_t lanes, dtype):
    """So many points at a time, column by column."""
    padded = np.zeros((round_up(len(points), lanes), points.shape[1]), dtype)
    padded[:len(points)] = points
    return padded.reshape(-1, lanes, points.shape[1]).transpose(0, 2, 1).copy()


cdef void* keep(list owner, array) except NULL:
    """An aligned copy."""
    return memcpy(allocate(owner, array.nbytes, 1), address_of(array), array.nbytes)


@cython.final
cdef class Costs:
    """Those of a built-in metric come from a kernel, and the others from the block."""

    def __init__(self, block, centers, weights):
        self.block, self.centers, self.weights, self.memory = block, centers, weights, []
        self.n, self.k = block.n, len(centers)
        self.job.centers.k, self.job.weights = self.k, <double*>address_of(weights)
        self.table = None
        if isinstance(block, DenseBlock):
            self.batch = max(1, KERNEL_BATCH // self.k)
            self.prepare_kernel()
        else:
            self.batch = max(1, BLOCK_BATCH // max(self.k, block.d))
            if self.n * self.k <= LARGEST_TABLE:
                self.table = np.ascontiguousarray(block.all_costs(centers))
        self.job.costs = <double*>allocate(self.memory, self.batch * self.k, 8)

    def prepare_kernel(self):
        self.rows = self.block.rows
        self.placed = self.rows.place(self.centers)
        cdef Py_ssize_t width = self.placed.view.width
        points = np.empty((self.k, width))
        memcpy(address_of(points), self.placed.view.values, points.nbytes)
        self.job.rows, self.job.centers = &self.rows.view, self.placed.view
        self.job.panels = <double*>keep(self.memory, in_panels(points, CANONICAL_LANES, np.float64))
        self.kernel = <Kernel><uintptr_t>_runner.table.KERNELS["listed_costs"]
        if self.n * self.k * width >= SCREEN_WORK and width <= WIDEST_SCREEN and not self.rows.view.manhattan:
            self.prepare_screen(points)

    def prepare_screen(self, points):
        """Medians keep one far centre from blurring the others."""
        origin = np.sort(points, axis=0)[self.k // 2] + 0.0
        points = points - origin
        extents = np.sort(abs(points).max(axis=1))
        if not 1e-140 < extents[self.k // 2] > 1e-12 * extents[self.k - 1]:
            return
        cdef double scale = ldexp(1, -frexp(extents[self.k // 2])[1])
        points *= scale
        self.squared_lengths = (points * points).cumsum(axis=1)[:, points.shape[1] - 1]
        self.job.screen.origin, self.job.screen.scale = <double*>keep(self.memory, origin), scale
        self.job.screen.to_cost = (0.5 if self.rows.view.unit else 1.0) / (scale * scale)
        self.job.screen.pairs = <float*>keep(self.memory, in_panels(points, 2, np.float32))

    cdef price_screen(self, PriceScreen* screen, prices, list memory):
        if abs(prices).max() > 1e30 * screen.to_cost:
            screen.pairs = NULL
            return
        prices = prices / screen.to_cost
        slacks = 2.0**-28 * self.squared_lengths + 2.0**-20 * abs(prices) + 1e-30
        lowered = np.append(prices - slacks, INFINITY)
        screen.prices = <float*>keep(memory, lowered.astype("f4"))
        screen.slacks = <float*>keep(memory, slacks.astype("f4"))

    def choose(self, prices, int32_t[::1] labels not None, double[::1] margins not None):
        """Each row's cheapest cluster at these prices, and a margin by which the next is dearer."""
        cdef PriceJob job = self.job
        cdef Py_ssize_t first
        padded = np.append(prices[:self.k], [INFINITY] * CANONICAL_LANES)
        job.prices, job.labels, job.margins = <double*>address_of(padded), &labels[0], &margins[0]
        cdef list memory = []
        if job.screen.pairs != NULL:
            self.price_screen(&job.screen, prices[:self.k], memory)
        if self.rows is not None:
            job.stripes = self.rows.share(self.n, 4.0 * (self.k + 16) * job.centers.width)
            run("choose_cheapest", &job, job.stripes.count, self.rows.n_threads)
            return
        for first, piece in self.block.pieces(self.k) if self.table is None else [(0, self.block)]:
            costs = np.ascontiguousarray(piece.all_costs(self.centers) if self.table is None else self.table)
            job.costs, job.stripes = <double*>address_of(costs), stripes_of(piece.n, piece.n)
            job.labels, job.margins = &labels[first], &margins[first]
            if self.weights is not None:
                job.weights = self.job.weights + first
            run("choose_cheapest", &job, 1, 1)

    cdef double* of(self, const Py_ssize_t* listed, Py_ssize_t count) except NULL nogil:
        """k costs for each listed row, which last until the next call."""
        cdef Scratch scratch = Scratch(NULL, False, NULL, NULL)
        cdef Py_ssize_t i, center, k = self.k
        cdef double* costs = self.job.costs
        cdef double weight
        if self.kernel != NULL:
            self.job.listed = listed
            self.kernel(&self.job, count, &scratch)
            give_back(&scratch)
            if scratch.exhausted:
                with gil:
                    raise MemoryError("no memory left for a kernel's working space")
        elif self.table is not None:
            for i in range(count):
                memcpy(costs + i * k, &self.table[listed[i], 0], 8 * k)
        elif count:
            with gil:
                self.ask_block(listed, count)
        for i in range(0 if self.job.weights == NULL else count):
            weight = self.job.weights[listed[i]]
            for center in range(i * k, (i + 1) * k):
                costs[center] *= weight
        return costs

    cdef int ask_block(self, const Py_ssize_t* listed, Py_ssize_t count) except -1:
        rows = np.empty(count, np.intp)
        memcpy(address_of(rows), listed, count * sizeof(Py_ssize_t))
        costs = np.ascontiguousarray(self.block.take(rows).all_costs(self.centers))
        memcpy(self.job.costs, address_of(costs), 8 * count * self.k)
        return 0


def count_labels(const int32_t[::1] labels not None, Py_ssize_t k):
    """np.bincount, without its widened copy."""
    found = np.zeros((4, k + 1), np.intp)  # Four tables, so that a run of one label does not stall.
    cdef Py_ssize_t[:, ::1] counts = found
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            counts[i & 3, labels[i]] += 1
    return found.sum(axis=0)[:k]
