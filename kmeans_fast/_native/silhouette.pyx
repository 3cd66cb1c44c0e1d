"""The distances between all pairs of dense rows, summed by cluster."""

cimport cython
from libc.stdint cimport int32_t

from kmeans_fast._core cimport DensePoints
from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast.kernels.distance.jobs cimport WIDEST_QUERY_TILE, PairsJob
from kmeans_fast.kernels.task cimport round_up, stripes_of

import numpy as np


cdef enum:
    # A task's queries repay the reading of the other rows, but must stay in the cache.
    MAX_QUERIES = 512
    QUERY_ELEMENTS = 1 << 16


@cython.final
cdef class Pairs:
    """`order` has the rows cluster by cluster. The weights, and all results, follow that order."""

    cdef PairsJob job
    cdef DensePoints rows
    cdef tuple arrays
    cdef Py_ssize_t n, most_queries
    cdef double work_each

    def __init__(
        self, DensePoints rows not None, const int32_t[::1] order not None, const double[::1] weights not None
    ):
        self.rows, self.arrays, self.n = rows, (order, weights), rows.view.n
        self.job.rows, self.job.order, self.job.weights = &rows.view, &order[0], &weights[0]
        self.work_each = 4.0 * self.n * rows.view.width
        self.most_queries = round_up(min(MAX_QUERIES, 1 + QUERY_ELEMENTS // rows.view.d), WIDEST_QUERY_TILE)

    def own_and_other(self, const Py_ssize_t[::1] starts not None, const double[::1] masses not None):
        """The weighted sum of the distances to a row's own cluster, and the least mean to another."""
        cdef PairsJob job = self.job
        cdef Py_ssize_t length = self.rows.share(self.n, self.work_each, self.most_queries).length
        own, other = np.empty((2, self.n))
        job.starts, job.count, job.masses = &starts[0], masses.shape[0], &masses[0]
        job.own, job.other = <double*>address_of(own), <double*>address_of(other)
        stripes = stripes_of(self.n, round_up(length, WIDEST_QUERY_TILE))
        run(kernels.pair_stripe, &job, stripes, self.rows.threads_for(self.n * self.work_each))
        return own, other

    def all_sums(self, starts):
        """k x n weighted sums of distances, for which each pair is measured once."""
        cdef PairsJob job = self.job
        cdef Py_ssize_t k = len(starts) - 1
        # The clusters and the width alone fix the parts, and so the order of every sum.
        parts = [np.arange(starts[j], starts[j + 1], self.most_queries) for j in range(k)]
        cdef const Py_ssize_t[::1] firsts = np.concatenate([*parts, starts[k:]])
        cdef const Py_ssize_t[::1] clusters = np.arange(k).repeat([len(part) for part in parts])
        sums = np.zeros((k, self.n))
        job.starts, job.clusters, job.count = &firsts[0], &clusters[0], clusters.shape[0]
        job.sums = <double*>address_of(sums)
        for job.round in range(job.count):
            run(
                kernels.pair_parts, &job, stripes_of(job.count, 1),
                self.rows.threads_for(self.n * self.work_each / job.count),
            )
        return sums
