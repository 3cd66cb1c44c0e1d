"""The weighted cost of any row at every centre, under any metric, without an n x k table."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uintptr_t
from libc.string cimport memcpy

from kmeans_fast._core cimport address_of, allocate, allocate_zeros, run
from kmeans_fast.kernels.rows cimport CANONICAL_LANES
from kmeans_fast.kernels.task cimport Scratch, give_back, round_up, stripes_of

import numpy as np

from kmeans_fast import _core


cdef enum:
    # Of costs at a time. The kernel's stay in the nearest cache; a block's must repay a call.
    KERNEL_BATCH = 1 << 11
    BLOCK_BATCH = 1 << 16
    LARGEST_TABLE = 1 << 22  # a block that has no more is asked once, for them all


@cython.final
cdef class Costs:
    """Euclidean and cosine costs come from a kernel, and all others from the block."""

    def __init__(self, block, centers, weights):
        self.block, self.centers, self.weights, self.memory = block, centers, weights, []
        self.n, self.k = block.n, len(centers)
        self.job.centers.k, self.job.weights = self.k, <double*>address_of(weights)
        self.table = None
        if block.setting.space.has_means:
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
        cdef Py_ssize_t width = self.placed.view.width, center, lane, j
        cdef double* panels = <double*>allocate_zeros(self.memory, round_up(self.k, CANONICAL_LANES) * width, 8)
        cdef const double* values = self.placed.view.values
        for center in range(self.k):
            lane = center % CANONICAL_LANES
            for j in range(width):
                panels[(center - lane) * width + j * CANONICAL_LANES + lane] = values[center * width + j]
        self.job.rows, self.job.centers, self.job.panels = &self.rows.view, self.placed.view, panels
        self.kernel = <Kernel><uintptr_t>_core.table.KERNELS["listed_costs"]

    def choose(self, prices, int32_t[::1] labels not None, double[::1] margins not None):
        """Each row's cheapest cluster at these prices, and by how much the next is dearer."""
        cdef PriceJob job = self.job
        cdef Py_ssize_t first
        padded = np.append(prices[:self.k], [INFINITY] * CANONICAL_LANES)
        job.prices, job.labels, job.margins = <double*>address_of(padded), &labels[0], &margins[0]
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
        cdef Scratch scratch = Scratch(NULL, False)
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
